package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/quorlog/quorlog/bench/cluster"
)

//go:embed java/*.java python/*.py python/requirements.txt
var sources embed.FS

// briefJVM suits a program that does little: it spends less on compiling and on collecting.
var briefJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// programs prepares the programs that are not in Go, when they are first needed.
type programs struct {
	workspace *cluster.Workspace
	sourceDir string

	mu           sync.Mutex
	classpath    string
	installed    bool
	npmInstalled bool
	certsDir     string
}

func newPrograms(workspace *cluster.Workspace) (*programs, error) {
	p := &programs{workspace: workspace, sourceDir: filepath.Join(workspace.Dir, "programs")}
	return p, os.CopyFS(p.sourceDir, sources)
}

// clientProgram returns the command that runs a client's "driver" or "member".
func (p *programs) clientProgram(ctx context.Context, client, role string) ([]string, error) {
	switch client {
	case "java":
		return p.java(ctx, strings.ToUpper(role[:1])+role[1:], briefJVM...)
	case "librdkafka", "kafka-python", "aiokafka":
		return p.python(ctx, strings.ReplaceAll(client, "-", "_")+"_"+role+".py")
	case "kafkajs":
		return p.node(ctx, client+"_"+role+".js")
	}
	self, err := os.Executable()
	return []string{self, "-program", client + "-" + role}, err
}

// java returns the command that runs one of our classes, with Kafka's jars.
func (p *programs) java(ctx context.Context, class string, options ...string) ([]string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.classpath == "" {
		jars, err := p.workspace.KafkaClasspath(ctx)
		if err != nil {
			return nil, err
		}
		classes := filepath.Join(p.sourceDir, "java")
		files, err := filepath.Glob(filepath.Join(classes, "*.java"))
		if err != nil {
			return nil, err
		}
		if err := pipe(ctx, nil, nil, slices.Concat([]string{"javac", "-J" + briefJVM[0], "-proc:none", "-cp", jars}, files)...); err != nil {
			return nil, err
		}
		p.classpath = classes + string(os.PathListSeparator) + jars
	}
	return slices.Concat([]string{"java", "-Dlog4j2.level=WARN", "-cp", p.classpath}, options, []string{class}), nil
}

// certs returns a directory that `quorlog certs` has filled, for the nodes and for admin, alice and bob.
func (p *programs) certs(ctx context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.certsDir != "" {
		return p.certsDir, nil
	}
	binary, err := p.workspace.BuildQuorlog(ctx)
	if err == nil {
		p.certsDir, err = p.workspace.MakeCerts(ctx, binary, "alice", "bob")
	}
	return p.certsDir, err
}

// python returns the command that runs one of our scripts, in an environment that is kept in target/venv.
func (p *programs) python(ctx context.Context, script string) ([]string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	venv := filepath.Join("target", "venv")
	python := filepath.Join(venv, "bin", "python")
	if !p.installed {
		if _, err := os.Stat(filepath.Join(venv, "bin", "pip")); err != nil {
			if err := pipe(ctx, nil, nil, "python3", "-m", "venv", venv); err != nil {
				return nil, fmt.Errorf("these clients need Python 3 with venv: %w", err)
			}
		}
		if err := pipe(ctx, nil, nil, python, "-m", "pip", "install", "--requirement", filepath.Join(p.sourceDir, "python", "requirements.txt")); err != nil {
			return nil, err
		}
		p.installed = true
	}
	return []string{python, filepath.Join(p.sourceDir, "python", script)}, nil
}

// node returns the command that runs one of our scripts where it lies, beside its node_modules.
func (p *programs) node(ctx context.Context, script string) ([]string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	const dir = "javascript"
	if !p.npmInstalled {
		// package.json pins every package, and a lock file would name a registry.
		if err := pipe(ctx, nil, nil, "npm", "install", "--prefix", dir, "--no-package-lock", "--ignore-scripts", "--no-audit"); err != nil {
			return nil, fmt.Errorf("kafkajs needs Node.js 20 or later, and npm: %w", err)
		}
		p.npmInstalled = true
	}
	return []string{"node", filepath.Join(dir, script)}, nil
}

// pipe runs a command to its end. Either stream may be nil.
func pipe(ctx context.Context, in io.Reader, out io.Writer, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout = in, out
	_, err := cluster.Output(cmd)
	return err
}
