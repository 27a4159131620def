package cli

import (
	"context"
	"errors"
	"fmt"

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

type topicSummary struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

func summarize(t kadm.TopicDetail) topicSummary {
	return topicSummary{t.Topic, len(t.Partitions), t.Partitions.NumReplicas()}
}

func (s topicSummary) String() string {
	return fmt.Sprintf("topic %s with %s", s.Topic, s.shape())
}

func (s topicSummary) shape() string {
	return counted(s.Partitions, "partition") + " and " + counted(s.Replicas, "replica")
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
			var summaries []topicSummary
			for _, t := range topics.Sorted() {
				summaries = append(summaries, summarize(t))
			}
			return printList(cmd, o.asJSON, summaries, []any{"TOPIC", "PARTITIONS", "REPLICAS"}, func(s topicSummary) []any {
				return []any{s.Topic, s.Partitions, s.Replicas}
			})
		}),
	}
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

func lookUpTopic(ctx context.Context, admin *kadm.Client, topic string) (kadm.TopicDetail, error) {
	if topic == "" {
		return kadm.TopicDetail{}, topicError(topic, kerr.InvalidTopicException, "")
	}
	metadata, err := admin.Metadata(ctx, topic)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	detail, ok := metadata.Topics[topic]
	if !ok {
		return detail, missingTopicError(topic)
	}
	return detail, topicError(topic, detail.Err, "")
}

func checkPartition(topic string, partition int32, partitions int) error {
	if partition < 0 || int(partition) >= partitions {
		return fmt.Errorf("topic %q has no partition %d: it has %d, numbered from 0", topic, partition, partitions)
	}
	return nil
}
