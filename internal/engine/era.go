package engine

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// A recovery gives up every disk but the survivors', and they may never have heard
// of some. So it begins an era, and nodes with logs of different eras do not talk.
// Survivors that recover apart each begin the same era, so its branch tells them apart.

var errGivenUp = errors.New("a recovery has given this node's disk up, and the cluster has gone on without it: to join again, empty its data directory")

// isBlank reports whether the node belongs to a cluster, but has been sent nothing of it yet.
func (e *Engine) isBlank() bool {
	if e.founding.Reunion != nil {
		return false
	}
	if r := e.directory.replica; r != nil {
		return r.raft.Log().Last == 0
	}
	stored, _ := e.store.Stored(DirectoryGroup) // The first packets leave before the directory starts.
	return stored.Log.Last == 0
}

// checkEra reports whether a packet may be read. A node that has been given up
// stops, since it and others like it could go on acknowledging writes.
func (l *link) checkEra(h header) bool {
	e := l.engine
	f := &e.founding
	peer := raft.Member{Node: l.node, Disk: h.fromDisk}
	gone := slices.Contains(f.Gone, peer)
	switch {
	case f.Cluster == 0:
	case h.cluster != 0 && h.era == f.Era && h.branch != f.Branch, gone && h.era > f.Era:
		l.rivalUntil = e.now + e.options.Timing.Election
		l.warn("this node and a peer were recovered apart, and are two clusters with one id: stop the clients, save what you need of one, and empty the data directories of all its nodes")
		return false
	case gone, h.era < f.Era && h.cluster != 0 && !h.blank && !f.mayMeet(peer, h):
		l.warn("a peer has a disk that a recovery has given up, so it can be no member and no survivor: empty its data directory and restart it")
		return false
	case h.era <= f.Era || f.Reunion != nil:
	case e.isBlank():
		f.Era, f.Branch = h.era, h.branch
		e.store.SaveFounding(mustMarshal(f), func() {}) // The store keeps it ahead of any log.
	default:
		e.fail(errGivenUp)
		return false
	}
	return true
}

// mayMeet reports whether a peer of an earlier era may be a survivor that has yet to store a settlement.
// One that has been through some other recovery may have used this node's terms for other entries.
func (f *founding) mayMeet(peer raft.Member, h header) bool {
	return h.meeting && (h.era == 0 || (f.Settlement != nil && f.Settlement.member(peer.Node) == peer))
}

// Era returns a number that rises with each recovery.
func (e *Engine) Era() int { return e.founding.Era }

// Branch returns the id of the settlement that began this era, or zero if there has been none.
func (e *Engine) Branch() uint64 { return e.founding.Branch }

// Rivals returns the peers that are heard from a cluster that was recovered apart from this one.
func (e *Engine) Rivals() (nodes []raft.NodeID) {
	for _, l := range e.links {
		if e.now < l.rivalUntil {
			nodes = append(nodes, l.node)
		}
	}
	return nodes
}

// A Recovery is what the survivors of a lost majority have settled.
type Recovery struct{ settlement *settlement }

// Recovery returns the one that began this era, if this node is one of its survivors.
func (e *Engine) Recovery() (_ Recovery, survived bool) {
	s := e.founding.Settlement
	return Recovery{s}, s != nil && s.Era == e.founding.Era
}

// Held reports whether a group went on from some survivor's log.
func (r Recovery) Held(group raft.GroupID) bool {
	_, held := slices.BinarySearch(r.settlement.Held, group)
	return held
}

// Touched reports whether a group may have lost committed entries.
func (r Recovery) Touched(group raft.GroupID) bool {
	_, succeeded := slices.BinarySearchFunc(r.settlement.Successions, group, func(s succession, id raft.GroupID) int { return cmp.Compare(s.Group, id) })
	return succeeded || !r.Held(group)
}

// Successions yields each group that went on without its majority, and the first entry after what it kept.
func (r Recovery) Successions() iter.Seq2[raft.GroupID, raft.Position] {
	return func(yield func(raft.GroupID, raft.Position) bool) {
		for _, s := range r.settlement.Successions {
			if !yield(s.Group, s.At) {
				return
			}
		}
	}
}
