package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// Each packet says whether its sender's disk is nearly full. A leader then
// gives way if its own is, leaves behind a follower that the group can spare,
// and refuses writes if it cannot. The directory goes on regardless, out of the
// store's reserve, since deleting is how space comes back.

// watchDisk runs at the end of each turn.
func (e *Engine) watchDisk() {
	if e.store.Full() == e.diskFull || e.err != nil {
		return
	}
	if e.diskFull = !e.diskFull; e.diskFull {
		e.logger.Warn("the disk is nearly full, so this node takes no more data: free some space")
	} else {
		e.logger.Info("the disk has room again")
	}
	for _, l := range e.links {
		l.emit()
		l.ping()
	}
	e.onFullnessChanged()
}

func (e *Engine) onFullnessChanged() {
	e.anyFull = e.diskFull || slices.ContainsFunc(e.links, func(l *link) bool { return l.diskFull })
	for _, r := range e.ordered {
		r.Touch()
	}
}

// withRoom returns those voters that are up and have room, and whether they
// are a majority or else no full disk is to blame.
func (r *Replica) withRoom(voters []raft.Member) (able []raft.Member, enough bool) {
	e, blamed := r.engine, false
	for _, m := range voters {
		up, full := true, e.diskFull
		if m != e.self {
			_, up = (*raftHost)(r).Contact(m)
			full = up && e.link(m.Node).diskFull
		}
		if blamed = blamed || full; up && !full {
			able = append(able, m)
		}
	}
	return able, !blamed || 2*len(able) > len(voters)
}

// DisksFull reports, on any member, that too many disks are full for any leader to take a write.
func (r *Replica) DisksFull() bool {
	if !r.engine.anyFull || r.id == DirectoryGroup {
		return false
	}
	config := r.raft.Config()
	_, enough := r.withRoom(config.Voters)
	_, enoughOutgoing := r.withRoom(config.Outgoing)
	return !enough || !enoughOutgoing
}

func (r *Replica) hasRoom() bool {
	return r.id == DirectoryGroup || (!r.engine.diskFull && !r.DisksFull())
}

// spares reports whether a leader should send nothing to a node, for its disk's
// sake. One that the group needs is sent what elections and changes of
// membership take, unless it has been left behind: catching up would use up its reserve.
func (r *Replica) spares(l *link) bool {
	return l.diskFull && r.id != DirectoryGroup && (r.hasRoom() || r.lacksCommittedData(l.member()))
}

func (r *Replica) lacksCommittedData(follower raft.Member) bool {
	lastData := max(r.lastData, r.snapshot.Index)
	if r.applied < r.raft.Commit() {
		lastData = r.raft.Commit()
	}
	var members [8]raft.MemberStatus
	return slices.ContainsFunc(r.raft.AppendMembers(members[:0]), func(m raft.MemberStatus) bool {
		return m.Member == follower && m.Match < lastData
	})
}

func (e *Engine) giveWayIfFull() {
	if !e.diskFull {
		return
	}
	for _, r := range e.ordered {
		if r.err != nil || r.id == DirectoryGroup || r.raft.Role() != raft.Leader {
			continue
		}
		if able, enough := r.withRoom(r.raft.Config().Voters); enough && len(able) > 0 {
			_ = r.Transfer(able[e.rand.IntN(len(able))].Node) // it is tried again at the next tick
		}
	}
}
