package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
)

func newTopicAlter(o *clientOptions) *cobra.Command {
	var (
		partitions int32
		configs    configFlags
	)
	cmd := &cobra.Command{
		Use:   "alter TOPIC",
		Short: "Change a topic's configs, or add partitions",
		Example: `  quorlog topic alter orders --config retention.ms=86400000 --reset cleanup.policy
  quorlog topic alter orders --partitions 12`,
		Args: expect(cobra.ExactArgs(1)),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch err := configs.parse(); {
			case err != nil:
				return err
			case cmd.Flags().Changed("partitions") && partitions < 1:
				return errors.New("--partitions must be at least 1")
			case partitions == 0 && len(configs.changes) == 0:
				return errors.New("there is nothing to change: give --config, --reset or --partitions")
			}
			return nil
		},
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			topic := args[0]
			detail, err := lookUpTopic(ctx, admin, topic)
			if err != nil {
				return err
			}
			// Asking for what is there already is no error, so the command can be repeated.
			grows := partitions != 0 && int(partitions) != len(detail.Partitions)
			if grows {
				if err := growTopic(ctx, admin.ValidateUpdatePartitions, topic, partitions); err != nil {
					return err
				}
			}
			if err := configs.alterTopic(ctx, admin, topic); err != nil {
				return err
			}
			summary := summarize(detail)
			if grows {
				if err := growTopic(ctx, admin.UpdatePartitions, topic, partitions); err != nil {
					return err
				}
				summary.Partitions = int(partitions)
				note(cmd, "from now on, a key may go to another partition than its earlier records")
			}
			return o.print(cmd, summary, "altered topic %s, which has %s", summary.Topic, summary.shape())
		}),
	}
	cmd.Flags().Int32Var(&partitions, "partitions", 0, "add partitions until there are `N`")
	configs.registerSet(cmd)
	configs.registerReset(cmd)
	return cmd
}

func growTopic(ctx context.Context, update func(context.Context, int, ...string) (kadm.CreatePartitionsResponses, error), topic string, partitions int32) error {
	answers, err := update(ctx, int(partitions), topic)
	if err != nil {
		return err
	}
	return topicError(topic, answers[topic].Err, answers[topic].ErrMessage)
}

func newTopicDefaults(o *clientOptions) *cobra.Command {
	var configs configFlags
	cmd := &cobra.Command{
		Use:   "defaults",
		Short: "Show or change the configs that are set for the whole cluster",
		Long: `Show or change the configs that are set for the whole cluster, by Kafka's names for a broker.
They hold for every topic that does not set its own, the present ones too.`,
		Example: "  quorlog topic defaults --config log.retention.ms=-1 --config auto.create.topics.enable=false",
		Args:    expect(cobra.NoArgs),
		PreRunE: func(*cobra.Command, []string) error { return configs.parse() },
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, _ []string) error {
			if err := configs.alterCluster(ctx, admin); err != nil {
				return err
			}
			set, err := configStatuses(admin.DescribeBrokerConfigs(ctx))
			if err != nil {
				return err
			}
			if o.asJSON {
				return printJSON(cmd.OutOrStdout(), set)
			}
			return printTable(cmd.OutOrStdout(), configRows(set))
		}),
	}
	configs.registerSet(cmd)
	configs.registerReset(cmd)
	return cmd
}

func newTopicUnpin(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "unpin TOPIC",
		Short:   "Let the cluster balance a topic whose replicas were placed by hand",
		Example: "  quorlog topic unpin orders",
		Args:    expect(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withClient(cmd.Context(), func(client *kgo.Client) error {
				topic := operator.TopicName{Topic: args[0]}
				switch _, err := askController(cmd.Context(), o, client, operator.UnpinTopic, topic); {
				case operator.Refused(err, kerr.UnknownTopicOrPartition):
					return missingTopicError(topic.Topic)
				case err != nil:
					return err
				}
				return o.print(cmd, topic, "unpinned topic %s", topic.Topic)
			})
		},
	}
}
