//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func (s *stage) loseTwoOfThree(ctx context.Context) error {
	return steps(ctx,
		s.starting(1, 2, 3), s.writing("before", 4), s.commit, s.whole(3), s.killing(1), s.progress,
		s.recovering([]int{1}, []int{2, 3}), s.stillCommitted,
		s.writing("after", 4), s.starting(2, 3), s.whole(3), s.command("node", "list"),
		s.killing(1), s.progress, // the new disks are a majority
	)
}

// loseThreeOfFive leaves one partition with no replica, two with one, and one with its majority.
func (s *stage) loseThreeOfFive(ctx context.Context) error {
	// This group's coordinator is on the first three nodes.
	commitAsOrphan := s.command("group", "reset", "orphan", "--topic", "before", "--to", "start")
	return steps(ctx,
		s.starting(1, 2, 3, 4, 5), s.writing("before", 4, []int32{1, 2, 3}, []int32{1, 2, 4}, []int32{3, 1, 5}, []int32{2, 4, 5}),
		commitAsOrphan, s.whole(3), s.killing(4), s.progress,
		s.recovering([]int{4, 5}, []int{1, 2, 3}), commitAsOrphan,
		s.writing("after", 4), s.starting(1), s.command("node", "remove", "2"), s.command("node", "remove", "3"), s.whole(3), s.command("node", "list"),
	)
}

// loseAfterAMove replaces node 1 with nodes of which it never hears, and which no list of peers names.
func loseAfterAMove(survivors, lost []int) func(*stage, context.Context) error {
	return func(s *stage, ctx context.Context) error {
		return steps(ctx,
			s.starting(1, 2, 3), s.writing("before", 4), s.whole(3), s.killing(1), s.starting(4, 5), s.progress, s.whole(3),
			s.recovering(survivors, lost), s.writing("after", 4),
		)
	}
}

// recovering ends the workload, loses some disks and recovers the other nodes.
// It demands that no more is lost than the reports said may be, and no less.
func (s *stage) recovering(survivors, lost []int) step {
	var history History
	var ends map[int32]int64
	reported := map[int32]int64{}
	all := []step{
		func(ctx context.Context) (err error) { history, err = s.finish(ctx); return err },
		s.listing(&ends), s.killing(survivors...),
	}
	for _, id := range lost {
		all = append(all, s.emptying(id))
	}
	for _, id := range survivors {
		args := []string{"node", "recover", "--id", strconv.Itoa(id), "--data", s.cluster.DataDir(id)}
		for _, id := range survivors {
			args = append(args, "--survivors", strconv.Itoa(id))
		}
		all = append(all, s.command(args...), func(ctx context.Context) error { return s.acceptLoss(ctx, args, reported) })
	}
	all = append(all, s.starting(survivors...), s.command("node", "list"),
		s.awaiting("finding the ends that were reported", func(ctx context.Context, client *kgo.Client) error {
			maps.Copy(ends, reported)
			found, err := s.ends(ctx, client)
			for partition, end := range ends {
				// A probe's write may have landed after the ends were listed.
				if _, inReport := reported[partition]; err == nil && (found[partition] < end || (inReport && found[partition] > end)) {
					err = fmt.Errorf("the partitions end at %v, and should at %v", found, ends)
				}
			}
			return err
		}),
		func(ctx context.Context) error { return s.checkHistory(ctx, history.before(ends)) },
	)
	return func(ctx context.Context) error { return steps(ctx, all...) }
}

// acceptLoss raises each partition's end to what this survivor reports.
func (s *stage) acceptLoss(ctx context.Context, args []string, ends map[int32]int64) error {
	var report struct {
		Losses []struct {
			Topic     string
			Partition int32
			End       int64 `json:"end_offset"`
		}
	}
	printed, _, err := s.quorlog(ctx, append(args, "--accept-loss", "--json")...)
	if err == nil {
		err = json.Unmarshal(printed, &report)
	}
	for _, loss := range report.Losses {
		if loss.Topic == s.topic.Name {
			ends[loss.Partition] = max(ends[loss.Partition], loss.End)
		}
	}
	return err
}

func (s *stage) listing(ends *map[int32]int64) step {
	return s.awaiting("listing the ends", func(ctx context.Context, client *kgo.Client) (err error) {
		*ends, err = s.ends(ctx, client)
		return err
	})
}

func (s *stage) ends(ctx context.Context, client *kgo.Client) (map[int32]int64, error) {
	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, s.topic.Name)
	ends := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends, errors.Join(err, listed.Error())
}
