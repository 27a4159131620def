package engine

import (
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/quorlog/quorlog/internal/raft"
)

// reconcile opens and removes this node's replicas to match the directory.
func (e *Engine) reconcile() {
	d := e.directory
	// The store keeps writes in order, so after a crash the directory comes
	// back at least as new as anything that is done about it here.
	d.replica.raft.SaveCommit()
	groups := d.touched
	if d.touchedAll {
		e.updatePeers()
		d.touched = append(d.touched, DirectoryGroup)
		groups = slices.Concat(d.touched, e.store.Groups(), slices.Collect(maps.Keys(d.Groups)), slices.Collect(maps.Keys(e.replicas)))
		maps.DeleteFunc(e.leaders, func(id raft.GroupID, _ Leadership) bool { return d.IsDeleted(id) })
	}
	d.touched, d.touchedAll = nil, false
	slices.Sort(groups)
	for _, id := range slices.Compact(groups) {
		e.reconcileGroup(id)
	}
	e.reviewLeadersSoon()
	if len(e.ordered) > len(e.replicas) {
		e.ordered = slices.DeleteFunc(e.ordered, func(r *Replica) bool { return e.replicas[r.id] != r })
	}
}

func (e *Engine) reconcileGroup(id raft.GroupID) {
	d, r := e.directory, e.replicas[id]
	g, exists := d.Groups[id]
	switch {
	case d.IsDeleted(id):
		if r != nil {
			r.stop(ErrDeleted)
		}
		if _, stored := e.store.Stored(id); stored {
			e.store.Delete(id)
		}
		delete(e.replicas, id)
		delete(e.leaders, id)
	case id == DirectoryGroup:
		r.replan()
	case !exists: // it is newer than this copy of the directory
	case !g.Hosts(e.self.Node) && !e.options.Offline:
		e.retire(id)
	case !g.Hosts(e.self.Node):
		if stored, _ := e.store.Stored(id); r == nil && stored.Log.Last > 0 {
			e.options.App.Opened(e.openReplica(id, stored))
		}
	case r != nil:
		r.replan()
	case !e.AwaitsSeed(id):
		e.options.App.Opened(e.openReplica(id, e.storedOrNew(id, g.Founders)))
	}
}

// storedOrNew starts a founder with the first membership, and any other member with none.
func (e *Engine) storedOrNew(id raft.GroupID, founders []raft.Member) raft.Stored {
	stored, found := e.store.Stored(id)
	if !found && slices.Contains(founders, e.self) {
		first := raft.Write{Reset: &raft.Base{Config: raft.Config{Voters: founders}}}
		e.stage(id, first)
		stored.Apply(first)
	}
	return stored
}

func (e *Engine) retire(id raft.GroupID) {
	d, r := e.directory, e.replicas[id]
	if r == nil {
		stored, _ := e.store.Stored(id)
		if stored.Log.Last == 0 {
			return
		}
		r = e.openReplica(id, stored)
	}
	if r.raft.Config().Generation > uint64(d.replica.applied) {
		// The group follows a newer plan, which may have this node in it again.
		d.touched = append(d.touched, id)
		if r.machine != nil || r.Changed != nil {
			return
		}
	} else {
		e.stage(id, r.raft.Retire())
	}
	r.stop(ErrRemoved)
	delete(e.replicas, id)
}

// AwaitsSeed reports whether this node founds a seeded group, and has yet to.
func (e *Engine) AwaitsSeed(id raft.GroupID) bool {
	g := e.directory.Groups[id]
	if !g.Seeded || g.Founders[0] != e.self {
		return false
	}
	_, stored := e.store.Stored(id)
	return !stored
}

// ErrAlreadyFounded refuses to seed a group that has a state.
var ErrAlreadyFounded = errors.New("the group already exists")

// Seed founds a group that AwaitsSeed with the snapshot that write, on a
// worker, gives. The other members get it as they would any snapshot.
func (e *Engine) Seed(id raft.GroupID, write func(io.Writer) error, done func(error)) {
	if !e.AwaitsSeed(id) {
		done(ErrAlreadyFounded)
		return
	}
	base := raft.Base{Position: raft.Position{Term: 1, Index: 1}, Config: raft.Config{Voters: []raft.Member{e.self}}}
	e.writeSnapshot(id, base.Position, write, new(atomic.Bool), func(written *writtenSnapshot, err error) {
		switch {
		case err != nil:
			done(err)
		case e.err != nil || !e.AwaitsSeed(id):
			e.Run(func() { written.file.Abort() }, func() { done(errors.Join(e.err, ErrAlreadyFounded)) })
		default:
			e.stage(id, raft.Write{Hard: raft.HardState{Term: base.Term}, Snapshot: &written.Snapshot, Reset: &base})
			e.directory.touched, e.changed = append(e.directory.touched, id), true
			e.afterDurable(func() { done(e.err) })
		}
	})
}
