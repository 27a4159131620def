package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// brokerDefault leaves the number of partitions or replicas to the cluster.
const brokerDefault = -1

func newTopic() *cobra.Command {
	var o clientOptions
	cmd := newParent("topic", "Create, describe, change and delete topics")
	o.register(cmd)
	cmd.AddCommand(newTopicCreate(&o), newTopicList(&o), newTopicDescribe(&o), newTopicAlter(&o), newTopicDefaults(&o), newTopicTrim(&o), newTopicUnpin(&o), newTopicDelete(&o))
	return cmd
}

// adminCommand makes a command of a function that needs a connection.
func (o *clientOptions) adminCommand(do func(context.Context, *kadm.Client, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return o.withAdmin(cmd.Context(), func(ctx context.Context, admin *kadm.Client) error { return do(ctx, admin, cmd, args) })
	}
}

type topicSummary struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

func summarize(t kadm.TopicDetail) topicSummary {
	return topicSummary{t.Topic, len(t.Partitions), t.Partitions.NumReplicas()}
}

func (s topicSummary) String() string {
	return fmt.Sprintf("topic %s with %s and %s", s.Topic, counted(s.Partitions, "partition"), counted(s.Replicas, "replica"))
}

// createTopic creates a topic, or with mayExist accepts the one that is there.
func createTopic(ctx context.Context, admin *kadm.Client, topic string, partitions int32, replicas int16, mayExist bool,
	configs ...kadm.AlterConfig,
) (s topicSummary, created bool, err error) {
	values := map[string]*string{}
	for _, config := range configs {
		values[config.Name] = config.Value
	}
	made, err := admin.CreateTopic(ctx, partitions, replicas, values, topic)
	if mayExist && errors.Is(err, kerr.TopicAlreadyExists) {
		detail, err := lookUpTopic(ctx, admin, topic)
		return summarize(detail), false, err
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return s, false, fmt.Errorf("%w: change it with 'quorlog topic alter', or accept it with --if-not-exists", topicError(topic, err, made.ErrMessage))
	}
	return topicSummary{topic, int(made.NumPartitions), int(made.ReplicationFactor)}, err == nil, topicError(topic, err, made.ErrMessage)
}

func newTopicCreate(o *clientOptions) *cobra.Command {
	var (
		partitions int32
		replicas   int16
		mayExist   bool
		configs    configFlags
	)
	cmd := &cobra.Command{
		Use:     "create TOPIC",
		Short:   "Create a topic",
		Example: "  quorlog topic create orders --partitions 6 --config retention.ms=-1",
		Args:    expect(cobra.ExactArgs(1)),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("partitions") {
				partitions = brokerDefault
			} else if partitions < 1 {
				return errors.New("--partitions must be at least 1")
			}
			if !cmd.Flags().Changed("replicas") {
				replicas = brokerDefault
			} else if replicas < 1 {
				return errors.New("--replicas must be at least 1")
			}
			return configs.parse()
		},
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			summary, created, err := createTopic(ctx, admin, args[0], partitions, replicas, mayExist, configs.changes...)
			if err != nil {
				return err
			}
			if !created {
				return o.print(cmd, summary, "%v exists", summary)
			}
			if summary.Replicas == 2 {
				note(cmd, "warning: two replicas survive no failure, because a write needs a majority, which is both; three survive one")
			}
			return o.print(cmd, summary, "created %v", summary)
		}),
	}
	f := cmd.Flags()
	f.Int32Var(&partitions, "partitions", 0, "split the topic into `N` partitions (default: the cluster's, at first 1)")
	f.Int16Var(&replicas, "replicas", 0, "keep `N` copies of each partition (default: the cluster's, at first 3, or every node if there are fewer)")
	f.BoolVar(&mayExist, "if-not-exists", false, "succeed if the topic exists, and leave it as it is")
	configs.registerSet(cmd)
	return cmd
}

func newTopicList(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the topics",
		Example: `  quorlog topic list
  quorlog topic list --brokers a.example:9092 --json`,
		Args: expect(cobra.NoArgs),
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, _ []string) error {
			topics, err := admin.ListTopics(ctx)
			if err != nil {
				return err
			}
			summaries, rows := []topicSummary{}, [][]any{{"TOPIC", "PARTITIONS", "REPLICAS"}}
			for _, t := range topics.Sorted() {
				s := summarize(t)
				summaries, rows = append(summaries, s), append(rows, []any{s.Topic, s.Partitions, s.Replicas})
			}
			if o.asJSON {
				return printJSON(cmd.OutOrStdout(), summaries)
			}
			return printTable(cmd.OutOrStdout(), rows)
		}),
	}
}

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
			if err != nil {
				return topicError(args[0], err, "")
			}
			if !allConfigs {
				configs = notable(configs)
			}
			if o.asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]any{"topic": args[0], "partitions": partitions, "configs": configs})
			}
			rows := [][]any{{"PARTITION", "LEADER", "EPOCH", "REPLICAS", "IN-SYNC", "START", "END"}}
			for _, p := range partitions {
				rows = append(rows, []any{p.Partition, orDash(p.Leader), p.Epoch, nodeList(p.Replicas), nodeList(p.InSync), orDash(p.StartOffset), orDash(p.EndOffset)})
			}
			return printTable(cmd.OutOrStdout(), slices.Concat(rows, [][]any{nil}, configRows(configs)))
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

func orDash[T any](value *T) any {
	if value == nil {
		return "-"
	}
	return *value
}

func nodeList(ids []int32) string {
	if len(ids) == 0 {
		return "-"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}

func newTopicDelete(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "delete TOPIC",
		Short:   "Delete a topic and its records, for good",
		Example: "  quorlog topic delete scratch",
		Args:    expect(cobra.ExactArgs(1)),
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			if deleted, err := admin.DeleteTopic(ctx, args[0]); err != nil {
				return topicError(args[0], err, deleted.ErrMessage)
			}
			return o.print(cmd, map[string]string{"topic": args[0]}, "deleted topic %s", args[0])
		}),
	}
}
