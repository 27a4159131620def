package quorlog_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// TestMain shows that Close leaks no goroutine, after every test.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A list is a state machine that keeps its commands, and answers with their number.
type list struct {
	// before, if set, is called ahead of each command.
	before func(command string) error

	mu       sync.Mutex
	commands []string
	index    uint64
	applies  int
	restores int
}

func (l *list) Apply(index uint64, command []byte) ([]byte, error) {
	if l.before != nil {
		if err := l.before(string(command)); err != nil {
			return nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if index <= l.index {
		return nil, fmt.Errorf("index %d after %d", index, l.index)
	}
	l.commands, l.index, l.applies = append(l.commands, string(command)), index, l.applies+1
	return strconv.AppendInt(nil, int64(len(l.commands)), 10), nil
}

func (l *list) Snapshot() (func(io.Writer) error, error) {
	view := l.all()
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(view) }, nil
}

func (l *list) Restore(index uint64, r io.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commands, l.index, l.restores = nil, index, l.restores+1
	return json.NewDecoder(r).Decode(&l.commands)
}

func (l *list) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.commands)
}

func (l *list) counts() (applies, restores int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.applies, l.restores
}

// A cluster is some nodes, each with a list in the group "g".
type cluster struct {
	*testing.T
	network network
	peers   map[int]string
	options []quorlog.GroupOption
	disks   map[int]*vfs.Memory
	nodes   map[int]*quorlog.Node
	groups  map[int]*quorlog.Group
	lists   map[int]*list
}

func newCluster(t *testing.T, size int, options ...quorlog.GroupOption) *cluster {
	c := &cluster{
		T: t, options: options, peers: map[int]string{}, disks: map[int]*vfs.Memory{},
		nodes: map[int]*quorlog.Node{}, groups: map[int]*quorlog.Group{}, lists: map[int]*list{},
		network: network{listeners: map[string]*listener{}, cut: map[[2]string]bool{}},
	}
	for id := 1; id <= size; id++ {
		c.peers[id] = address(id)
	}
	return c
}

// bubble runs a test on a fake clock, beside the others.
func bubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// startCluster returns three nodes that have a leader.
func startCluster(t *testing.T, options ...quorlog.GroupOption) *cluster {
	c := newCluster(t, 3, options...)
	c.start(1, 2, 3)
	c.expect(nil, 1, 2, 3)
	synctest.Wait() // A node may serve before its own disk has caught up, and a crash would then leave that blank.
	return c
}

func (c *cluster) config(id int) quorlog.Config { return quorlog.Config{ID: id, Peers: c.peers} }

// openNodes opens no group.
func (c *cluster) openNodes(ids ...int) {
	c.Helper()
	for _, id := range ids {
		if c.disks[id] == nil {
			c.disks[id] = vfs.NewMemory()
		}
		config := c.config(id)
		config.Listener = c.network.listen(address(id))
		config.Dial = func(ctx context.Context, to string) (net.Conn, error) { return c.network.dial(ctx, address(id), to) }
		node, err := quorlog.OpenOn(config, c.disks[id])
		check(c, err)
		c.nodes[id] = node
		c.Cleanup(func() { _ = node.Close() }) // one that crashed reports so
	}
}

func (c *cluster) openGroup(id int, name string, machine quorlog.StateMachine, options ...quorlog.GroupOption) *quorlog.Group {
	c.Helper()
	group, err := c.nodes[id].Group(name, machine, options...)
	check(c, err)
	return group
}

func (c *cluster) attach(id int, l *list) {
	c.Helper()
	c.lists[id], c.groups[id] = l, c.openGroup(id, "g", l, c.options...)
}

func (c *cluster) start(ids ...int) {
	c.Helper()
	for _, id := range ids {
		c.openNodes(id)
		c.attach(id, &list{})
	}
}

// crash cuts a node's power: it tells no peer, and loses what it had not synced.
func (c *cluster) crash(ids ...int) {
	for _, id := range ids {
		c.isolate(id, true)
		c.disks[id].Crash(nil)
		quorlog.Abandon(c.nodes[id])
		<-c.nodes[id].Done()
		c.isolate(id, false)
	}
}

func (c *cluster) cut(from, to int, cut bool) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.network.cut[[2]string{address(from), address(to)}] = cut
}

func (c *cluster) isolate(id int, isolated bool) {
	for other := range c.nodes {
		c.cut(id, other, isolated)
		c.cut(other, id, isolated)
	}
}

func (c *cluster) status(id int) quorlog.Status {
	c.Helper()
	status, err := c.groups[id].Status(c.Context())
	check(c, err)
	return status
}

// roles returns the leader of a healthy group of three, and then its followers.
func (c *cluster) roles() (leader, follower, other int) {
	c.Helper()
	check(c, c.groups[1].Barrier(c.Context()))
	leader = c.status(1).Leader
	return leader, leader%3 + 1, (leader+1)%3 + 1
}

func (c *cluster) propose(id int, commands ...string) {
	c.Helper()
	for _, command := range commands {
		_, err := c.groups[id].Propose(c.Context(), []byte(command))
		check(c, err)
	}
}

// expect makes a linearizable read on each node.
func (c *cluster) expect(commands []string, ids ...int) {
	c.Helper()
	for _, id := range ids {
		check(c, c.groups[id].Barrier(c.Context()))
		if got := c.lists[id].all(); !slices.Equal(got, commands) {
			c.Fatalf("node %d has %.20q, want %.20q", id, got, commands)
		}
	}
}

// expectMembers compares with a text such as "1 2 (3)", in which learners have brackets.
func (c *cluster) expectMembers(id int, want string) {
	c.Helper()
	if got := c.members(id); got != want {
		c.Fatalf("node %d sees the members %q, want %q", id, got, want)
	}
}

func (c *cluster) members(id int) string {
	text := ""
	for _, m := range c.status(id).Members {
		text += fmt.Sprintf(map[bool]string{true: " %d", false: " (%d)"}[m.Voter], m.ID)
	}
	return text[min(1, len(text)):]
}

// eventually waits on the fake clock.
func (c *cluster) eventually(what string, condition func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("waited a minute until %s", what)
		}
	}
}

func (c *cluster) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(c.Context(), timeout)
	c.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one that says %q", err, text)
	}
}

// expectError also checks that no error has both verdicts.
func expectError(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got the error %v, want one that is %q", err, target)
		}
	}
	if errors.Is(err, quorlog.ErrNotCommitted) && errors.Is(err, quorlog.ErrOutcomeUnknown) {
		t.Fatalf("%v has both verdicts", err)
	}
}

func numbered(prefix string, count int) []string {
	commands := make([]string, count)
	for i := range commands {
		commands[i] = prefix + strconv.Itoa(i)
	}
	return commands
}
