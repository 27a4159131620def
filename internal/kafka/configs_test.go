package kafka_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

var wholeCluster = service.Resource{Type: kmsg.ConfigResourceTypeBroker}

func topicResource(name string) service.Resource {
	return service.Resource{Type: kmsg.ConfigResourceTypeTopic, Name: name}
}

func brokerResource(name string) service.Resource {
	return service.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: name}
}

// alterRequest sets each NAME=VALUE, and deletes each bare NAME.
func alterRequest(version int16, resource service.Resource, changes ...string) *kmsg.IncrementalAlterConfigsRequest {
	asked := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: resource.Type, ResourceName: resource.Name}
	for _, change := range changes {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: change, Op: kmsg.IncrementalAlterConfigOpDelete}
		if name, value, set := strings.Cut(change, "="); set {
			config = kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value}
		}
		asked.Configs = append(asked.Configs, config)
	}
	return &kmsg.IncrementalAlterConfigsRequest{Version: version, Resources: []kmsg.IncrementalAlterConfigsRequestResource{asked}}
}

func (w *wire) alterCode(request *kmsg.IncrementalAlterConfigsRequest) int16 {
	w.t.Helper()
	return ask[*kmsg.IncrementalAlterConfigsResponse](w, request).Resources[0].ErrorCode
}

func (w *wire) configure(resource service.Resource, changes ...string) {
	w.t.Helper()
	wantCode(w.t, fmt.Sprint(changes), w.alterCode(alterRequest(1, resource, changes...)), nil)
}

func (w *wire) configs(version int16, resource service.Resource, names ...string) kmsg.DescribeConfigsResponseResource {
	w.t.Helper()
	return ask[*kmsg.DescribeConfigsResponse](w, &kmsg.DescribeConfigsRequest{
		Version: version, IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: resource.Type, ResourceName: resource.Name, ConfigNames: names}},
	}).Resources[0]
}

// config renders a config as its value and source, and then those of its synonyms.
func (w *wire) config(version int16, resource service.Resource, name string) string {
	w.t.Helper()
	described := w.configs(version, resource, name)
	wantCode(w.t, "DescribeConfigs", described.ErrorCode, nil)
	wantEqual(w.t, "configs called "+name, len(described.Configs), 1)
	config, text := described.Configs[0], "null"
	if config.Value != nil {
		text = *config.Value
	}
	text += fmt.Sprintf("@%d", config.Source)
	for _, synonym := range config.ConfigSynonyms {
		text += fmt.Sprintf(" %s=%s@%d", synonym.Name, *synonym.Value, synonym.Source)
	}
	return text
}

