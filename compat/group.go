package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

// waitTimeout is well beyond the session of KIP-848, which the broker sets at 45 s.
const waitTimeout = 90 * time.Second

// group runs the member processes of one consumer group, and keeps their ledger. One goroutine starts and stops members.
type group struct {
	id, topic string
	brokers   []string
	// fail ends the context that newGroup returned, with a cause.
	fail    context.CancelCauseFunc
	members map[string]*memberProcess
	// events is the pipe that all members print to, which puts their events in one order.
	events  *os.File
	drained chan struct{}

	mu      sync.Mutex
	ledger  ledger
	changed chan struct{}
	// recent holds the last lines that were not about records or commits, to explain a failure.
	recent []string
}

type memberProcess struct {
	cmd   *exec.Cmd
	input io.Closer
	// expected is closed before the member is made to end, and exited after it has, with err set.
	expected, exited chan struct{}
	err              error
}

// newGroup returns a group with no members, and a context that ends at the first fault seen.
func newGroup(ctx context.Context, brokers *cluster.Cluster, id, topic string, partitions int) (*group, context.Context, error) {
	lines, events, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	g := &group{
		id: id, topic: topic, brokers: brokers.Brokers, members: map[string]*memberProcess{}, events: events,
		drained: make(chan struct{}), changed: make(chan struct{}), ledger: ledger{partitions: make([]partitionLedger, partitions)},
	}
	ctx, g.fail = context.WithCancelCause(ctx)
	go g.follow(lines)
	return g, ctx, nil
}

func (g *group) follow(lines *os.File) {
	defer close(g.drained)
	defer lines.Close()
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		line := scanner.Text()
		if !strings.Contains(line, " record ") && !strings.Contains(line, " committed ") {
			g.remember(line)
		}
		g.update(func(l *ledger) {
			if member, died := strings.CutSuffix(line, " died"); died {
				l.forget(member)
			} else if err := l.note(line); err != nil {
				g.fail(err)
			}
		})
	}
}

func (g *group) remember(line string) {
	const keep = 60
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recent = append(g.recent[max(0, len(g.recent)-keep):], fmt.Sprintf("%s %.300s", time.Now().Format("15:04:05.000"), line))
}

func (g *group) update(change func(*ledger)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.ledger)
	close(g.changed)
	g.changed = make(chan struct{})
}

// state returns a copy of the ledger.
func (g *group) state() ledger {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.ledger
	l.partitions = slices.Clone(l.partitions)
	return l
}

func (g *group) await(ctx context.Context, what string, holds func(*ledger) bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, waitTimeout, fmt.Errorf("waited %v for %s", waitTimeout, what))
	defer cancel()
	for ctx.Err() == nil {
		g.mu.Lock()
		done, changed := holds(&g.ledger), g.changed
		g.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g *group) names() []string { return slices.Sorted(maps.Keys(g.members)) }

// join starts a member, with a command from memberCommand.
func (g *group) join(command []string, name string) (err error) {
	milliseconds := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	args := slices.Concat(command[1:], []string{name, strings.Join(g.brokers, ","), g.id, g.topic, milliseconds(memberSession), milliseconds(memberHeartbeat)})
	m := &memberProcess{cmd: exec.Command(command[0], args...), expected: make(chan struct{}), exited: make(chan struct{})}
	m.cmd.Stdout, m.cmd.Stderr = g.events, memberLog{g, name}
	if m.input, err = m.cmd.StdinPipe(); err != nil {
		return err
	}
	if err := m.cmd.Start(); err != nil {
		return err
	}
	g.members[name] = m
	go func() {
		defer close(m.exited)
		m.err = m.cmd.Wait()
		select {
		case <-m.expected:
		default:
			g.fail(fmt.Errorf("member %s ended by itself: %s", name, m.cmd.ProcessState))
		}
	}()
	return nil
}

// leave has a member leave the group, and waits for it to end.
func (g *group) leave(ctx context.Context, name string) error {
	m := g.dismiss(name)
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, m.kill)()
	_ = m.input.Close() // Fails only if the process has ended, which err tells.
	if <-m.exited; m.err != nil {
		return fmt.Errorf("member %s did not leave cleanly: %w", name, m.err)
	}
	return nil
}

// kill ends a member with SIGKILL.
func (g *group) kill(name string) error {
	g.dismiss(name).kill()
	// Through the pipe, so that it comes after the member's last words.
	_, err := fmt.Fprintln(g.events, name, "died")
	return err
}

func (g *group) dismiss(name string) *memberProcess {
	m := g.members[name]
	delete(g.members, name)
	close(m.expected)
	return m
}

func (m *memberProcess) kill() {
	_ = m.cmd.Process.Kill() // Fails only if the process has ended.
	<-m.exited
}

// close kills the members that are left, and returns once the ledger has all their events.
func (g *group) close() {
	for name := range g.members {
		g.dismiss(name).kill()
	}
	g.events.Close()
	<-g.drained
}

// explain adds the ledger and the members' last words to an error.
func (g *group) explain(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return fmt.Errorf("%w\n%+v\n%s", err, g.ledger.partitions, strings.Join(g.recent, "\n"))
}

// memberLog takes a member's standard error.
type memberLog struct {
	group *group
	name  string
}

func (l memberLog) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		l.group.remember(l.name + ": " + strings.TrimSpace(line))
	}
	return len(text), nil
}
