package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const builtIn = "default"

// A configStatus is a config's value, and where it was set.
type configStatus struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

var configSources = map[kmsg.ConfigSource]string{
	kmsg.ConfigSourceDynamicTopicConfig:         "topic",
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster",
	kmsg.ConfigSourceDynamicBrokerConfig:        "broker",
	kmsg.ConfigSourceStaticBrokerConfig:         "broker",
}

// configStatuses takes the description of one resource.
func configStatuses(described kadm.ResourceConfigs, err error) ([]configStatus, error) {
	statuses := []configStatus{}
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			statuses = append(statuses, configStatus{config.Key, config.MaybeValue(), cmp.Or(configSources[config.Source], builtIn)})
		}
	}
	slices.SortFunc(statuses, func(a, b configStatus) int { return cmp.Compare(a.Name, b.Name) })
	return statuses, err
}

// notable leaves out the built-in values, but for those that decide what is deleted.
func notable(configs []configStatus) []configStatus {
	return slices.DeleteFunc(configs, func(c configStatus) bool {
		return c.Source == builtIn && c.Name != "cleanup.policy" && c.Name != "retention.ms"
	})
}

func configRows(configs []configStatus) [][]any {
	rows := [][]any{{"CONFIG", "VALUE", "SOURCE"}}
	for _, c := range configs {
		rows = append(rows, []any{c.Name, c.Value, c.Source})
	}
	return rows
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