func TestDescribeConfigsAtEveryVersion(t *testing.T) {
	w, ref := startTopic(t, 1)
	topic := topicResource(ref.Name)
	w.configure(wholeCluster, "log.retention.ms=5000", "message.max.bytes=2000")
	w.configure(topic, "retention.ms= +050")
	w.configure(brokerResource("1"), "leader.replication.throttled.rate=10")
	w.eachVersion(kmsg.DescribeConfigs, func(version int16) {
		// The sources are 1 for the topic, 2 the broker, 3 the cluster, 4 a flag and 5 the default.
		for _, c := range []struct {
			resource   service.Resource
			name, want string
		}{
			{topic, "retention.ms", "50@1 retention.ms=50@1 log.retention.ms=5000@3 log.retention.hours=168@5"},
			{topic, "max.message.bytes", "2000@3 message.max.bytes=2000@3 message.max.bytes=1048588@5"},
			{topic, "cleanup.policy", "delete@5 log.cleanup.policy=delete@5"},
			{topic, "segment.ms", "604800000@5"},
			{wholeCluster, "log.retention.ms", "5000@3 log.retention.ms=5000@3 log.retention.hours=168@5"},
			{brokerResource("1"), "log.roll.ms", "null@5"},
			{brokerResource("1"), "log.roll.hours", "168@5 log.roll.hours=168@5"},
			{brokerResource("1"), "default.replication.factor", "1@5 default.replication.factor=1@5"},
			{brokerResource("1"), "leader.replication.throttled.rate", "10@2 leader.replication.throttled.rate=10@2"},
			{brokerResource("1"), "node.id", "1@4 node.id=1@4"},
		} {
			wantEqual(t, c.name, w.config(version, c.resource, c.name), c.want)
		}
		wantEqual(t, "a topic's configs", len(w.configs(version, topic).Configs), 37)
		wantEqual(t, "the cluster's configs", len(w.configs(version, wholeCluster).Configs), 2)
		wantEqual(t, "node.id is read-only", w.configs(version, brokerResource("1"), "node.id").Configs[0].ReadOnly, true)
		if config := w.configs(version, topic, "cleanup.policy").Configs[0]; version >= 3 {
			wantEqual(t, "type", config.ConfigType, kmsg.ConfigTypeList)
			wantEqual(t, "documented", strings.Contains(*config.Documentation, "last record of each key"), true)
		}
		for resource, want := range map[service.Resource]*kerr.Error{
			topicResource("missing"): kerr.UnknownTopicOrPartition, topicResource("a/b"): kerr.InvalidTopicException,
			brokerResource("0"): kerr.InvalidRequest, brokerResource("2"): kerr.InvalidRequest, brokerResource("one"): kerr.InvalidRequest,
			{Type: kmsg.ConfigResourceTypeBrokerLogger, Name: "1"}: kerr.InvalidRequest,
		} {
			wantCode(t, resource.Name, w.configs(version, resource).ErrorCode, want)
		}
	})
}

func TestIncrementalAlterConfigsAtEveryVersion(t *testing.T) {
	w, ref := startTopic(t, 1)
	topic := topicResource(ref.Name)
	w.eachVersion(kmsg.IncrementalAlterConfigs, func(version int16) {
		wantCode(t, "set", w.alterCode(alterRequest(version, topic, "segment.ms=7", "retention.bytes=9")), nil)
		trial, repeated := alterRequest(version, topic, "segment.ms=8"), alterRequest(version, topic, "segment.ms=8")
		null, unknownOp := alterRequest(version, topic, "segment.ms"), alterRequest(version, topic, "segment.ms=8")
		trial.ValidateOnly, repeated.Resources = true, append(repeated.Resources, repeated.Resources...)
		null.Resources[0].Configs[0].Op, unknownOp.Resources[0].Configs[0].Op = kmsg.IncrementalAlterConfigOpSet, 4
		for request, want := range map[*kmsg.IncrementalAlterConfigsRequest]*kerr.Error{
			trial: nil, repeated: kerr.InvalidRequest, null: kerr.InvalidRequest, unknownOp: kerr.InvalidRequest,
			alterRequest(version, topic, "segment.ms=8", "segment.ms=9"):    kerr.InvalidRequest,
			alterRequest(version, topic, "segment.ms=8", "retention.ms=x"):  kerr.InvalidConfig,
			alterRequest(version, topicResource("missing"), "segment.ms=8"): kerr.UnknownTopicOrPartition,
		} {
			wantCode(t, fmt.Sprint(request), w.alterCode(request), want)
		}
		wantEqual(t, "after refusals", w.config(4, topic, "segment.ms"), "7@1 segment.ms=7@1")
		wantCode(t, "delete", w.alterCode(alterRequest(version, topic, "segment.ms")), nil)
		wantEqual(t, "the deleted one", w.config(4, topic, "segment.ms"), "604800000@5")
		wantEqual(t, "the other", w.config(4, topic, "retention.bytes")[:3], "9@1")
	})
}

