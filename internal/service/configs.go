package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Resource is a topic, a broker named by its id, or with an empty name the
// default broker, which stands for the whole cluster.
type Resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

// A DescribedResource is a resource's configs, or why there are none.
type DescribedResource struct {
	Err *kerr.Error

	description controller.Description
	// facts are what a broker was started with.
	facts []controller.Config
}

// Configs lists the configs by name. It is kept off the engine's goroutine, as
// one request may ask about every topic.
func (d DescribedResource) Configs() []controller.Config {
	if d.Err != nil {
		return nil
	}
	configs := append(d.description.Configs(), d.facts...)
	slices.SortFunc(configs, func(a, b controller.Config) int { return cmp.Compare(a.Name, b.Name) })
	return configs
}

// DescribeConfigs shows every change that was acknowledged before the call, by
// any node. While the controller is out of reach, it shows what this node knows.
func (s *Service) DescribeConfigs(_ context.Context, resources []Resource) ([]DescribedResource, error) {
	described := make([]DescribedResource, len(resources))
	return described, s.call(func(finish func()) {
		s.engine.SyncDirectory(lookupTimeout, func(stale error) {
			for i, resource := range resources {
				described[i] = s.describeResource(resource)
				if err := described[i].Err; stale != nil && err != nil && err.Code == kerr.UnknownTopicOrPartition.Code {
					described[i].Err = unanswered(stale)
				}
			}
			finish()
		})
	})
}

func (s *Service) describeResource(resource Resource) DescribedResource {
	switch topic, node, err := s.findResource(resource); {
	case err != nil:
		return DescribedResource{Err: err}
	case topic != nil:
		return DescribedResource{description: s.controller.DescribeTopic(topic.Configs)}
	default:
		return DescribedResource{description: s.controller.DescribeBroker(s.engine.Directory(), node), facts: s.brokerFacts(node)}
	}
}

// findResource returns a topic, or else a node or controller.WholeCluster.
func (s *Service) findResource(resource Resource) (*controller.Topic, raft.NodeID, *kerr.Error) {
	switch resource.Type {
	case kmsg.ConfigResourceTypeTopic:
		if topic := s.controller.Topic(resource.Name, [16]byte{}); topic != nil {
			return topic, 0, nil
		}
		return nil, 0, cmp.Or(controller.CheckName(resource.Name), kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %q does not exist", resource.Name))
	case kmsg.ConfigResourceTypeBroker:
		if resource.Name == "" {
			return nil, controller.WholeCluster, nil
		}
		id, err := strconv.ParseUint(resource.Name, 10, 31)
		if _, known := s.engine.Directory().Node(raft.NodeID(id)); err != nil || !known {
			return nil, 0, kafkaerr.New(kerr.InvalidRequest, "there is no broker %.100q: give a broker's id, or no name for the whole cluster", resource.Name)
		}
		return nil, raft.NodeID(id), nil
	default:
		return nil, 0, kafkaerr.New(kerr.InvalidRequest, "only topics and brokers have configs, not resources of type %d (%v)", resource.Type, resource.Type)
	}
}

func (s *Service) brokerFacts(node raft.NodeID) (facts []controller.Config) {
	if node == controller.WholeCluster {
		return nil
	}
	from := func(source kmsg.ConfigSource) func(name, value string, kind kmsg.ConfigType, doc string) {
		return func(name, value string, kind kmsg.ConfigType, doc string) {
			fact := controller.Config{Name: name, Source: kmsg.ConfigSourceDefaultConfig, Type: kind, ReadOnly: true, Doc: doc}
			if value != "" {
				fact.Value, fact.Source = &value, source
				fact.Synonyms = []controller.Synonym{{Name: name, Value: value, Source: source}}
			}
			facts = append(facts, fact)
		}
	}
	add, addDefault := from(kmsg.ConfigSourceStaticBrokerConfig), from(kmsg.ConfigSourceDefaultConfig)
	id := strconv.Itoa(int(node))
	add("node.id", id, kmsg.ConfigTypeInt, "The node's --id.")
	add("broker.id", id, kmsg.ConfigTypeInt, "The node's --id.")
	addDefault("delete.topic.enable", "true", kmsg.ConfigTypeBoolean, "Topics can always be deleted.")
	addDefault("offsets.retention.minutes", fmt.Sprint(group.DefaultRetention.Minutes()), kmsg.ConfigTypeInt, "How long a group's offsets outlive their use.")
	addDefault("transaction.max.timeout.ms", fmt.Sprint(txn.MaxTimeout.Milliseconds()), kmsg.ConfigTypeInt, "The longest transaction.timeout.ms of a producer.")
	add("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector", kmsg.ConfigTypeString,
		"A consumer that names its rack reads from a replica there.")
	if broker, _ := s.knownBroker(node); len(broker.Endpoints) > 0 {
		var listeners []string
		for _, endpoint := range broker.Endpoints {
			listeners = append(listeners, strings.ToUpper(endpoint.Listener)+"://"+endpoint.Address())
		}
		add("advertised.listeners", strings.Join(listeners, ","), kmsg.ConfigTypeList, "The node's --advertise, and that of each --listener.")
		add("broker.rack", broker.Rack, kmsg.ConfigTypeString, "The node's --rack.")
	}
	if node == s.engine.Self().Node {
		add("log.dirs", s.dir, kmsg.ConfigTypeList, "The node's --data.")
	}
	return facts
}
