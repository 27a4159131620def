package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker
	ofLogger = kmsg.ConfigResourceTypeBrokerLogger
	ofGroup  = kmsg.ConfigResourceTypeGroupConfig

	opSet      = kmsg.IncrementalAlterConfigOpSet
	opDelete   = kmsg.IncrementalAlterConfigOpDelete
	opAppend   = kmsg.IncrementalAlterConfigOpAppend
	opSubtract = kmsg.IncrementalAlterConfigOpSubtract
)

// badSettings are refused on a topic.
var badSettings = []string{
	"no.such=1", "retention.ms", "retention.ms=", "retention.ms=long", "retention.ms=-2", "retention.ms=1.5", "segment.bytes=100", "cleanup.policy=keep",
	"min.cleanable.dirty.ratio=2", "min.insync.replicas=0", "preallocate=yes", "message.timestamp.type=createtime", "compression.type=brotli",
	"max.message.bytes=-1", "max.compaction.lag.ms=0", "leader.replication.throttled.replicas=one", "compression.gzip.level=0", "remote.storage.enable=true",
	"max.decompressed.message.bytes=0", "max.decompressed.message.bytes=2147483647",
}

// oddSettings are accepted by Kafka.
var oddSettings = []string{
	"retention.ms= 1000 ", "retention.bytes=-5", "preallocate=TRUE", "cleanup.policy=compact, delete", "cleanup.policy=", "cleanup.policy=delete,delete",
	"min.cleanable.dirty.ratio=1e-1", "min.insync.replicas=5", "leader.replication.throttled.replicas=*", "compression.type=producer",
	"compression.type=zstd", "compression.zstd.level=-7", "min.cleanable.dirty.ratio=0.00001", "unclean.leader.election.enable=true",
	"max.message.bytes=2147483647", "max.decompressed.message.bytes=1000", "errors.deadletterqueue.group.enable=true",
}

