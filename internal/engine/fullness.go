package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// Each packet says whether its sender's disk is nearly full. A leader then
// gives way if its own is, leaves behind a follower that the group can spare,
// and refuses writes if it cannot. The directory goes on regardless, out of the
// store's reserve, since deleting is how space comes back. So does a
// group that UsesReserve, while there is more than the directory needs.

// A fullness says how short of room a disk is.
type fullness uint8

const (
	roomy fullness = iota
	nearlyFull
	exhausted
)

// barredBy reports whether the group must add no data to such a disk.
func (r *Replica) barredBy(f fullness) bool {
	return r.id != DirectoryGroup && (f >= exhausted || f == nearlyFull && !r.machineOptions.UsesReserve)
}

func (e *Engine) measureFullness() fullness {
	switch {
	case !e.store.Full():
		return roomy
	case e.store.Exhausted():
		return exhausted
	default:
		return nearlyFull
	}
}

// DiskFull reports whether this node takes no more data.
func (e *Engine) DiskFull() bool { return e.fullness != roomy }

// watchDisk runs at the end of each turn.
func (e *Engine) watchDisk() {
	was, is := e.fullness, e.measureFullness()
	if is == was || e.err != nil {
		return
	}
	switch e.fullness = is; {
	case is == exhausted:
		e.logger.Warn("the disk is full, so this node takes no more data and no offset commits: free some space")
	case was == roomy:
		e.logger.Warn("the disk is nearly full, so this node takes no more data: free some space")
	case is == roomy:
		e.logger.Info("the disk has room again")
	}
	e.noteFullness()
	for _, l := range e.links {
		l.emit()
		l.ping()
	}
	e.onFullnessChanged()
}

func (e *Engine) onFullnessChanged() {
	e.reviewLeadersSoon()
	e.fullest = e.fullness
	for _, l := range e.links {
		e.fullest = max(e.fullest, l.fullness)
	}
	for _, r := range e.ordered {
		r.Touch()
	}
}

// withRoom returns those voters that are up and have room, and whether they
// are a majority or else no full disk is to blame.
func (r *Replica) withRoom(voters []raft.Member) (able []raft.Member, enough bool) {
	e, blamed := r.engine, false
	for _, m := range voters {
		up, full := true, r.barredBy(e.fullness)
		if m != e.self {
			_, up = (*raftHost)(r).Contact(m)
			full = up && r.barredBy(e.link(m.Node).fullness)
		}
		if blamed = blamed || full; up && !full {
			able = append(able, m)
		}
	}
	return able, !blamed || 2*len(able) > len(voters)
}

// DisksFull reports, on any member, that too many disks are full for any leader to take a write.
func (r *Replica) DisksFull() bool {
	if !r.barredBy(r.engine.fullest) {
		return false
	}
	config := r.raft.Config()
	_, enough := r.withRoom(config.Voters)
	_, enoughOutgoing := r.withRoom(config.Outgoing)
	return !enough || !enoughOutgoing
}

func (r *Replica) hasRoom() bool {
	return !r.barredBy(r.engine.fullness) && !r.DisksFull()
}

// spares reports whether a leader should send nothing to a node, for its disk's
// sake. One that the group needs is sent what elections and changes of
// membership take, unless it has been left behind: catching up would use up its reserve.
func (r *Replica) spares(l *link) bool {
	return r.barredBy(l.fullness) && (r.hasRoom() || r.lacksCommittedData(l.member()))
}

// leftBehind reports, on any member, that another cannot catch up until its disk has room.
func (r *Replica) leftBehind(l *link) bool {
	switch {
	case !r.barredBy(l.fullness):
		return false
	case r.raft.Role() == raft.Leader:
		return r.lacksCommittedData(l.member())
	default:
		known := r.engine.Leadership(r.id)
		return known.Leader != 0 && !slices.Contains(known.InSync, l.node)
	}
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
	if e.fullness == roomy {
		return
	}
	for _, r := range e.ordered {
		if r.err != nil || !r.barredBy(e.fullness) || r.raft.Role() != raft.Leader {
			continue
		}
		if able, enough := r.withRoom(r.raft.Config().Voters); enough && len(able) > 0 {
			_ = r.Transfer(able[e.rand.IntN(len(able))].Node) // it is tried again at the next tick
		}
	}
}
