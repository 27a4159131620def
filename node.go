package quorlog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A Node is one process's part in a cluster. It hosts its members of any number
// of groups, over one directory and one listener.
type Node struct {
	host   *host.Host
	budget budget
	// waiters is per node, since a channel must stay in the synctest bubble that made it.
	waiters   sync.Pool
	gathering gathering
	close     func() error
	// timeout bounds each wait of a call whose context does not.
	timeout time.Duration
	// stopping is closed once the engine has stopped, and waits only for its jobs.
	stopping chan struct{}

	mu   sync.Mutex
	open map[string]*Group

	// The rest belongs to the engine's goroutine.
	engine   *engine.Engine
	replicas map[raft.GroupID]*command.Replica
	// unbound are the open groups that have no running replica.
	unbound  []*Group
	watchers watchers
	stopped  bool
}

// Open starts a node. It does not wait for its peers: calls that need them do.
func Open(config Config) (*Node, error) {
	fs, err := config.fileSystem()
	if err != nil {
		return nil, errors.Join(err, config.closeListener())
	}
	return open(config, fs)
}

func (c Config) closeListener() error {
	if c.Listener == nil {
		return nil
	}
	return c.Listener.Close()
}

func open(config Config, fs vfs.FS) (*Node, error) {
	plan, err := memory.ForLibrary(config.MemoryBytes)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("Config.MemoryBytes: %w", err), config.closeListener())
	}
	options, err := config.engineOptions(fs)
	var peerTLS func() *tls.Config
	if err == nil {
		peerTLS, err = config.peerTLS(options.Logger)
	}
	if err == nil {
		err = config.listen()
	}
	if err == nil && config.Listener != nil {
		options.Address, err = config.advertised()
	}
	var n *Node
	if err == nil {
		n, err = start(host.Config{Engine: options, Memory: plan, Listener: config.Listener, Dial: config.Dial, TLS: peerTLS})
	}
	if err != nil {
		return nil, errors.Join(err, config.closeListener())
	}
	if config.Registerer != nil {
		collector := n.host.Collector()
		if err := config.Registerer.Register(collector); err != nil {
			return nil, errors.Join(fmt.Errorf("Config.Registerer: %w", err), n.Close())
		}
		n.close = sync.OnceValue(func() error {
			config.Registerer.Unregister(collector)
			return n.host.Close()
		})
	}
	return n, nil
}

func start(config host.Config) (_ *Node, err error) {
	n := &Node{stopping: make(chan struct{}), open: map[string]*Group{}, replicas: map[raft.GroupID]*command.Replica{}}
	n.budget.limitBytes = int64(cmp.Or(config.Memory, memory.Ample()).Proposals)
	config.Engine.App, n.waiters.New = (*app)(n), n.newWaiter
	if n.host, err = host.Open(config); err != nil {
		return nil, err
	}
	n.engine, n.close, n.timeout = n.host.Engine(), n.host.Close, config.Engine.Limits.WriteTimeout
	admit := n.gathering.admit
	n.gathering.post = func() { n.host.Post(admit) } // if the node has stopped, that ended the proposals
	n.host.Start()
	return n, nil
}

// app is a Node as the engine sees it.
type app Node

func (a *app) Opened(replica *engine.Replica) {
	r := command.Open(replica)
	a.replicas[r.ID()] = r
	r.Changed = func() { (*Node)(a).forgetIfGone(r) }
}

func (a *app) Changed() {
	if a.engine.Err() != nil && !a.stopped {
		a.stopped = true
		close(a.stopping)
	}
	unbound := a.unbound
	a.unbound = nil
	for _, g := range unbound {
		g.listed = false
		g.bind()
	}
	a.watchers.check()
}

// forgetIfGone keeps a replica that has failed, so that its group cannot be opened afresh.
func (n *Node) forgetIfGone(r *command.Replica) {
	if err := r.Err(); err != nil && isGone(err) && n.replicas[r.ID()] == r {
		delete(n.replicas, r.ID())
	}
}

// isGone compares exactly, since a state machine's failure may wrap anything.
func isGone(cause error) bool {
	return slices.Contains([]error{ErrNotMember, ErrDeleted}, cause)
}

// Ready waits until the node has joined its cluster. A new cluster needs all of
// its listed peers for that, a later node a majority, and a restarted node none.
func (n *Node) Ready(ctx context.Context) error {
	return n.until(ctx, func() (bool, error) { return n.engine.Ready(), nil }, &n.watchers)
}

// Done is closed once the node has stopped, by Close or because its disk failed.
func (n *Node) Done() <-chan struct{} { return n.host.Done() }

// Err returns nil until Done is closed, and then why: [ErrClosed] after Close.
func (n *Node) Err() error { return n.host.Err() }

// Close hands the node's leaderships to others, ends the calls under way, and
// stops it. It waits for any call of a [StateMachine], or of the writer or reader
// of an export or import, to return.
func (n *Node) Close() error { return n.close() }

// Groups returns the names of the cluster's groups, sorted, whichever nodes host them.
func (n *Node) Groups(ctx context.Context) ([]string, error) {
	return inspect(ctx, n, func(d *engine.Directory) []string {
		var names []string
		for record := range maps.Values(d.Groups) {
			names = append(names, record.Name)
		}
		slices.Sort(names)
		return names
	})
}

// DeleteGroup deletes a group and its data on every node. The name is then
// free, so a later [Node.Group] creates an empty group unless it is [JoinOnly].
func (n *Node) DeleteGroup(ctx context.Context, name string) error {
	id, err := inspect(ctx, n, func(d *engine.Directory) raft.GroupID {
		record, _ := d.Group(name)
		return record.ID
	})
	if err == nil && id == 0 {
		err = fmt.Errorf("%w: %q", ErrNoGroup, name)
	}
	if err != nil {
		return notCommitted(err)
	}
	return n.order(ctx, func(done func(error)) { n.engine.DeleteGroup(id, n.patience(ctx), done) })
}

// RemoveNode takes a node out of the cluster for good. It must first be removed
// from every group. To join again, it needs an empty directory.
func (n *Node) RemoveNode(ctx context.Context, id int) error {
	node, err := host.CheckID(id)
	if err != nil {
		return notCommitted(err)
	}
	return n.order(ctx, func(done func(error)) { n.engine.RemoveNode(node, n.patience(ctx), done) })
}
