package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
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
			return o.print(cmd, summary, "altered %v", summary)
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

// configFlags are the flags that change configs.
type configFlags struct {
	set, reset []string
	changes    []kadm.AlterConfig
}

func (f *configFlags) registerSet(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.set, configFlag, "c", nil, "set a config, as `NAME=VALUE` (may be repeated); with no '=', name the file of flags")
	flag := cmd.Flags().Lookup(configFlag)
	flag.Value, flag.DefValue = configOrFile{flag.Value, cmd}, ""
}

// configOrFile lets --config mean what it does in Kafka's tools, and also what it does in our other commands.
type configOrFile struct {
	pflag.Value
	cmd *cobra.Command
}

func (v configOrFile) Set(text string) error {
	if strings.Contains(text, "=") {
		return v.Value.Set(text)
	}
	if _, err := os.Stat(text); err != nil {
		return fmt.Errorf("%q is not NAME=VALUE, nor a file", text)
	}
	return v.cmd.Root().PersistentFlags().Set(configFlag, text)
}

func (f *configFlags) registerReset(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.reset, "reset", nil, "give config `NAME` its default again (may be repeated)")
}

func (f *configFlags) parse() error {
	for _, pair := range f.set {
		name, value, _ := strings.Cut(pair, "=")
		f.changes = append(f.changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: strings.TrimSpace(name), Value: &value})
	}
	for _, name := range f.reset {
		f.changes = append(f.changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: strings.TrimSpace(name)})
	}
	for i, change := range f.changes {
		if slices.ContainsFunc(f.changes[:i], func(earlier kadm.AlterConfig) bool { return earlier.Name == change.Name }) {
			return fmt.Errorf("config %q is given twice: leave one out", change.Name)
		}
	}
	return nil
}

// checkResets catches a mistyped name, which a broker would pass over in silence.
func (f *configFlags) checkResets(described kadm.ResourceConfigs, err error) error {
	known, err := configStatuses(described, err)
	for _, change := range f.changes {
		if err == nil && change.Op == kadm.DeleteConfig && !slices.ContainsFunc(known, func(c configStatus) bool { return c.Name == change.Name }) {
			return fmt.Errorf("--reset: there is no config %q: see 'quorlog topic describe TOPIC --all-configs', and for the cluster use a broker's names, such as log.retention.ms", change.Name)
		}
	}
	return err
}

func (f *configFlags) alterTopic(ctx context.Context, admin *kadm.Client, topic string) error {
	if len(f.changes) == 0 {
		return nil
	}
	if err := f.checkResets(admin.DescribeTopicConfigs(ctx, topic)); err != nil {
		return topicError(topic, err, "")
	}
	answers, err := admin.AlterTopicConfigs(ctx, f.changes, topic)
	if err != nil {
		return err
	}
	answer, err := answers.On(topic, nil)
	return topicError(topic, errors.Join(err, answer.Err), answer.ErrMessage)
}

func (f *configFlags) alterCluster(ctx context.Context, admin *kadm.Client) error {
	if len(f.changes) == 0 {
		return nil
	}
	cluster, err := admin.BrokerMetadata(ctx)
	if err != nil {
		return err
	}
	if err := f.checkResets(admin.DescribeBrokerConfigs(ctx, cluster.Controller)); err != nil {
		return err
	}
	answers, err := admin.AlterBrokerConfigs(ctx, f.changes)
	if err != nil {
		return err
	}
	answer, err := answers.On("", nil)
	if answer.ErrMessage != "" {
		return errors.New(answer.ErrMessage)
	}
	return errors.Join(err, answer.Err)
}
