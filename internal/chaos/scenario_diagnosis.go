//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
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
	waiting := func(ctx context.Context) error { return pause.For(ctx, pausedFor) }
	filler := filepath.Join(s.cluster.DataDir(1), ".filler")
	return steps(ctx,
		s.starting(1, 2, 3), s.goingBackInTime, s.writing("t", 6), s.creating(&bulk, "bulk", 1), s.whole(3),
		draining, s.explaining(diagnose.Rebalance, 2), s.command("node", "resume", "2"),
		cutting(bothWays([]int{1}, []int{2, 3})), s.explaining(diagnose.Network, 1),
		// Now the controller has no leader.
		cutting(bothWays([]int{2}, []int{3})), s.explaining(diagnose.Network, 1, 2, 3), s.checking(diagnose.Degraded), s.heal, s.whole(3),
		pausing, waiting, s.explaining(diagnose.UnknownCause, 3), s.heal, s.explaining(diagnose.ProcessPaused, 3), s.whole(3),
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

// asking runs a command that prints JSON until its answer is as wanted.
func asking[T any](s *stage, what string, args []string, wanted func(answer T, succeeded bool) bool) step {
	return s.awaiting(what, func(ctx context.Context, _ *kgo.Client) error {
		cmd := s.Program.Command(ctx, append(args, "--json")...)
		for _, address := range s.running() {
			cmd.Args = append(cmd.Args, "--brokers", address)
		}
		var answer T
		printed, err := cmd.Output()
		if json.Unmarshal(printed, &answer) != nil || !wanted(answer, err == nil) {
			return errors.Join(fmt.Errorf("quorlog %v printed %s", args, printed), err, pause.For(ctx, 5*retryInterval))
		}
		return nil
	})
}

func (s *stage) explaining(cause diagnose.Cause, nodes ...int32) step {
	return asking(s, fmt.Sprintf("explaining %s of %v", cause, nodes), []string{"explain"}, func(x diagnose.Explanation, _ bool) bool {
		return slices.ContainsFunc(x.Incidents, func(in diagnose.Incident) bool { return in.Cause == cause && slices.Equal(in.Nodes, nodes) })
	})
}

func (s *stage) checking(verdict diagnose.Verdict, flags ...string) step {
	return asking(s, "the verdict "+string(verdict), append([]string{"check"}, flags...), func(r diagnose.Report, succeeded bool) bool {
		return r.Verdict == verdict && succeeded == (verdict == diagnose.Intact)
	})
}

func (s *stage) losing(name string, from, through int64) step {
	return asking(s, "the loss of "+name, []string{"check"}, func(r diagnose.Report, succeeded bool) bool {
		return r.Verdict == diagnose.Lost && !succeeded && slices.ContainsFunc(r.Findings[0].Partitions, func(p diagnose.Affected) bool {
			return p.Name == name && *p.From == from && *p.Through == through
		})
	})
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

// segmentsOf finds the start of the paths of a group's segments on a node.
func (s *stage) segmentsOf(node int, name string, prefix *string) step {
	return s.awaiting("finding the group of "+name, func(ctx context.Context, client *kgo.Client) error {
		t, err := operator.Testify.Ask(ctx, client, operator.Inquiry{Groups: true})
		i := slices.IndexFunc(t.Groups, func(g operator.Group) bool { return g.Name == name })
		if i < 0 {
			return errors.Join(errors.New("there is no such group"), err)
		}
		*prefix = filepath.Join(s.cluster.DataDir(node), fmt.Sprint(t.Groups[i].ID, "-"))
		return nil
	})
}

// stallingDisk takes some steps while a node's kernel holds up the opening of a group's first segment, and with it every later write.
func (s *stage) stallingDisk(node int, name string, during ...step) step {
	const fileNumbers = 64
	return func(ctx context.Context) error {
		var prefix string
		if err := s.segmentsOf(node, name, &prefix)(ctx); err != nil {
			return err
		}
		for number := range fileNumbers {
			file, err := os.Create(fmt.Sprint(prefix, number, ".segment"))
			if err != nil {
				return err
			}
			defer file.Close()
			if err := lease(file); err != nil {
				return err
			}
		}
		return steps(ctx, during...)
	}
}

// damaging overwrites a byte in the first record of a group, on a node that is stopped.
func (s *stage) damaging(node int, name string) step {
	return func(ctx context.Context) error {
		var prefix string
		if err := s.segmentsOf(node, name, &prefix)(ctx); err != nil {
			return err
		}
		paths, _ := filepath.Glob(prefix + "*.segment")
		if len(paths) == 0 {
			return fmt.Errorf("node %d has no segment of %s", node, name)
		}
		file, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteAt([]byte{1}, 100<<10)
		return errors.Join(err, file.Close())
	}
}

// fillingWith leaves half of a small disk's reserve free.
func fillingWith(path string) step {
	return func(context.Context) error {
		var disk syscall.Statfs_t
		if err := syscall.Statfs(filepath.Dir(path), &disk); err != nil {
			return err
		}
		return os.WriteFile(path, make([]byte, int(disk.Bavail)*int(disk.Bsize)-smallDiskBytes/16), 0o600)
	}
}
