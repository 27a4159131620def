//go:build unix

package localcluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// A Program is an executable that acts as the quorlog command.
type Program struct {
	Path string
	// Env is added to this process's environment, less its QUORLOG_ variables.
	Env []string
	// Dir is the working directory.
	Dir string
}

// Command prepares a run of the program that is killed when ctx ends.
func (p Program) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QUORLOG_") }), p.Env...)
	cmd.Dir, cmd.SysProcAttr = p.Dir, dieWithParent()
	return cmd
}

// A Process is a running server.
type Process struct {
	cmd       *exec.Cmd
	logPath   string
	ready     chan struct{}
	readyLine string
	exited    chan struct{}
	exitErr   error
}

// Start runs the program, and appends its output to a file. On Linux the
// kernel kills it if this process dies. Elsewhere it can watch its standard
// input, which stays open as long as this process lives.
func (p Program) Start(logPath string, args ...string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	cmd := p.Command(context.Background(), args...)
	cmd.Stderr = log
	var stdout io.Reader
	if _, err = cmd.StdinPipe(); err == nil {
		stdout, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	process := &Process{cmd: cmd, logPath: logPath, ready: make(chan struct{}), exited: make(chan struct{})}
	go func() {
		defer close(process.exited)
		defer log.Close()
		for lines := bufio.NewScanner(io.TeeReader(stdout, log)); lines.Scan(); {
			if process.readyLine == "" && strings.Contains(lines.Text(), "ready") {
				process.readyLine = lines.Text()
				close(process.ready)
			}
		}
		process.exitErr = cmd.Wait()
	}()
	return process, nil
}

// Ready waits for the line that says the process accepts clients.
func (p *Process) Ready(ctx context.Context) (line string, err error) {
	select {
	case <-p.ready:
		return p.readyLine, nil
	case <-p.exited:
		return "", fmt.Errorf("ended (%v) before it was ready: see %s", p.cmd.ProcessState, p.logPath)
	case <-ctx.Done():
		return "", fmt.Errorf("not ready: %w", ctx.Err())
	}
}

// Signal fails if the process has ended.
func (p *Process) Signal(s syscall.Signal) error { return p.cmd.Process.Signal(s) }

// Wait waits for the process to end, and returns nil if its status was zero.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		return p.exitErr
	case <-ctx.Done():
		return fmt.Errorf("still running: %w", ctx.Err())
	}
}

func (p *Process) kill() {
	_ = p.Signal(syscall.SIGKILL) // It fails only if the process has ended.
	<-p.exited
}

func (p *Process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
