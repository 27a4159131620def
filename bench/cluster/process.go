package cluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Output runs a command to its end and returns its standard output, unless that is redirected.
// An error ends with the command's last words.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, lastLines(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}

func lastLines(text string) string {
	const keep = 40
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}

// node is one running server, whose output goes to a file.
type node struct {
	process *os.Process
	logPath string
	exited  chan struct{}
	killed  bool
}

func startNode(logPath string, cmd *exec.Cmd) (*node, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	n := &node{process: cmd.Process, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Any exit before kill is a failure, which the log explains.
		close(n.exited)
	}()
	return n, nil
}

func (n *node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return true
	}
}

func (n *node) kill() { n.stop(os.Kill) }

func (n *node) stop(signal os.Signal) {
	n.killed = true
	_ = n.process.Signal(signal) // Fails only if the process has ended.
	<-n.exited
}

func (n *node) log() string {
	text, err := os.ReadFile(n.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
