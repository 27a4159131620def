package quorlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/raft"
)

// AddVoter makes a node a voter. It joins as a learner, and the call returns
// once it has caught up and votes. The node must be [Node.Ready].
//
// Any node may change the membership, a member or not. A change that has been
// recorded goes on if ctx ends, and is safe to ask for again.
func (g *Group) AddVoter(ctx context.Context, id int) error { return g.place(ctx, id, engine.Voter) }

// AddLearner makes a node a learner, which applies, reads and proposes but has
// no vote. A voter loses its vote. See [Group.AddVoter].
func (g *Group) AddLearner(ctx context.Context, id int) error {
	return g.place(ctx, id, engine.Learner)
}

// Remove takes a node out of the group, and that node discards its log. A
// leader hands over as it leaves. See [Group.AddVoter].
func (g *Group) Remove(ctx context.Context, id int) error { return g.place(ctx, id, engine.Outsider) }

var errSuperseded = errors.New("a later change of the same node's membership replaced this one")

func (g *Group) place(ctx context.Context, id int, standing engine.Standing) error {
	node, err := host.CheckID(id)
	if err != nil {
		return notCommitted(err)
	}
	// A member whose machine has failed can still remove itself.
	if b, err := g.await(ctx); b == nil {
		return notCommitted(err)
	}
	n := g.node
	err = n.order(ctx, func(done func(error)) {
		if g.id == 0 {
			done(notCommitted(g.err))
			return
		}
		n.engine.PlaceNode(g.id, node, standing, n.patience(ctx), done)
	})
	if err != nil {
		return err
	}
	return judged(n.until(ctx, func() (bool, error) { return g.placed(node, standing) }, &n.watchers, &g.watchers))
}

// placed waits for this node's replica too, so that its Status shows the change.
func (g *Group) placed(node raft.NodeID, standing engine.Standing) (bool, error) {
	e := g.node.engine
	directory := e.Directory()
	record, exists := directory.Groups[g.id]
	switch {
	case !exists:
		return false, ErrDeleted
	case slices.Contains(record.Voters, node) != (standing == engine.Voter) || record.Contains(node) != (standing != engine.Outsider):
		return false, errSuperseded
	case record.Unsettled:
		return false, nil
	}
	known, _ := directory.Node(node)
	if standing == engine.Voter && countsOnOldDisk(e.Replica(engine.DirectoryGroup).Raft().Config(), known.Member) {
		return false, nil
	}
	if g.running() == nil {
		return true, nil
	}
	config := g.replica.Raft().Config()
	return !config.IsJoint() && config.IsVoter(known.Member) == (standing == engine.Voter) &&
		config.Contains(known.Member) == (standing != engine.Outsider), nil
}

// countsOnOldDisk reports whether a disk that the member has replaced still has
// a vote. Until it has none, the loss of another node may stop the group.
func countsOnOldDisk(config raft.Config, m raft.Member) bool {
	return slices.ContainsFunc(config.Members(), func(old raft.Member) bool { return old.Node == m.Node && old != m && config.IsVoter(old) })
}

// transferAttempts bounds a transfer, each attempt at which may hold writes up
// for an election timeout.
const transferAttempts = 3

// TransferLeadership makes a voter the leader, and returns once it is. If id is
// zero, any voter but the present leader will do. Any member may call it.
// Proposals wait meanwhile.
func (g *Group) TransferLeadership(ctx context.Context, id int) error {
	if err := g.Barrier(ctx); err != nil {
		return err
	}
	status, err := g.Status(ctx)
	if err != nil {
		return err
	}
	wanted := func(node int) bool { return node == id || (id == 0 && node != 0 && node != status.Leader) }
	if !slices.ContainsFunc(status.Members, func(m Member) bool { return wanted(m.ID) && m.Voter && m.Up }) {
		return fmt.Errorf("transfer leadership to node %d: %w", id, raft.ErrNoSuccessor)
	}
	timing := g.node.engine.Timing()
	// A request that is lost or refused is repeated. One under way refuses the repeats.
	for range transferAttempts * timing.Election / timing.Heartbeat {
		asked := false
		attempt, cancel := context.WithTimeout(ctx, timing.Heartbeat)
		err := g.until(attempt, func(r *command.Replica) bool {
			leader := leadershipOf(r).Leader
			if leader != 0 && !wanted(leader) && !asked {
				asked = true
				r.AskTransfer(raft.NodeID(id))
			}
			return leader != 0 && wanted(leader)
		})
		cancel()
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return fmt.Errorf("transfer leadership to node %d: it did not catch up and win in time", id)
}
