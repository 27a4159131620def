package cli

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pollPause is how long records are waited for before it is asked whether any are left.
const pollPause = 200 * time.Millisecond

func poll(ctx context.Context, client *kgo.Client) kgo.Fetches {
	ctx, cancel := context.WithTimeout(ctx, pollPause)
	defer cancel()
	return client.PollFetches(ctx)
}

// A throttleWatch knows until when a quota holds a client back.
type throttleWatch struct{ until atomic.Pointer[time.Time] }

// OnBrokerThrottle implements kgo.HookBrokerThrottle.
func (w *throttleWatch) OnBrokerThrottle(_ kgo.BrokerMetadata, wait time.Duration, _ bool) {
	w.until.Store(new(time.Now().Add(wait + pollPause)))
}

func (w *throttleWatch) holds() bool {
	until := w.until.Load()
	return until != nil && time.Now().Before(*until)
}

type consumeOptions struct {
	throttle throttleWatch
	clientOptions
	format      string
	separator   string
	partition   int32
	offset      string
	count       int64
	follow      bool
	group       string
	uncommitted bool
}

func (o *consumeOptions) isolation() kgo.IsolationLevel {
	if o.uncommitted {
		return kgo.ReadUncommitted()
	}
	return kgo.ReadCommitted()
}

func newConsume() *cobra.Command {
	var o consumeOptions
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, one on each line",
		Long: `Print a topic's records, from the beginning to what is now the end.
Each partition's records are in order; partitions are interleaved.

Of transactions, only those that have committed are printed, and the end is where the first open one begins.

With --group, --offset is for the partitions in which the group has committed nothing.

A file or a pipe gets the exact bytes. A terminal gets control characters as escapes.
JSON has the keys, headers and times too, and 'quorlog produce --format json' reads it back.`,
		Example: `  quorlog consume greetings
  quorlog consume orders --offset -10 --follow --json
  quorlog consume orders --offset 2027-03-01T09:00:00Z
  quorlog consume orders --group billing
  quorlog consume logos --offset -1 --format raw > logo.png`,
		Args: expect(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	o.register(cmd)
	f := cmd.Flags()
	f.StringVar(&o.format, "format", formatLines, "the output's `FORMAT`: lines, json (as with --json), or raw for the values with nothing between")
	f.StringVarP(&o.separator, "key-separator", "k", "", "print each record's key and `TEXT` before its value")
	f.Int32VarP(&o.partition, "partition", "p", 0, "read only partition `N` (default: all)")
	f.StringVarP(&o.offset, "offset", "o", "start", "begin each partition at `OFFSET`: "+positionForms)
	f.StringVarP(&o.group, "group", "g", "", "read as a member of the `GROUP`, from where it left off, and commit what is printed")
	f.Int64VarP(&o.count, "count", "n", 0, "stop after `N` records (default: no limit)")
	f.BoolVarP(&o.follow, "follow", "f", false, "wait for new records at the end, until interrupted")
	f.BoolVar(&o.uncommitted, "uncommitted", false, "print the records of open and aborted transactions too")
	return cmd
}

func (o *consumeOptions) run(cmd *cobra.Command, topic string) error {
	separator, err := parseSeparator(o.separator)
	if err != nil {
		return err
	}
	if o.asJSON && o.format == formatRaw {
		return errors.New("--json (or QUORLOG_JSON) and --format raw are both set: choose one")
	} else if o.asJSON && o.format == formatLines {
		o.format = formatJSON
	}
	if err := checkFormat(o.format, separator); err != nil {
		return err
	}
	begin, err := parsePosition("--offset", o.offset, time.Now())
	if err != nil {
		return err
	}
	begin.uncommitted = o.uncommitted
	if !cmd.Flags().Changed("count") {
		o.count = math.MaxInt64
	} else if o.count < 1 {
		return errors.New("--count must be at least 1")
	}
	var only *int32
	if cmd.Flags().Changed("partition") {
		only = &o.partition
	}
	inGroup := cmd.Flags().Changed("group")
	if inGroup && (o.group == "" || only != nil) {
		return errors.New("--group needs a name, and no --partition: the group deals the partitions among its members")
	}
	var wanted map[int32]span
	err = o.withAdmin(cmd.Context(), func(ctx context.Context, admin *kadm.Client) (err error) {
		wanted, err = begin.spans(ctx, admin, topic, only)
		return err
	})
	if err != nil {
		return err
	}
	paceCollector(streamGarbageBytes)
	out := newRecordPrinter(cmd.OutOrStdout(), separator, o.format)
	if inGroup {
		return o.readInGroup(cmd.Context(), topic, wanted, out)
	}
	for partition, s := range wanted {
		if o.follow {
			wanted[partition] = span{s.start, math.MaxInt64}
		} else if s.start == s.end {
			delete(wanted, partition)
		}
	}
	return o.read(cmd.Context(), topic, wanted, out)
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
		kgo.FetchIsolationLevel(o.isolation()), kgo.WithHooks(&o.throttle),
		kgo.KeepControlRecords(),    // a partition may end in one
		kgo.FetchMaxWait(pollPause), // dropEmptied waits behind it
	)
	if err != nil {
		return err
	}
	defer client.Close()

	for left, progressed := o.count, time.Now(); left > 0 && len(wanted) > 0; {
		fetches := poll(ctx, client)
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
			} else if open {
				wanted[r.Partition] = span{r.Offset + 1, s.end}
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
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			return topicError(topic, err, "")
		case o.follow, err == nil, o.dropEmptied(ctx, client, topic, wanted):
			progressed = time.Now()
		case time.Since(progressed) > o.timeout:
			return o.stalled()
		}
	}
	return nil
}

// dropEmptied removes spans whose last records were aborted or compacted away, and reports
// whether there were any. A poll would pass over those in silence.
func (o *consumeOptions) dropEmptied(ctx context.Context, client *kgo.Client, topic string, spans map[int32]span) (dropped bool) {
	if o.throttle.holds() { // That explains the silence, and to look would use up the quota.
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	detail, err := lookUpTopic(ctx, kadm.NewClient(client), topic)
	if err != nil {
		return false
	}
	for partition, s := range spans {
		for s.start < s.end {
			read := kmsg.NewFetchRequestTopicPartition()
			read.Partition, read.FetchOffset, read.PartitionMaxBytes = partition, s.start, 64<<10
			request := kmsg.NewPtrFetchRequest()
			if !o.uncommitted {
				request.IsolationLevel = 1
			}
			request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: detail.ID, Partitions: []kmsg.FetchRequestTopicPartition{read}}}
			response, err := request.RequestWith(ctx, client.Broker(int(detail.Partitions[partition].Leader)))
			if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
				return dropped
			}
			options := kgo.ProcessFetchPartitionOpts{Offset: s.start, Topic: topic, Partition: partition, IsolationLevel: o.isolation()}
			found, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
			if found.Err != nil || next <= s.start || (len(found.Records) > 0 && found.Records[0].Offset < s.end) {
				return dropped
			}
			s.start = next
		}
		delete(spans, partition)
		dropped = true
	}
	return dropped
}
