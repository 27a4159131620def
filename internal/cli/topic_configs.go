package cli

import (
	"cmp"
	"slices"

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
