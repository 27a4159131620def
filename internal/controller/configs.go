package controller

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// maxValueBytes is the longest string that every version of the protocol can carry.
const maxValueBytes = 1<<15 - 1

// A ConfigOp changes one config. The zero Op sets it.
type ConfigOp struct {
	Op    kmsg.IncrementalAlterConfigOp `json:"op,omitempty"`
	Name  string                        `json:"name"`
	Value string                        `json:"value,omitempty"`
}

func setAll(configs map[string]string) (ops []ConfigOp) {
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		ops = append(ops, ConfigOp{Name: name, Value: configs[name]})
	}
	return ops
}

// A scope is the kind of resource that configs are set on.
type scope uint8

const (
	topicScope scope = iota
	clusterScope
	brokerScope
)

func (in scope) catalog() catalog {
	if in == topicScope {
		return topicSettings
	}
	return brokerSettings
}

func invalidConfig(format string, args ...any) *kerr.Error {
	return kafkaerr.New(kerr.InvalidConfig, format, args...)
}

// alter returns a checked copy of configs with ops done. It refuses whatever would not be honoured.
func (c *Controller) alter(in scope, configs map[string]string, ops []ConfigOp) (map[string]string, *kerr.Error) {
	altered := make(map[string]string, len(configs))
	maps.Copy(altered, configs)
	for _, op := range ops {
		if op.Op == kmsg.IncrementalAlterConfigOpDelete {
			delete(altered, op.Name)
			continue
		}
		s, err := in.find(op.Name)
		if err != nil {
			return nil, err
		}
		text := op.Value
		if op.Op != kmsg.IncrementalAlterConfigOpSet {
			if s.kind != kmsg.ConfigTypeList {
				return nil, invalidConfig("%s is not a list, so it can only be set or deleted", op.Name)
			}
			text = editList(c.inForce(s, op.Name, altered), op)
		}
		if altered[op.Name], err = s.check(op.Name, text); err != nil {
			return nil, err
		}
	}
	if log := in.catalog().over(Settings{}, altered).Log; log.MaxCompactionLagMs > 0 && log.MinCompactionLagMs > log.MaxCompactionLagMs {
		return nil, invalidConfig("the minimum compaction lag, %d ms, is above the maximum, %d ms", log.MinCompactionLagMs, log.MaxCompactionLagMs)
	}
	if len(altered) == 0 {
		return nil, nil
	}
	return altered, nil
}

func (in scope) find(name string) (*setting, *kerr.Error) {
	s := in.catalog()[name]
	switch {
	case s == nil && in == topicScope && brokerSettings[name] != nil && brokerSettings[name].topic != "":
		return nil, invalidConfig("%s is a broker config: on a topic it is called %s", name, brokerSettings[name].topic)
	case s == nil && in == topicScope:
		return nil, invalidConfig("%.100q is not a topic config", name)
	case s == nil && topicSettings[name] != nil && topicSettings[name].broker != "":
		return nil, invalidConfig("%s is a topic config: its default for the cluster is called %s", name, topicSettings[name].broker)
	case s == nil && inMilliseconds(name) != "":
		return nil, invalidConfig("%s cannot be changed: set %s", name, inMilliseconds(name))
	case s == nil:
		return nil, invalidConfig("%.100q is not a broker config that can be changed: it is unknown, fixed, or a flag of 'quorlog serve'", name)
	case in == brokerScope && s.apply != nil:
		return nil, invalidConfig("%s is the same on every broker: set it on the default broker, whose name is empty (--entity-default)", name)
	}
	return s, nil
}

// inMilliseconds returns the setting that a name in hours or minutes stands for, if any.
func inMilliseconds(name string) string {
	if name = strings.NewReplacer(".hours", ".ms", ".minutes", ".ms").Replace(name); brokerSettings[name] == nil {
		return ""
	}
	return name
}

func (s *setting) check(name, text string) (string, *kerr.Error) {
	if len(text) > maxValueBytes {
		return "", invalidConfig("%s has %d bytes, and a config may have %d", name, len(text), maxValueBytes)
	}
	switch value, ok := s.parse(strings.TrimSpace(text)); {
	case !ok:
		return "", invalidConfig("%s must be %s, not %.100q", name, s.wanted, text)
	case s.fixedBecause != "" && value != s.fallback:
		return "", invalidConfig("%s can only be %s: %s", name, s.fallback, s.fixedBecause)
	default:
		return value, nil
	}
}

// inForce returns a setting's value on a resource that has these configs.
func (c *Controller) inForce(s *setting, name string, configs map[string]string) string {
	if value, set := configs[name]; set {
		return value
	}
	if value, set := c.Broker(WholeCluster).Configs[s.broker]; set {
		return value
	}
	return s.fallback
}

func editList(value string, op ConfigOp) string {
	items, given := splitList(value), splitList(op.Value)
	if op.Op == kmsg.IncrementalAlterConfigOpAppend {
		return strings.Join(append(items, given...), ",")
	}
	slices.Sort(given)
	return strings.Join(slices.DeleteFunc(items, func(item string) bool {
		_, found := slices.BinarySearch(given, item)
		return found
	}), ",")
}
