package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Casualty is a group that has lost its majority.
type Casualty struct {
	// Name is empty for the directory.
	Name string
	// Survivors are those that have a replica, as far as this node knows. The group
	// goes on from the most recent log on any survivor. With none, it is an orphan.
	Survivors []raft.NodeID
	// Last is the end of this node's log, or zero if it has no replica. Entries
	// that were acknowledged after the end of every survivor's log are lost.
	Last raft.Index
	// Committed is how much of that log is known to have been committed. The
	// rest takes effect too, though it may never have been acknowledged.
	Committed raft.Index
}

// Recover gives up the disks of all nodes but the survivors, and reports the
// groups that this leaves with no majority. It is for a node that is Offline and
// Replayed. At its next start the node waits for a reunion with the other
// survivors, which may be nodes that it has never heard of. A dry run changes nothing.
func (e *Engine) Recover(survivors []raft.NodeID, dryRun bool, done func([]Casualty, error)) {
	d, f := e.directory, e.founding
	switch {
	case f.Cluster == 0:
		done(nil, errors.New("this data directory belongs to no cluster, so it has nothing to recover"))
		return
	case e.isBlank(): // The others' reports would take it for the voter that its last disk was.
		done(nil, fmt.Errorf("node %d has none of the cluster's data: leave it out of the survivors", e.self.Node))
		return
	case !slices.Contains(survivors, e.self.Node):
		done(nil, fmt.Errorf("node %d is the one to recover, so it must be among the survivors", e.self.Node))
		return
	}
	next := &reunion{ID: e.rand.Uint64() | 1, Survivors: slices.Compact(slices.Sorted(slices.Values(survivors))), Addresses: map[raft.NodeID]string{}}
	if f.Reunion != nil && slices.Equal(f.Reunion.Survivors, next.Survivors) {
		next.ID = f.Reunion.ID // the others may have settled already
	}
	known := slices.Clone(f.Founders)
	for _, n := range d.Nodes {
		if known = append(known, n.Member); slices.Contains(survivors, n.Node) {
			next.Addresses[n.Node] = n.Address
		}
	}
	for _, r := range e.ordered {
		known = append(known, r.raft.Config().Members()...)
	}
	next.Gone = union(f.Gone, slices.DeleteFunc(known, func(m raft.Member) bool { return slices.Contains(survivors, m.Node) }))
	casualties := e.casualties(next.Gone)
	if dryRun {
		done(casualties, nil)
		return
	}
	f.Reunion = next
	e.store.SaveFounding(mustMarshal(f), func() { done(casualties, nil) })
}

func (e *Engine) casualties(gone []raft.Member) []Casualty {
	d := e.directory
	var casualties []Casualty
	goneOrSelf := slices.Concat(gone, d.members([]raft.NodeID{e.self.Node}))
	for _, id := range append([]raft.GroupID{DirectoryGroup}, slices.Sorted(maps.Keys(d.Groups))...) {
		g, r := d.Groups[id], e.replicas[id]
		if id == DirectoryGroup {
			g.Plan = d.EveryNode()
		}
		c, planned := Casualty{Name: g.Name}, raft.Config{Voters: d.members(g.Voters), Learners: d.members(slices.Concat(g.Learners, g.Leaving))}
		if g.Move != nil {
			planned.Outgoing = d.members(g.Move.From)
		}
		var config raft.Config
		if r != nil && canGoOnFrom(r.raft.Log(), r.snapshot) {
			config, c.Last, c.Committed = r.raft.Config(), r.raft.Log().Last, r.raft.Commit()
			c.Survivors = []raft.NodeID{e.self.Node}
		}
		// A newcomer's log may end long before the present membership. And until it votes,
		// it is no part of a majority, whatever the others think who knew its last disk.
		if !config.LacksMajority(gone) && (config.IsVoter(e.self) || !planned.LacksMajority(goneOrSelf)) {
			continue
		}
		for _, m := range without(union(config.Members(), planned.Members()), gone) {
			if m.Node != e.self.Node {
				c.Survivors = union(c.Survivors, []raft.NodeID{m.Node})
			}
		}
		slices.Sort(c.Survivors)
		casualties = append(casualties, c)
	}
	return casualties
}

// Peek reads one entry of the log, though it may not be committed. Unless the
// node has no network, that entry may be overwritten meanwhile.
func (r *Replica) Peek(index raft.Index, done func(raft.Entries, error)) {
	if entries := r.raft.Cached(index, index, 0); entries != nil {
		done(entries, nil)
	} else {
		r.readDisk(index, index, 0, done)
	}
}

// Replayed reports whether the node has learnt all that it can of the directory from its own disk.
func (e *Engine) Replayed() bool {
	directory := e.directory.replica
	if directory == nil || e.Ready() {
		return true
	}
	record, _ := e.directory.Node(e.self.Node)
	commit := directory.raft.Commit()
	return commit == 0 || (directory.applied >= commit && record.Member != e.self)
}
