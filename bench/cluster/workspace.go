package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Workspace is a scratch directory for one run, and the way to the programs that the run needs.
type Workspace struct {
	// Dir is removed by Close.
	Dir string

	benchDir string
}

// NewWorkspace makes a scratch directory in parent. An empty parent means bench/target:
// the system's temporary directory is often in memory, where a sync costs nothing.
func NewWorkspace(ctx context.Context, parent string) (*Workspace, error) {
	listed, err := Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/quorlog/quorlog/bench"))
	if err != nil {
		return nil, fmt.Errorf("find Quorlog's source (run this with `go -C DIR run .` in a clone): %w", err)
	}
	w := &Workspace{benchDir: strings.TrimSpace(listed)}
	if parent == "" {
		parent = filepath.Join(w.benchDir, "target")
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	if w.Dir, err = os.MkdirTemp(parent, "run-"); err != nil {
		return nil, err
	}
	return w, nil
}

// Close removes the scratch directory.
func (w *Workspace) Close() error { return os.RemoveAll(w.Dir) }

// BuildQuorlog compiles the checkout's quorlog command and returns its path.
func (w *Workspace) BuildQuorlog(ctx context.Context) (string, error) {
	binary := filepath.Join(w.Dir, "quorlog")
	_, err := Output(exec.CommandContext(ctx, "go", "-C", filepath.Dir(w.benchDir), "build", "-o", binary, "./cmd/quorlog"))
	return binary, err
}

// MakeCerts has the quorlog command make certificates for three nodes, the administrator and some users, and returns their directory.
func (w *Workspace) MakeCerts(ctx context.Context, binary string, users ...string) (string, error) {
	dir := filepath.Join(w.Dir, "certs")
	args := []string{"certs", "--certs", dir}
	for _, user := range users {
		args = append(args, "--client", user)
	}
	_, err := Output(exec.CommandContext(ctx, binary, args...))
	return dir, err
}

// BuildRaft compiles one of the programs in rafts/ and returns its path.
func (w *Workspace) BuildRaft(ctx context.Context, name string) (string, error) {
	binary := filepath.Join(w.Dir, name+"-raft")
	_, err := Output(exec.CommandContext(ctx, "go", "-C", filepath.Join(w.benchDir, "rafts"), "build", "-o", binary, "./"+name))
	return binary, err
}

// buildNATS compiles the NATS server that go.mod names, and returns its path.
func (w *Workspace) buildNATS(ctx context.Context) (string, error) {
	path, err := Output(exec.CommandContext(ctx, "go", "-C", w.benchDir, "tool", "-n", "nats-server"))
	return strings.TrimSpace(path), err
}

// KafkaClasspath returns a Java class path with Kafka's broker, client and tools.
func (w *Workspace) KafkaClasspath(ctx context.Context) (string, error) {
	return Classpath(ctx, w.benchDir)
}

// Source returns the path of a file or directory, given from the root of the checkout.
func (w *Workspace) Source(path string) string { return filepath.Join(filepath.Dir(w.benchDir), path) }

// Classpath returns a Java class path with the jars that dir's pom.xml copies to target/lib.
// It runs Maven first, unless the jars of this very pom.xml are there.
func Classpath(ctx context.Context, dir string) (string, error) {
	pomPath := filepath.Join(dir, "pom.xml")
	lib := filepath.Join(dir, "target", "lib")
	stampPath := filepath.Join(lib, "fetched-for.xml")
	classpath := filepath.Join(lib, "*")

	pom, err := os.ReadFile(pomPath)
	if err != nil {
		return "", err
	}
	stamp, err := os.ReadFile(stampPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if string(stamp) == string(pom) {
		return classpath, nil
	}
	if err := os.RemoveAll(lib); err != nil {
		return "", err
	}
	if _, err := Output(exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pomPath)); err != nil {
		return "", fmt.Errorf("fetch the jars of %s (this needs Maven and Java 17 or later): %w", pomPath, err)
	}
	return classpath, os.WriteFile(stampPath, pom, 0o644)
}
