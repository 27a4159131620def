package kafkaconnect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	// patience allows for a worker that starts only when its predecessor's transaction has timed out, after a minute.
	patience  = 4 * time.Minute
	pollPause = time.Second
)

// stage holds the servers that one check runs beside its cluster.
type stage struct {
	dir, classpath string
	servers        []*cluster.Server
}

// Checks runs the checks. Each returns a line on what it saw.
type Checks struct {
	workspace *cluster.Workspace
	classpath string
}

// Prepare fetches the jars, unless they are there.
func Prepare(ctx context.Context, workspace *cluster.Workspace) (*Checks, error) {
	classpath, err := cluster.Classpath(ctx, workspace.Source("compat/kafkaconnect"))
	return &Checks{workspace, classpath}, err
}

func (c *Checks) newStage() (*stage, error) {
	dir, err := os.MkdirTemp(c.workspace.Dir, "connect-")
	return &stage{dir: dir, classpath: c.classpath}, err
}

func (s *stage) start(name string, cmd *exec.Cmd) (*cluster.Server, error) {
	server, err := cluster.StartServer(filepath.Join(s.dir, name+".log"), cmd)
	if err == nil {
		s.servers = append(s.servers, server)
	}
	return server, err
}

// startJava runs a class whose argument is a file of properties. Of two with one name, the later holds.
func (s *stage) startJava(name, class string, properties ...string) (*cluster.Server, error) {
	path := filepath.Join(s.dir, name+".properties")
	if err := os.WriteFile(path, []byte(strings.Join(properties, "\n")), 0o644); err != nil {
		return nil, err
	}
	return s.start(name, exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx768m", "-Dlog4j2.level=WARN", "-cp", s.classpath, class, path))
}

// await polls until check passes. It gives up at once if a server exits.
func (s *stage) await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for last := error(nil); ; {
		for _, server := range s.servers {
			if err := server.Alive(); err != nil {
				return err
			}
		}
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if cluster.Sleep(ctx, pollPause) != nil {
			return fmt.Errorf("wait for %s: %w", what, errors.Join(last, ctx.Err()))
		}
	}
}

// close kills the servers, and adds their logs to the check's error if there is one.
func (s *stage) close(err *error) {
	for _, server := range s.servers {
		server.Stop(os.Kill)
		*err = server.Explain(*err)
	}
}

// killEachNode kills one node after another, and starts it again. It calls meanwhile with each one down.
func killEachNode(ctx context.Context, brokers *cluster.Cluster, meanwhile func() error) error {
	for i := range cluster.Size {
		brokers.Kill(i)
		if err := errors.Join(meanwhile(), brokers.Revive(ctx)); err != nil {
			return fmt.Errorf("with node %d killed: %w", i+1, err)
		}
	}
	return nil
}

// whileRepeating does step again and again until work is over. No step is cut short.
func whileRepeating(ctx context.Context, step, work func(context.Context) error) error {
	const pause = 200 * time.Millisecond
	working, stop := context.WithCancel(ctx)
	stepped := make(chan error, 1)
	go func() {
		defer stop()
		err := step(ctx)
		for err == nil && cluster.Sleep(working, pause) == nil {
			err = step(ctx)
		}
		stepped <- err
	}()
	err := work(working)
	stop()
	return errors.Join(<-stepped, err)
}
