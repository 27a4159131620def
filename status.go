package quorlog

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Leadership is what one member knows of its group's leader. It may be out of
// date, so it is no lock: only [Group.Propose] and [Group.Barrier] prove anything.
type Leadership struct {
	// Leader is the leader's node, or zero if none is known.
	Leader int
	// Term is the leader's term, or zero. Each leader's is higher than the last's.
	Term uint64
	// Leading is set if the leader is this node. A node is not named as leader
	// to itself until it has applied all that earlier leaders committed.
	Leading bool
}

func leadershipOf(r *command.Replica) Leadership {
	if r == nil {
		return Leadership{}
	}
	leader, term := r.Route()
	self := leader == r.Engine().Self().Node
	if leader == 0 || (self && r.Leading() == 0) {
		return Leadership{}
	}
	return Leadership{Leader: int(leader), Term: uint64(term), Leading: self}
}

// Leaders yields the present leadership and then each change, until ctx ends or
// the member stops for good. A slow reader delays nothing: it misses the changes
// that have been superseded.
func (g *Group) Leaders(ctx context.Context) iter.Seq[Leadership] {
	return func(yield func(Leadership) bool) {
		for last := (Leadership{Leader: -1}); ctx.Err() == nil; {
			var now Leadership
			err := g.node.until(ctx, func() (bool, error) {
				now = leadershipOf(g.running())
				return now != last, g.err
			}, &g.watchers)
			if err != nil || !yield(now) {
				return
			}
			last = now
		}
	}
}

// A Status is one member's view of its group.
type Status struct {
	Leadership
	// First is the lowest index that [Group.Entries] can start at, and Last the end of this member's log.
	First, Last uint64
	// Committed and Applied are how far this member knows the log to be committed, and has applied it.
	Committed, Applied uint64
	// Snapshot is the index of this member's latest snapshot, or zero.
	Snapshot uint64
	// Members are sorted by id. A new member knows none until the leader reaches it.
	Members []Member
}

// A Member is the state of one member of a group.
type Member struct {
	// ID is the member's node.
	ID int
	// Voter is false for a learner. A member whose disk was emptied is a
	// learner until it has caught up.
	Voter bool
	// Up is set if this node is in contact with the member's node.
	Up bool
	// InSync is set if the leader finds that the member keeps up. Only the
	// leader knows this of a learner.
	InSync bool
	// Stored is how much of the log is on the member's disk. The leader knows
	// it of all, and another member only of itself.
	Stored uint64
}

// Status returns this member's view of the group. It asks no other node.
func (g *Group) Status(ctx context.Context) (Status, error) {
	return withReplica(ctx, g, func(r *command.Replica, answer func(Status, error)) {
		answer(Status{
			Leadership: leadershipOf(r),
			First:      uint64(r.First()),
			Last:       uint64(r.Raft().Log().Last),
			Committed:  uint64(r.Raft().Commit()),
			Applied:    uint64(r.Applied()),
			Snapshot:   uint64(r.LatestSnapshot().Index),
			Members:    membersOf(r),
		}, r.Err())
	})
}

func membersOf(r *command.Replica) []Member {
	e, config := r.Engine(), r.Raft().Config()
	progress, inSync := r.Raft().AppendMembers(nil), e.Leadership(r.ID()).InSync
	var members []Member
	for _, m := range config.Members() {
		member := Member{ID: int(m.Node)}
		// A disk that has been replaced stays in the membership until its successor has caught up.
		record, _ := e.Directory().Node(m.Node)
		if record.Member == m {
			// A newcomer is shown as a voter only once the old voters are no longer needed.
			member.Voter = slices.Contains(config.Outgoing, m) || (!config.IsJoint() && config.IsVoter(m))
			member.InSync = member.Voter && slices.Contains(inSync, m.Node)
		} else if config.Contains(record.Member) {
			continue
		}
		_, member.Up = e.Node(m.Node)
		if i := slices.IndexFunc(progress, func(p raft.MemberStatus) bool { return p.Member == record.Member }); i >= 0 {
			member.InSync, member.Stored = progress[i].InSync, uint64(progress[i].Match)
		} else if m == e.Self() {
			member.Stored = uint64(r.Raft().Durable())
		}
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}
