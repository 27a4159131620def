//go:build unix

package chaos

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
)

func (s *stage) loseTwoFounders(ctx context.Context) error {
	return steps(ctx,
		s.starting(1, 2, 3), s.writing("before", 4), s.commit,
		s.starting(4), s.killing(1), s.progress, s.whole(3),
		s.killing(2), s.progress, s.stillCommitted, s.check,
		s.writing("after", 4), s.command("node", "list"),
	)
}

func (s *stage) emptyEveryDisk(ctx context.Context) error {
	all := []step{s.starting(1, 2, 3), s.writing("t", 4), s.commit, s.whole(3)}
	for _, id := range s.cluster.IDs() {
		all = append(all, s.emptying(id), s.progress, s.starting(id), s.whole(3))
	}
	return steps(ctx, append(all, s.stillCommitted)...)
}

func (s *stage) grow(ctx context.Context) error {
	alone := func(alone bool) step { return func(context.Context) error { s.cluster.Alone = alone; return nil } }
	return steps(ctx,
		alone(true), s.starting(1), s.writing("t", 8), s.commit,
		s.stopping(1), alone(false), s.starting(1), s.starting(2, 3), s.whole(3),
		s.starting(4, 5, 6, 7, 8), s.awaiting("balancing", checkBalanced), s.whole(3), s.command("node", "list"),
		s.command("node", "drain", "8"), s.command("node", "resume", "8"), s.command("node", "remove", "1"),
		func(ctx context.Context) error {
			s.down = append(s.down, 1)
			return within(ctx, "the removed node's stop", func(ctx context.Context) error { return s.cluster.AwaitExit(ctx, 1, "has been removed") })
		},
		s.awaiting("balancing", checkBalanced), s.whole(3), s.stillCommitted, s.command("node", "list"),
	)
}

func checkBalanced(ctx context.Context, client *kgo.Client) error {
	nodes, err := operator.DescribeNodes.Ask(ctx, client, operator.None{})
	if err != nil {
		return err
	}
	var replicas, leaders []int
	for _, n := range nodes.Nodes {
		replicas, leaders = append(replicas, n.Replicas), append(leaders, n.Leaders)
	}
	if len(nodes.Moves) > 0 || slices.Max(replicas)-slices.Min(replicas) > 1 || slices.Max(leaders)-slices.Min(leaders) > 1 {
		return fmt.Errorf("the nodes have %v replicas and %v leaders, and %d are moving", replicas, leaders, len(nodes.Moves))
	}
	return nil
}

func (s *stage) changeAddresses(ctx context.Context) error {
	moving := func(id int) step { return func(context.Context) error { return s.cluster.Readdress(id) } }
	swapping := func(a, b int) step { return func(context.Context) error { s.cluster.SwapAddresses(a, b); return nil } }
	return steps(ctx,
		s.starting(1, 2, 3), s.writing("t", 4),
		// The others run on with the old list.
		s.stopping(3), moving(3), s.starting(3), s.whole(3),
		s.stopping(1, 2), swapping(1, 2), s.starting(1, 2), s.whole(3),
		// Clients keep one address that they know, though it is now another node's.
		s.killing(1, 2, 3), swapping(2, 3), moving(1), moving(2), s.starting(1, 2, 3), s.whole(3),
	)
}
