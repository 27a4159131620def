package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// electionPause is the wait before a partition that has no leader is tried again.
const electionPause = 100 * time.Millisecond

type consumeOptions struct {
	clientOptions
	separator string
	partition int32
	offset    string
	count     int64
	follow    bool
}

// A span is the offsets from start up to, but not including, end.
type span struct{ start, end int64 }

func newConsume() *cobra.Command {
	var o consumeOptions
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, one on each line",
		Long: `Print a topic's records, from the beginning to what is now the end.
Each partition's records are in order; partitions are interleaved.

A file or a pipe gets the exact bytes. A terminal gets control characters as escapes.`,
		Example: `  quorlog consume greetings
  quorlog consume orders --offset -10 --follow --json`,
		Args: expect(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	o.register(cmd)
	f := cmd.Flags()
	f.StringVarP(&o.separator, "key-separator", "k", "", "print each record's key and `TEXT` before its value")
	f.Int32VarP(&o.partition, "partition", "p", 0, "read only partition `N` (default: all)")
	f.StringVarP(&o.offset, "offset", "o", "start", "begin each partition at `OFFSET`: start, end, a number, or -N for the last N")
	f.Int64VarP(&o.count, "count", "n", 0, "stop after `N` records (default: no limit)")
	f.BoolVarP(&o.follow, "follow", "f", false, "wait for new records at the end, until interrupted")
	return cmd
}

func (o *consumeOptions) run(cmd *cobra.Command, topic string) error {
	separator, err := parseSeparator(o.separator)
	if err != nil {
		return err
	}
	begin, err := parseOffset(o.offset)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("count") {
		o.count = math.MaxInt64
	} else if o.count < 1 {
		return errors.New("--count must be at least 1")
	}
	var held map[int32]span
	err = o.withAdmin(cmd.Context(), func(ctx context.Context, admin *kadm.Client) (err error) {
		held, err = o.heldOffsets(ctx, admin, topic, cmd.Flags().Changed("partition"))
		return err
	})
	if err != nil {
		return err
	}

	wanted, highest, lowest := map[int32]span{}, int64(0), int64(math.MaxInt64)
	for partition, s := range held {
		highest, lowest = max(highest, s.end), min(lowest, begin(s)-s.end)
		s.start = min(max(begin(s), s.start), s.end)
		if o.follow {
			s.end = math.MaxInt64
		}
		if s.start < s.end {
			wanted[partition] = s
		}
	}
	if lowest > 0 {
		return fmt.Errorf("--offset %s is past the end: the next record will have offset %d", o.offset, highest)
	}
	return o.read(cmd.Context(), topic, wanted, newRecordPrinter(cmd.OutOrStdout(), separator, o.asJSON))
}

// parseOffset returns a function that finds where to begin in a partition.
func parseOffset(flag string) (func(span) int64, error) {
	n, err := strconv.ParseInt(flag, 10, 64)
	switch {
	case flag == "start":
		return func(s span) int64 { return s.start }, nil
	case flag == "end", flag == "-0":
		return func(s span) int64 { return s.end }, nil
	case err != nil:
		return nil, fmt.Errorf("--offset: %q is not start, end, a number, or -N for the last N records", flag)
	case n < 0:
		return func(s span) int64 { return s.end + n }, nil
	}
	return func(span) int64 { return n }, nil
}

// heldOffsets returns what each chosen partition holds now.
func (o *consumeOptions) heldOffsets(ctx context.Context, admin *kadm.Client, topic string, onlyOne bool) (map[int32]span, error) {
	detail, err := lookUpTopic(ctx, admin, topic)
	if err != nil {
		return nil, err
	}
	partitions := detail.Partitions.Numbers()
	if onlyOne {
		if err := checkPartition(topic, o.partition, len(partitions)); err != nil {
			return nil, err
		}
		partitions = []int32{o.partition}
	}
	// An election may be under way, as it is for a while after a restart.
	held, err := listSpans(ctx, admin, topic, partitions)
	for kerr.IsRetriable(err) && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		select {
		case <-time.After(electionPause):
		case <-ctx.Done():
			return nil, err
		}
		again, failure := listSpans(ctx, admin, topic, partitions)
		if failure != nil && ctx.Err() != nil {
			return nil, err // it names the partition that is the cause
		}
		held, err = again, failure
	}
	return held, err
}

func listSpans(ctx context.Context, admin *kadm.Client, topic string, partitions []int32) (map[int32]span, error) {
	// An error matters only if it kept back a partition that is wanted.
	starts, startsErr := admin.ListStartOffsets(ctx, topic)
	ends, endsErr := admin.ListCommittedOffsets(ctx, topic)
	held := map[int32]span{}
	for _, partition := range partitions {
		start, hasStart := starts.Lookup(topic, partition)
		end, hasEnd := ends.Lookup(topic, partition)
		if !hasStart || !hasEnd || start.Err != nil || end.Err != nil {
			cause := cmp.Or(start.Err, end.Err, startsErr, endsErr, error(missingTopicError(topic)))
			return nil, fmt.Errorf("partition %d cannot be read, so check that a majority of its replicas is up: %w", partition, cause)
		}
		held[partition] = span{start.Offset, end.Offset}
	}
	return held, nil
}

func (o *consumeOptions) read(ctx context.Context, topic string, wanted map[int32]span, out *recordPrinter) error {
	if len(wanted) == 0 {
		return nil
	}
	offsets := map[int32]kgo.Offset{}
	for partition, s := range wanted {
		offsets[partition] = kgo.NewOffset().At(s.start)
	}
	client, err := o.newClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // fail rather than skip or repeat
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition may end in one
	)
	if err != nil {
		return err
	}
	defer client.Close()

	for left := o.count; left > 0 && len(wanted) > 0; {
		patience, cancel := context.WithTimeout(ctx, o.timeout)
		fetches := client.PollFetches(patience)
		cancel()
		var finished []int32
		for r := range fetches.RecordsAll() {
			s, open := wanted[r.Partition]
			if open && left > 0 && r.Offset < s.end && !r.Attrs.IsControl() {
				left--
				out.print(r)
			}
			if open && r.Offset >= s.end-1 {
				delete(wanted, r.Partition)
				finished = append(finished, r.Partition)
			}
		}
		if len(finished) > 0 { // each call copies all that is paused
			client.PauseFetchPartitions(map[string][]int32{topic: finished})
		}
		if err := out.flush(); err != nil {
			return err
		}
		switch err := fetches.Err(); {
		case ctx.Err() != nil && o.follow:
			return nil
		case ctx.Err() != nil:
			return errInterrupted
		case errors.Is(err, context.DeadlineExceeded):
			if !o.follow {
				return o.stalled()
			}
		case err != nil:
			return topicError(topic, err, "")
		}
	}
	return nil
}
