package controller

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Config describes one setting of a resource.
type Config struct {
	Name string
	// Value is nil for Kafka's null.
	Value    *string
	Source   kmsg.ConfigSource
	Type     kmsg.ConfigType
	ReadOnly bool
	Doc      string
	// Synonyms are the values that each level gives it, the one in force first.
	Synonyms []Synonym
}

// A Synonym is a setting's value at one level.
type Synonym struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// A Description is a resource's configs at one moment. Any goroutine may use it.
type Description struct {
	scope        scope
	own, cluster map[string]string
	// replicas is the default of default.replication.factor.
	replicas string
}

// Configs lists the resource's settings by name. For the whole cluster those
// are only the ones that have been set, as in Kafka.
func (d Description) Configs() []Config {
	known := d.scope.catalog()
	configs := make([]Config, 0, len(known))
	for name, s := range known {
		if config := d.describe(name, s); d.scope != clusterScope || config.Source != kmsg.ConfigSourceDefaultConfig {
			configs = append(configs, config)
		}
		if hours := s.inHours(); d.scope == brokerScope && s.hours != "" {
			configs = append(configs, Config{
				Name: hours.Name, Value: &hours.Value, Source: hours.Source, Type: kmsg.ConfigTypeInt, ReadOnly: true,
				Doc: "Holds unless " + name + " is set.", Synonyms: []Synonym{hours},
			})
		}
	}
	slices.SortFunc(configs, func(a, b Config) int { return cmp.Compare(a.Name, b.Name) })
	return configs
}

func (d Description) describe(name string, s *setting) Config {
	config := Config{Name: name, Source: kmsg.ConfigSourceDefaultConfig, Type: s.kind, Doc: cmp.Or(s.doc, s.fixedBecause, noEffect)}
	fallback := s.fallback
	if name == replicasName {
		fallback = d.replicas
	}
	if value, set := d.own[name]; set && d.scope == topicScope {
		config.Synonyms = append(config.Synonyms, Synonym{name, value, kmsg.ConfigSourceDynamicTopicConfig})
	} else if set && d.scope == brokerScope {
		config.Synonyms = append(config.Synonyms, Synonym{name, value, kmsg.ConfigSourceDynamicBrokerConfig})
	}
	if value, set := d.cluster[s.broker]; set {
		config.Synonyms = append(config.Synonyms, Synonym{s.broker, value, kmsg.ConfigSourceDynamicDefaultBrokerConfig})
	}
	if s.broker != "" && !s.nullOnBroker {
		config.Synonyms = append(config.Synonyms, Synonym{s.broker, fallback, kmsg.ConfigSourceDefaultConfig})
	} else if n := len(config.Synonyms); s.hours != "" && n > 0 && config.Synonyms[n-1].Name == s.broker {
		config.Synonyms = append(config.Synonyms, s.inHours())
	}
	if len(config.Synonyms) > 0 {
		config.Value, config.Source = &config.Synonyms[0].Value, config.Synonyms[0].Source
	} else if d.scope == topicScope {
		config.Value = &fallback
	}
	return config
}

func (s *setting) inHours() Synonym {
	return Synonym{s.hours, strconv.FormatInt(number(s.fallback)/time.Hour.Milliseconds(), 10), kmsg.ConfigSourceDefaultConfig}
}
