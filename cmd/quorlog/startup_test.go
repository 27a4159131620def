//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
)

// A shell runs commands in one working directory.
type shell struct {
	localcluster.Program
	t   *testing.T
	ctx context.Context
}

func newShell(t *testing.T) shell { return shell{program(t), t, bounded(t)} }

// A server is serve or dev, running.
type server struct {
	*localcluster.Process
	shell
	logPath string
}

func (s shell) start(format string, args ...any) server {
	s.t.Helper()
	logPath := filepath.Join(s.t.TempDir(), "log")
	p, err := s.Start(logPath, strings.Fields(fmt.Sprintf(format, args...))...)
	must(s.t, err)
	started := server{p, s, logPath}
	s.t.Cleanup(func() {
		_ = p.Signal(syscall.SIGKILL)
		_ = p.Wait(context.Background())
		if s.t.Failed() {
			s.t.Logf("%s printed:\n%s", format, started.output())
		}
	})
	return started
}

func (s server) output() string {
	log, _ := os.ReadFile(s.logPath)
	return string(log)
}

// brokers waits until the server is ready, and returns its Kafka addresses.
func (s server) brokers() string {
	s.t.Helper()
	line, err := s.Ready(s.ctx)
	must(s.t, err)
	return regexp.MustCompile(`Kafka on (\S+), `).FindStringSubmatch(line)[1]
}

func (s server) stopsCleanlyOn(signal syscall.Signal) {
	s.t.Helper()
	must(s.t, s.Signal(signal))
	must(s.t, s.Wait(s.ctx))
}

// refuses checks that the server ends with one line that has the phrases, and
// that a script would not take that for the sign of a start.
func (s server) refuses(phrases ...string) {
	s.t.Helper()
	if line, err := s.Ready(s.ctx); err == nil {
		s.t.Fatal("started:", line)
	}
	var exit *exec.ExitError
	if err := s.Wait(s.ctx); !errors.As(err, &exit) || exit.ExitCode() != 1 {
		s.t.Errorf("ended with %v, want status 1", err)
	}
	got := s.output()
	for _, phrase := range phrases {
		if strings.Count(got, "\n") != 1 || !strings.Contains(got, phrase) || strings.Contains(got, "ready") {
			s.t.Errorf("want one line with %q, got %q", phrase, got)
		}
	}
}

func (s shell) pipe(stdin string, args ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.Command(s.ctx, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v: %s", args, err, &stderr)
	}
	return string(stdout)
}

func freeAddresses(t *testing.T, n int) (addresses []string) {
	ports, err := localcluster.FreePorts(n)
	must(t, err)
	for _, port := range ports {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
	}
	return addresses
}

func TestServeAndDevKeepTheirOwnRecordsInOneWorkingDirectory(t *testing.T) {
	sh := newShell(t)
	commands := []string{"serve --listen 127.0.0.1:0", "dev --ports 0 --topic t:2"}
	for _, command := range commands {
		s := sh.start("%s", command)
		sh.pipe(command, "produce", "t", "--brokers", s.brokers())
		s.stopsCleanlyOn(syscall.SIGINT)
	}
	for _, command := range commands {
		s := sh.start("%s", command)
		if got := sh.pipe("", "consume", "t", "--brokers", s.brokers()); got != command+"\n" {
			t.Errorf("after a restart of %s: got %q", command, got)
		}
		s.stopsCleanlyOn(syscall.SIGTERM)
	}
}

func TestStartUpErrorsAreOneLine(t *testing.T) {
	sh := newShell(t)
	free := freeAddresses(t, 2)
	running := sh.start("serve --listen 127.0.0.1:0 --http %s", free[0])
	taken := running.brokers()
	response, err := http.Get("http://" + free[0] + "/readyz")
	must(t, err)
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("/readyz: got %s", response.Status)
	}

	_, takenPort, _ := net.SplitHostPort(taken)
	const serve = "serve --listen 127.0.0.1:0"
	sh.start("serve --data a --listen %s", taken).refuses(taken+" is in use", "--listen")
	sh.start(serve+" --data b --http %s", taken).refuses(taken+" is in use", "--http")
	sh.start(serve+" --data c --id 1 --peers 1=%s,2=%s", taken, free[1]).refuses(taken+" is in use", "--peers")
	sh.start("dev --in-memory --nodes 1 --ports %s", takenPort).refuses(taken+" is in use", "--ports")
	sh.start(serve+" --id 1 --peers 1=%s,2:%s", free[1], taken).refuses("is not ID=HOST:PORT")
	sh.start(serve + " --data .").refuses("choose an empty or new directory")
	sh.start(serve).refuses("quorlog-data", "another process")

	running.stopsCleanlyOn(syscall.SIGTERM)
	sh.start(serve+" --id 2").refuses("quorlog-data", "node 1")
}

func TestNodeThatWaitsForItsPeersSaysSoAndCanBeStopped(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	free := freeAddresses(t, 2)
	s := sh.start("serve --listen 127.0.0.1:0 --id 1 --peers 1=%s,2=%s", free[0], free[1])
	eventually(sh.ctx, t, "waiting for a word", func() error {
		if got := s.output(); !strings.Contains(got, "waiting for its peers") {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
	s.stopsCleanlyOn(syscall.SIGTERM)
	if got := s.output(); strings.Contains(got, "ready") {
		t.Errorf("got %q", got)
	}
}

func TestNodeThatKeepsAMajorityStopsCleanlyOnSIGINT(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	free := freeAddresses(t, 3)
	var nodes []server
	for id := 1; id <= 3; id++ {
		nodes = append(nodes, sh.start("serve --keep-majority --listen 127.0.0.1:0 --id %d --data data%[1]d --peers 1=%s,2=%s,3=%s", id, free[0], free[1], free[2]))
	}
	for _, s := range nodes {
		s.brokers()
	}
	nodes[0].stopsCleanlyOn(syscall.SIGTERM)
	needed := nodes[1]
	must(t, needed.Signal(syscall.SIGTERM))
	eventually(sh.ctx, t, "waiting for a word", func() error {
		if got := needed.output(); !strings.Contains(got, "goes on serving") {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
	needed.stopsCleanlyOn(syscall.SIGINT)
}
