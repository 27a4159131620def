package golden

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/quorlog/quorlog/broker"
)

// Only the configs that someone has set are stored. So a release that wants another
// default must first give each stored topic the old one, or it could delete their records.
func TestDefaultsThatStoredDataGoesByStay(t *testing.T) {
	t.Parallel()
	_, c := openBroker(t, broker.Config{InMemory: true})
	c.create("plain")
	wantDefaults(t, must(c.admin.DescribeTopicConfigs(c.ctx, "plain"))(t)[0], map[string]string{
		"cleanup.policy":                  "delete",
		"retention.ms":                    "604800000",
		"retention.bytes":                 "-1",
		"segment.ms":                      "604800000",
		"segment.bytes":                   "1073741824",
		"delete.retention.ms":             "86400000",
		"min.compaction.lag.ms":           "0",
		"max.compaction.lag.ms":           "9223372036854775807",
		"min.cleanable.dirty.ratio":       "0.5",
		"message.timestamp.type":          "CreateTime",
		"message.timestamp.before.max.ms": "9223372036854775807",
		"message.timestamp.after.max.ms":  "3600000",
		"max.message.bytes":               "1048588",
		"min.insync.replicas":             "1",
		"compression.type":                "producer",
	})
	wantDefaults(t, must(c.admin.DescribeBrokerConfigs(c.ctx, 1))(t)[0], map[string]string{
		"offsets.retention.minutes": "10080",
		"auto.create.topics.enable": "true",
		"num.partitions":            "1",
	})
}

func wantDefaults(t *testing.T, resource kadm.ResourceConfig, released map[string]string) {
	t.Helper()
	current := map[string]string{}
	for _, config := range resource.Configs {
		current[config.Key] = config.MaybeValue()
	}
	for name, value := range released {
		want(t, "the default of "+name, current[name], value)
	}
}