// Kafka never answers a request that alters one resource twice, so no case does.
var configCases = []script{
	{kmsg.DescribeConfigs, "topics", 0, func(s *session) {
		t := s.topic("orders", 1, "retention.ms=60000", "cleanup.policy=compact,delete")
		s.ask("all configs", describeConfigs(ofTopic, t.name))
		s.ask("with synonyms and documentation", with(describeConfigs(ofTopic, t.name), func(r *kmsg.DescribeConfigsRequest) {
			r.IncludeSynonyms, r.IncludeDocumentation = true, true
		}))
		s.ask("some configs", describeConfigs(ofTopic, t.name, "retention.ms", "no.such", "retention.ms"))
		s.ask("an unknown topic", describeConfigs(ofTopic, s.name("missing")))
		s.ask("a bad name", describeConfigs(ofTopic, s.name("a b")))
		s.ask("an empty name", describeConfigs(ofTopic, ""))
		s.ask("a topic twice", with(describeConfigs(ofTopic, t.name, "retention.ms"), func(r *kmsg.DescribeConfigsRequest) { r.Resources = append(r.Resources, r.Resources...) }))
		s.ask("nothing", &kmsg.DescribeConfigsRequest{})
	}},
	{kmsg.DescribeConfigs, "other resources", 0, func(s *session) {
		s.ask("a broker", describeConfigs(ofBroker, "1", "message.max.bytes", "log.retention.ms", "log.retention.hours", "num.partitions", "auto.create.topics.enable",
			"log.cleanup.policy", "delete.topic.enable", "broker.rack", "node.id", "offsets.retention.minutes", "transaction.max.timeout.ms",
			"compression.type", "max.decompressed.message.bytes", "log.cleaner.io.max.bytes.per.second", "remote.log.reader.threads"))
		s.ask("the default broker", describeConfigs(ofBroker, "", "message.max.bytes"))
		s.ask("an unknown broker", describeConfigs(ofBroker, "7"))
		s.ask("a broker by name", describeConfigs(ofBroker, "one"))
		s.ask("a logger", describeConfigs(ofLogger, "1", "root"))
		s.ask("a group", describeConfigs(ofGroup, s.name("readers"), "consumer.session.timeout.ms"))
		s.ask("an unknown type", describeConfigs(99, "any"))
	}},
	{kmsg.ListConfigResources, "types", 0, func(s *session) {
		s.topic("orders", 1)
		s.ask("every type", &kmsg.ListConfigResourcesRequest{})
		for _, kind := range []kmsg.ConfigResourceType{ofTopic, ofBroker, ofGroup, kmsg.ConfigResourceTypeClientMetrics, 99} {
			s.ask(fmt.Sprint("type ", int(kind)), &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kind)}})
		}
	}},
	{kmsg.AlterConfigs, "replacing", 0, func(s *session) {
		t := s.topic("orders", 1, "retention.ms=60000")
		s.ask("a topic's configs", alterConfigs(ofTopic, t.name, "segment.ms=70000"))
		s.ask("only validating", with(alterConfigs(ofTopic, t.name, "segment.ms=1"), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }))
		for _, bad := range badSettings[:4] {
			s.ask(bad, alterConfigs(ofTopic, t.name, bad))
		}
		s.ask("a config twice", alterConfigs(ofTopic, t.name, "segment.ms=1", "segment.ms=2"))
		s.ask("what came of it", describeConfigs(ofTopic, t.name, "retention.ms", "segment.ms"))
		s.ask("an unknown topic", alterConfigs(ofTopic, s.name("missing"), "segment.ms=1"))
		s.ask("an empty name", alterConfigs(ofTopic, "", "segment.ms=1"))
		s.ask("a bad name", alterConfigs(ofTopic, s.name("a b"), "segment.ms=1"))
		s.ask("an unknown broker", alterConfigs(ofBroker, "7", "log.cleaner.threads=2"))
		s.ask("an unknown type", alterConfigs(99, "any", "segment.ms=1"))
		s.ask("nothing", &kmsg.AlterConfigsRequest{})
	}},
	{kmsg.IncrementalAlterConfigs, "operations", 0, func(s *session) {
		t := s.topic("orders", 1, "retention.ms=60000")
		try := func(step string, op kmsg.IncrementalAlterConfigOp, settings ...string) {
			s.ask(step, changeConfigs(ofTopic, t.name, op, settings...))
			s.ask("after "+step, describeConfigs(ofTopic, t.name, "retention.ms", "segment.ms", "cleanup.policy"))
		}
		try("setting", opSet, "segment.ms=70000")
		try("deleting", opDelete, "retention.ms")
		try("deleting what is not set", opDelete, "retention.ms")
		try("deleting an unknown config", opDelete, "no.such")
		try("appending", opAppend, "cleanup.policy=compact")
		try("appending again", opAppend, "cleanup.policy=compact")
		try("subtracting", opSubtract, "cleanup.policy=delete")
		try("appending to a number", opAppend, "segment.ms=1")
		try("a config twice", opSet, "segment.ms=1", "segment.ms=2")
		try("a good and a bad config", opSet, "segment.ms=1", "retention.ms=long")
		try("lags that cross", opSet, "min.compaction.lag.ms=2000", "max.compaction.lag.ms=1000")
		try("an unknown operation", 9, "segment.ms=1")
		s.ask("an unknown topic", changeConfigs(ofTopic, s.name("missing"), opSet, "segment.ms=1"))
		s.ask("an empty name", changeConfigs(ofTopic, "", opSet, "segment.ms=1"))
		s.ask("an unknown type", changeConfigs(99, "any", opSet, "segment.ms=1"))
		s.ask("nothing", &kmsg.IncrementalAlterConfigsRequest{})
	}},
	{kmsg.IncrementalAlterConfigs, "values", 1, func(s *session) {
		t := s.topic("orders", 1)
		for _, bad := range badSettings {
			s.ask(bad, changeConfigs(ofTopic, t.name, opSet, bad))
		}
		for _, odd := range oddSettings {
			name, _ := setting(odd)
			s.ask(odd, changeConfigs(ofTopic, t.name, opSet, odd))
			s.ask(odd+", described", describeConfigs(ofTopic, t.name, name))
		}
	}},
	{kmsg.IncrementalAlterConfigs, "brokers", 0, func(s *session) {
		validate := func(step string, kind kmsg.ConfigResourceType, name, setting string) { // A change would show in other plays.
			s.ask(step, with(changeConfigs(kind, name, opSet, setting), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
		}
		validate("a default for topics", ofBroker, "", "log.retention.ms=60000")
		validate("a default for topics on one broker", ofBroker, "1", "log.retention.ms=60000")
		validate("a throttle", ofBroker, "1", "leader.replication.throttled.rate=1000")
		validate("the cleaner's pace", ofBroker, "1", "log.cleaner.io.max.bytes.per.second=1e7")
		validate("unclean election", ofBroker, "", "unclean.leader.election.enable=true")
		validate("a bad value", ofBroker, "", "log.retention.ms=long")
		validate("a config that is read-only", ofBroker, "1", "node.id=2")
		validate("an unknown config", ofBroker, "", "no.such=1")
		validate("an unknown broker", ofBroker, "7", "leader.replication.throttled.rate=1000")
		validate("a broker by name", ofBroker, "one", "leader.replication.throttled.rate=1000")
		validate("a group", ofGroup, s.name("readers"), "consumer.session.timeout.ms=50000")
	}},
}

func describeConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: configs}}}
}

func alterConfigs(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, text := range settings {
		name, value := setting(text)
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func changeConfigs(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, settings ...string) *kmsg.IncrementalAlterConfigsRequest {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, text := range settings {
		name, value := setting(text)
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
}
