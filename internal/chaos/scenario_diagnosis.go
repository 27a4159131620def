//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/operator"
)

// pausedFor is long enough for a node's peers to give it up.
const pausedFor = 2 * time.Second

// diagnoseALoss provokes the causes that take no time, and then destroys acknowledged records.
func (s *stage) diagnoseALoss(ctx context.Context) error {
	const records = 7
	var only Topic
	recoverNode := []string{"node", "recover", "--id", "1", "--data", s.cluster.DataDir(1), "--survivors", "1", "--accept-loss"}
	return steps(ctx,
		s.starting(1, 2, 3), s.creating(new(Topic), "shared", 3), s.creating(&only, "only", 1, []int32{2}), s.ballasting(&only, records),
		s.checking(diagnose.Intact, "--deep"),
		s.killing(1), s.checking(diagnose.Degraded), s.starting(1), s.explaining(diagnose.ProcessCrashed, 1),
		s.stopping(3), s.starting(3), s.explaining(diagnose.Shutdown, 3), s.checking(diagnose.Intact),
		s.killing(2), s.checking(diagnose.Unknown), s.starting(2), s.checking(diagnose.Intact), s.marked(1, "only/0", records),
		s.emptying(2), s.starting(2), s.explaining(diagnose.DiskReplaced, 2), s.losing("only/0", 0, records-1),
		s.stopping(1), s.emptying(2), s.emptying(3), s.command(recoverNode...), s.starting(1), s.losing("only/0", 0, records-1),
		s.starting(2, 3), s.ballasting(&only, records+1), s.losing("only/0", 0, records-1),
		s.checking(diagnose.Intact, "--acknowledge"), s.writing("after", 1),
	)
}

// provokeTheCauses has those that diagnoseALoss lacks.
func (s *stage) provokeTheCauses(ctx context.Context) error {
	if err := s.cluster.LimitDisk(ctx, 1, smallDiskBytes); err != nil {
		return err
	}
	var bulk Topic
	cutting := func(links []localcluster.Link) step {
		return func(context.Context) error {
			s.cut = append(s.cut, links...)
			s.cluster.SetLinks(localcluster.Silent, links...)
			return nil
		}
	}
	draining := s.awaiting("ordering a drain", func(ctx context.Context, client *kgo.Client) error {
		_, err := operator.AlterNode.Ask(ctx, client, operator.NodeChange{Node: 2, Action: operator.Drain})
		return err
	})
	pausing := func(context.Context) error { return s.pause([]int{3}) }
	filler := filepath.Join(s.cluster.DataDir(1), ".filler")
	return steps(ctx,
		s.starting(1, 2, 3), s.goingBackInTime, s.writing("t", 6), s.creating(&bulk, "bulk", 1), s.whole(3),
		draining, s.explaining(diagnose.Rebalance, 2), s.command("node", "resume", "2"),
		cutting(bothWays([]int{1}, []int{2, 3})), s.explaining(diagnose.Network, 1),
		// Now the controller has no leader.
		cutting(bothWays([]int{2}, []int{3})), s.explaining(diagnose.Network, 1, 2, 3), s.checking(diagnose.Degraded), s.heal, s.whole(3),
		pausing, waiting(pausedFor), s.explaining(diagnose.UnknownCause, 3), s.heal, s.explaining(diagnose.ProcessPaused, 3), s.whole(3),
		s.stallingDisk(2, "bulk/0", s.ballasting(&bulk, 4), s.explaining(diagnose.DiskSlow, 2)), s.whole(3),
		s.stopping(3), s.damaging(3, "bulk/0"), s.starting(3), s.checking(diagnose.Intact, "--deep"), s.explaining(diagnose.DiskDamaged, 3),
		fillingWith(filler), s.explaining(diagnose.DiskFull, 1), s.checking(diagnose.Degraded), func(context.Context) error { return os.Remove(filler) },
		s.checking(diagnose.Intact, "--deep"), s.command("explain"),
	)
}

// goingBackInTime puts an older copy of a partition's only replica back, while no peer remembers the newer one.
func (s *stage) goingBackInTime(ctx context.Context) error {
	var old Topic
	dir := s.cluster.DataDir(2)
	return steps(ctx,
		s.creating(&old, "old", 1, []int32{2}), s.ballasting(&old, 2), s.stopping(2),
		func(context.Context) error { return os.CopyFS(dir+".copy", os.DirFS(dir)) },
		s.starting(2), s.ballasting(&old, 3), s.stopping(2), s.starting(2), s.ballasting(&old, 5), s.marked(1, "old/0", 5),
		s.stopping(1, 2, 3), s.emptying(2), func(context.Context) error { return os.Rename(dir+".copy", dir) },
		s.starting(1, 2, 3), s.losing("old/0", 2, 4), s.ballasting(&old, 8), s.marked(1, "old/0", 8), s.losing("old/0", 2, 4),
		s.checking(diagnose.Intact, "--acknowledge"), s.command("topic", "delete", "old"),
	)
}

// marked waits until a node knows how far a partition has come, which takes a moment longer than the write.
func (s *stage) marked(node int32, name string, end int64) step {
	return s.awaiting("marking "+name, func(ctx context.Context, client *kgo.Client) error {
		t, err := operator.Testify.Ask(ctx, client, operator.Inquiry{Node: node, Marks: true})
		if err == nil && !slices.ContainsFunc(t.Marks, func(m operator.Mark) bool { return m.Name == name && m.End == end }) {
			err = fmt.Errorf("the marks are %+v", t.Marks)
		}
		return err
	})
}

// ballasting writes large records to a topic's one partition until it has so many.
func (s *stage) ballasting(topic *Topic, records int64) step {
	return s.awaiting("writing large records", func(ctx context.Context, client *kgo.Client) error {
		for {
			leaders, err := topic.Leaders(ctx, client, 0)
			if err != nil {
				return err
			}
			listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topic.Name)
			if end, _ := listed.Lookup(topic.Name, 0); errors.Join(err, listed.Error()) != nil || end.Offset >= records {
				return errors.Join(err, listed.Error())
			}
			if err := writeBallast(ctx, client.Broker(leaders[0]), *topic); err != nil {
				return err
			}
		}
	})
}
