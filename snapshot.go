package quorlog

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// Snapshot saves this member's state machine now, and trims its log unless that
// is retained. Snapshots are also taken unasked: see [SnapshotAfter].
func (g *Group) Snapshot(ctx context.Context) error {
	_, err := withReplica(ctx, g, func(r *command.Replica, answer func(struct{}, error)) {
		r.Snapshot(func(err error) { answer(struct{}{}, err) })
	})
	return err
}

// Trim discards this member's log through an index, or as far as it has applied
// if that is less. It is for a group with [RetainLog], and each member calls it
// for itself. It takes a [Group.Snapshot] first, unless the last one reaches that far.
func (g *Group) Trim(ctx context.Context, through uint64) error {
	_, err := withReplica(ctx, g, func(r *command.Replica, answer func(struct{}, error)) {
		trim := func(err error) {
			r.Trim(raft.Index(through))
			answer(struct{}{}, err)
		}
		if r.LatestSnapshot().Index >= raft.Index(through) {
			trim(r.Err())
		} else {
			r.Snapshot(trim)
		}
	})
	return err
}

// Export writes the group's state, with every write acknowledged before the
// call, exactly as the state machine's Snapshot wrote it. It takes a
// [Group.Snapshot] to do so. [Node.Import] founds a group from the result.
func (g *Group) Export(ctx context.Context, w io.Writer) error {
	if err := g.Barrier(ctx); err != nil {
		return err
	}
	if err := g.Snapshot(ctx); err != nil {
		return err
	}
	b, err := g.bound(ctx)
	if err != nil {
		return err
	}
	// The copy is one of the engine's jobs, so the store outlives it.
	_, err = ask(context.WithoutCancel(ctx), g.node, func(answer func(struct{}, error)) {
		r := b.replica
		if r.Err() != nil || r.LatestSnapshot().Index == 0 {
			answer(struct{}{}, errors.Join(r.Err(), errInterrupted))
			return
		}
		file := r.OpenSnapshot()
		var err error
		r.Engine().Run(func() { err = exportState(w, file, interruption{ctx, b.replaced}) }, func() {
			file.Close()
			answer(struct{}{}, err)
		})
	})
	return err
}

func exportState(w io.Writer, file *store.SnapshotReader, stop interruption) error {
	snapshot := interruptible{io.NewSectionReader(file, 0, file.Snapshot().Bytes), stop}
	if err := command.SkipPreface(snapshot); err != nil {
		return err
	}
	_, err := io.Copy(w, snapshot)
	return err
}

// Import founds a group from existing state: bytes that its state machine's
// Restore can read, such as those of [Group.Export]. This node must be among
// its [Voters], and the others get the state from it. Open the group afterwards,
// or with [JoinOnly]: otherwise a member may create it empty first, and Import
// fails with [ErrGroupExists].
//
// Import returns once every voter has the state, and the group takes no writes
// before that. If ctx ends while they fetch it, they go on. If Import fails
// while it reads state, the group has no leader until Import is called again on
// the same node, or the group is deleted.
func (n *Node) Import(ctx context.Context, name string, state io.Reader, options ...GroupOption) error {
	parsed, err := parseGroup(name, options)
	if err != nil {
		return notCommitted(err)
	}
	e := n.engine
	if err := n.order(ctx, func(done func(error)) { e.CreateGroup(name, parsed.plan, true, n.patience(ctx), done) }); err != nil {
		return err
	}
	// The caller's reader is not used once Import has returned.
	id, err := ask(context.WithoutCancel(ctx), n, func(answer func(raft.GroupID, error)) {
		if record, _ := e.Directory().Group(name); e.AwaitsSeed(record.ID) {
			e.Seed(record.ID, command.Seed(interruptible{state, interruption{ctx, n.stopping}}), func(err error) { answer(record.ID, err) })
		} else {
			answer(0, notCommitted(fmt.Errorf("import %q: %w", name, ErrGroupExists)))
		}
	})
	if err != nil {
		return judged(err)
	}
	return judged(n.until(ctx, func() (bool, error) {
		if e.Directory().IsDeleted(id) {
			return false, ErrDeleted
		}
		return !e.Directory().Groups[id].Forming, nil
	}, &n.watchers))
}

var errInterrupted = errors.New("the member stopped during the copy")

// An interruption says when a long copy must end.
type interruption struct {
	ctx     context.Context
	stopped <-chan struct{}
}

type interruptible struct {
	reader io.Reader
	interruption
}

func (r interruptible) Read(p []byte) (int, error) {
	select {
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	case <-r.stopped:
		return 0, errInterrupted
	default:
		return r.reader.Read(p)
	}
}
