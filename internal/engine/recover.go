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
	// Survivors are the voters that remain. All of them must be up for the
	// group to go on, from the longest of their logs. With none, it cannot.
	Survivors []raft.NodeID
	// Last is the end of this node's log, or zero if it has no replica. Entries
	// that were acknowledged after the end of every survivor's log are lost.
	Last raft.Index
	// Committed is how much of that log is known to have been committed. The
	// rest takes effect too, though it may never have been acknowledged.
	Committed raft.Index
}

// Recover declares the present disks of some nodes lost for good, and reports
// the groups that this leaves with no majority. It is for a node that is Ready
// and has no network, and takes effect at its next start: from then on it
// refuses those disks, and does not count them. A dry run changes nothing.
func (e *Engine) Recover(nodes []raft.NodeID, dryRun bool, done func([]Casualty, error)) {
	d, f := e.directory, e.founding
	if f.Cluster == 0 {
		done(nil, errors.New("this data directory belongs to no cluster, so it has nothing to recover"))
		return
	}
	known := slices.Concat(f.Founders, d.members(nodes))
	for _, r := range e.ordered {
		known = append(known, r.raft.Config().Members()...)
	}
	f.Gone = slices.Clone(f.Gone)
	for _, node := range nodes {
		if node == e.self.Node || !slices.ContainsFunc(known, func(m raft.Member) bool { return m.Node == node }) {
			done(nil, fmt.Errorf("node %d is not another node of this cluster", node))
			return
		}
		for _, m := range known {
			if m.Node == node && !slices.Contains(f.Gone, m) {
				f.Gone = append(f.Gone, m)
			}
		}
	}
	casualties := e.casualties(f.Gone)
	if dryRun {
		done(casualties, nil)
		return
	}
	e.store.SaveFounding(mustMarshal(f), func() { done(casualties, nil) })
}

func (e *Engine) casualties(gone []raft.Member) []Casualty {
	d := e.directory
	var casualties []Casualty
	for _, id := range append([]raft.GroupID{DirectoryGroup}, slices.Sorted(maps.Keys(d.Groups))...) {
		c, config := Casualty{Name: d.Groups[id].Name}, raft.Config{Voters: d.members(d.Groups[id].Voters)}
		if r := e.replicas[id]; r != nil && len(r.raft.Config().Voters) > 0 {
			config, c.Last, c.Committed = r.raft.Config(), r.raft.Log().Last, r.raft.Commit()
		}
		if !config.LacksMajority(gone) {
			continue
		}
		for _, m := range without(config.Members(), slices.Concat(gone, without(config.Learners, config.Outgoing))) {
			c.Survivors = append(c.Survivors, m.Node)
		}
		casualties = append(casualties, c)
	}
	return casualties
}

// Peek reads one entry of the log, though it may not be committed. It is for a
// node that has no network, so that its log cannot be overwritten meanwhile.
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

// IsGone reports whether Recover has declared a disk lost.
func (e *Engine) IsGone(m raft.Member) bool { return slices.Contains(e.founding.Gone, m) }
