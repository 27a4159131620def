package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A partitionStatus has nil for what is unknown, as it is without a leader.
type partitionStatus struct {
	Partition   int32   `json:"partition"`
	Leader      *int32  `json:"leader"`
	Epoch       int32   `json:"epoch"`
	Replicas    []int32 `json:"replicas"`
	InSync      []int32 `json:"in_sync"`
	StartOffset *int64  `json:"start_offset"`
	EndOffset   *int64  `json:"end_offset"`
}

func newTopicDescribe(o *clientOptions) *cobra.Command {
	var allConfigs bool
	cmd := &cobra.Command{
		Use:   "describe TOPIC",
		Short: "Show each partition's leader, replicas and offsets, and the topic's configs",
		Example: `  quorlog topic describe orders
  quorlog topic describe orders --all-configs`,
		Args: expect(cobra.ExactArgs(1)),
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			partitions, err := describePartitions(ctx, admin, args[0])
			if err != nil {
				return err
			}
			configs, err := configStatuses(admin.DescribeTopicConfigs(ctx, args[0]))
			switch {
			case errors.Is(err, kerr.TopicAuthorizationFailed) && !allConfigs:
				configs = nil
				note(cmd, "the configs are left out, since no ACL allows this user describe-configs on the topic")
			case err != nil:
				return topicError(args[0], err, "")
			case !allConfigs:
				configs = notable(configs)
			}
			if o.asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]any{"topic": args[0], "partitions": partitions, "configs": configs})
			}
			rows := [][]any{{"PARTITION", "LEADER", "EPOCH", "REPLICAS", "IN-SYNC", "START", "END"}}
			for _, p := range partitions {
				rows = append(rows, []any{p.Partition, orDash(p.Leader), p.Epoch, listed(p.Replicas), listed(p.InSync), orDash(p.StartOffset), orDash(p.EndOffset)})
			}
			if configs != nil {
				rows = slices.Concat(rows, [][]any{nil}, configRows(configs))
			}
			return printTable(cmd.OutOrStdout(), rows)
		}),
	}
	cmd.Flags().BoolVar(&allConfigs, "all-configs", false, "show every config, those left at their defaults too")
	return cmd
}

func describePartitions(ctx context.Context, admin *kadm.Client, topic string) ([]partitionStatus, error) {
	detail, err := lookUpTopic(ctx, admin, topic)
	if err != nil {
		return nil, err
	}
	// A topic in trouble is the one most worth describing, so offsets that
	// cannot be had soon are left out.
	offsets := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) func(int32) *int64 {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		listed, _ := list(ctx, topic)
		return func(partition int32) *int64 {
			if found, ok := listed.Lookup(topic, partition); ok && found.Err == nil {
				return &found.Offset
			}
			return nil
		}
	}
	start, end := offsets(admin.ListStartOffsets), offsets(admin.ListEndOffsets)
	var partitions []partitionStatus
	for _, p := range detail.Partitions.Sorted() {
		status := partitionStatus{
			Partition: p.Partition, Epoch: p.LeaderEpoch, Replicas: p.Replicas, InSync: append([]int32{}, p.ISR...),
			StartOffset: start(p.Partition), EndOffset: end(p.Partition),
		}
		if p.Leader >= 0 {
			status.Leader = &p.Leader
		}
		partitions = append(partitions, status)
	}
	return partitions, nil
}
