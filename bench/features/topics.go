package features

import (
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/bench/cluster"
)

// Protocol has the stories that a Kafka client tells.
var Protocol = []Story{
	{"topics", []int{1, 500}, []int{5000}, topics},
	{"records", []int{100, 2_000_000}, nil, longLog},
	{"keys", []int{10, 200_000}, nil, compaction},
	{"aborts", []int{1, 1000}, []int{10_000}, aborts},
	{"groups", []int{1, 1000}, []int{10_000}, groups},
	{"producers", []int{1, 1000}, []int{10_000}, producers},
}

// topics makes n topics of one partition, and grows each to two.
func topics(s *Stage, n int) {
	names := s.names("topic", n)
	s.Once("create", func() error { return s.createTopics(1, names...) })
	s.Once("grow", func() error {
		grown, err := s.admin.UpdatePartitions(s.ctx, 2, names...)
		if err := errors.Join(err, grown.Error()); err != nil {
			return err
		}
		return s.awaitPartitions(2 * n)
	})
	if n > 1 {
		s.rest()
	}
	s.Repeat("metadata", func() error { return s.hasPartitions(s.client.SeedBrokers()[0], nil, 2*n) })
	s.Repeat("metadata-of-one", func() error {
		return s.hasPartitions(s.client.SeedBrokers()[0], []kmsg.MetadataRequestTopic{{Topic: &names[n/2]}}, 2)
	})
	s.Once("alter-configs", func() error { return s.setConfigs(map[string]string{"retention.ms": "86400001"}, names...) })
	s.Do("await configs", func() error { return s.awaitConfig("retention.ms", "86400001", names...) })
	s.Repeat("describe-configs", func() error { return s.hasConfig(s.client, "retention.ms", "86400001", names...) })
	s.Repeat("log-dirs", func() error {
		dirs, err := s.admin.DescribeAllLogDirs(s.ctx, nil)
		var found []string
		dirs.Each(func(dir kadm.DescribedLogDir) {
			dir.Topics.Each(func(p kadm.DescribedLogDirPartition) { found = append(found, p.Topic) })
		})
		return Expect(s.own(found), 2*n*cluster.Size, err)
	})
	var ends kadm.ListedOffsets
	s.Repeat("end-offsets", func() (err error) {
		ends, err = s.admin.ListEndOffsets(s.ctx, names...)
		return Expect(len(ends.Offsets().Sorted()), 2*n, err, ends.Error())
	})
	group := s.prefix + "group"
	s.Repeat("commit-offsets", func() error { return s.admin.CommitAllOffsets(s.ctx, group, ends.Offsets()) })
	s.Repeat("fetch-offsets", func() error {
		offsets, err := s.admin.FetchOffsets(s.ctx, group)
		return Expect(len(offsets.Sorted()), 2*n, err, offsets.Error())
	})
	s.Do("delete the group", func() error { return s.deleteGroups(group) })
	another := s.prefix + "another"
	s.Once("create-one-more", func() error { return s.CreateTopic(s.ctx, another, 1, nil) })
	s.Once("delete-one", func() error { return s.DeleteTopic(s.ctx, another) })
	s.Once("delete", func() error { return s.deleteTopics(names...) })
}

// createTopics makes all of a telling's topics, and waits until every replica is in sync.
func (s *Stage) createTopics(partitions int, names ...string) error {
	created, err := s.admin.CreateTopics(s.ctx, int32(partitions), cluster.Size, nil, names...)
	if err := errors.Join(err, created.Error()); err != nil {
		return err
	}
	if err := s.awaitPartitions(partitions * len(names)); err != nil {
		return err
	}
	// Kafka names a leader before that has made the partition's log.
	return Until(s.ctx, func() error {
		ends, err := s.admin.ListEndOffsets(s.ctx, names...)
		return errors.Join(err, ends.Error())
	})
}

func (s *Stage) deleteTopics(names ...string) error {
	deleted, err := s.admin.DeleteTopics(s.ctx, names...)
	if err := errors.Join(err, deleted.Error()); err != nil {
		return err
	}
	return s.awaitPartitions(0)
}

// withTopic has a topic of one partition while tell runs.
func (s *Stage) withTopic(tell func(topic string)) {
	topic := s.prefix + "topic"
	s.Do("create a topic", func() error { return s.createTopics(1, topic) })
	tell(topic)
	s.Do("delete the topic", func() error { return s.deleteTopics(topic) })
}

func (s *Stage) awaitPartitions(want int) error {
	return s.onEveryNode(func(node *kgo.Broker) error { return s.hasPartitions(node, nil, want) })
}

// hasPartitions checks how many of the telling's partitions have a leader and every replica in sync.
func (s *Stage) hasPartitions(node kmsg.Requestor, topics []kmsg.MetadataRequestTopic, want int) error {
	metadata, err := (&kmsg.MetadataRequest{Topics: topics}).RequestWith(s.ctx, node)
	if err != nil {
		return err
	}
	var whole []string
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if p.Leader >= 0 && len(p.ISR) == cluster.Size {
				whole = append(whole, *topic.Topic)
			}
		}
	}
	return Expect(s.own(whole), want)
}

func (s *Stage) setConfigs(configs map[string]string, topics ...string) error {
	var changes []kadm.AlterConfig
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: new(configs[name])})
	}
	altered, err := s.admin.AlterTopicConfigs(s.ctx, changes, topics...)
	for _, topic := range altered {
		err = errors.Join(err, topic.Err)
	}
	return Expect(len(altered), len(topics), err)
}

func (s *Stage) awaitConfig(name, value string, topics ...string) error {
	return s.onEveryNode(func(node *kgo.Broker) error { return s.hasConfig(node, name, value, topics...) })
}

// hasConfig asks for all the topics' configs, and checks one of them.
func (s *Stage) hasConfig(node kmsg.Requestor, name, value string, topics ...string) error {
	var request kmsg.DescribeConfigsRequest
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	response, err := request.RequestWith(s.ctx, node)
	if err != nil {
		return err
	}
	found := 0
	for _, topic := range response.Resources {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
		for _, config := range topic.Configs {
			if config.Name == name && config.Value != nil && *config.Value == value {
				found++
			}
		}
	}
	return Expect(found, len(topics))
}