func TestAlterConfigsReplacesAllAtEveryVersion(t *testing.T) {
	w, ref := startTopic(t, 1)
	topic := topicResource(ref.Name)
	w.eachVersion(kmsg.AlterConfigs, func(version int16) {
		replace := func(configs ...kmsg.AlterConfigsRequestResourceConfig) int16 {
			return ask[*kmsg.AlterConfigsResponse](w, &kmsg.AlterConfigsRequest{Version: version, Resources: []kmsg.AlterConfigsRequestResource{
				{ResourceType: topic.Type, ResourceName: topic.Name, Configs: configs},
			}}).Resources[0].ErrorCode
		}
		// Clients without the incremental API send back all that was described.
		var all []kmsg.AlterConfigsRequestResourceConfig
		for _, config := range w.configs(4, topic).Configs {
			all = append(all, kmsg.AlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
		}
		wantCode(t, "all", replace(all...), nil)
		wantCode(t, "null", replace(kmsg.AlterConfigsRequestResourceConfig{Name: "retention.ms"}), kerr.InvalidRequest)
		wantEqual(t, "before", w.config(4, topic, "segment.ms")[:11], "604800000@1")
		wantCode(t, "one", replace(kmsg.AlterConfigsRequestResourceConfig{Name: "retention.bytes", Value: new("9")}), nil)
		wantEqual(t, "the one", w.config(4, topic, "retention.bytes")[:3], "9@1")
		wantEqual(t, "another", w.config(4, topic, "segment.ms"), "604800000@5")
	})
}

func TestConcurrentChangesThroughEveryNodeAreAllKept(t *testing.T) {
	c := startCluster(t, 3)
	topic := topicResource(c.dial(1).createTopic(1).Name)
	const name, writers = "leader.replication.throttled.replicas", 12
	var wires []*wire
	request := alterRequest(1, topic, name+"=")
	for i := range int32(writers) {
		request.Resources[0].Configs[0].Op, request.Resources[0].Configs[0].Value = kmsg.IncrementalAlterConfigOpAppend, new("0:"+strconv.Itoa(int(i)))
		wires = append(wires, c.dial(i%3+1))
		wires[i].send(request)
	}
	for _, w := range wires {
		wantCode(t, "append", receive[*kmsg.IncrementalAlterConfigsResponse](w, request).Resources[0].ErrorCode, nil)
	}
	for _, w := range wires[:3] {
		wantEqual(t, "items", strings.Count(*w.configs(4, topic, name).Configs[0].Value, ":"), writers)
	}
}

func TestClusterDefaultsShapeTopicsAndOutliveARestart(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(1)
	w.configure(wholeCluster, "auto.create.topics.enable=false", "num.partitions=4", "default.replication.factor=2", "message.max.bytes=200")
	c.restart(2)
	w = c.dial(2)
	auto := metadataRequest(12, "auto")
	auto.AllowAutoTopicCreation = true
	wantCode(t, "with auto-creation off", ask[*kmsg.MetadataResponse](w, auto).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)

	created := w.create(createRequest(7, "events", -1, -1))
	wantEqual(t, "shape", fmt.Sprint(created.NumPartitions, created.ReplicationFactor), "4 2")
	for _, config := range created.Configs {
		wantEqual(t, config.Name+" is the cluster's", config.Source == int8(kmsg.ConfigSourceDynamicDefaultBrokerConfig), config.Name == "max.message.bytes")
	}
	wantEqual(t, "configs", len(created.Configs), 37)
	topic, large := service.TopicRef{Name: "events"}, strings.Repeat("x", 200)
	leader, _ := c.awaitLeader(topic, 1, 2, 3)
	wantCode(t, "a large batch", leader.produce(produceRequest(9, topic, plainBatch(large))).ErrorCode, kerr.MessageTooLarge)

	leader.configure(wholeCluster, "auto.create.topics.enable", "message.max.bytes")
	leader.wantWritten(topic, plainBatch(large), 0)
	wantEqual(t, "auto-created partitions", len(ask[*kmsg.MetadataResponse](w, auto).Topics[0].Partitions), 4)
}
