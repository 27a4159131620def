package kafka_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func TestAPIVersionsAtEveryVersionAndBeyond(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	w.send(&kmsg.ApiVersionsRequest{Version: 99})
	tooNew := receive[*kmsg.ApiVersionsResponse](w, &kmsg.ApiVersionsRequest{Version: 0})
	wantCode(t, "version 99", tooNew.ErrorCode, kerr.UnsupportedVersion)
	wantEqual(t, "the key offered", tooNew.ApiKeys[0].ApiKey, kmsg.ApiVersions.Int16())
	w.eachVersion(kmsg.ApiVersions, func(version int16) {
		var got []string
		apis := ask[*kmsg.ApiVersionsResponse](w, &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}).ApiKeys
		slices.SortFunc(apis, func(a, b kmsg.ApiVersionsResponseApiKey) int { return int(a.ApiKey - b.ApiKey) })
		for _, api := range apis {
			got = append(got, fmt.Sprintf("%d:%d-%d", api.ApiKey, api.MinVersion, api.MaxVersion))
		}
		wantEqual(t, "APIs", strings.Join(got, " "), documentedAPIs(t))
	})
}

func documentedAPIs(t *testing.T) string {
	manual, err := os.ReadFile("../../docs/kafka.md")
	wantEqual(t, "reading the manual", err, nil)
	var apis []string
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+) \| \w+ \| (\d+)(?:–(\d+))? \|`).FindAllStringSubmatch(string(manual), -1) {
		apis = append(apis, fmt.Sprintf("%s:%s-%s", row[1], row[2], cmp.Or(row[3], row[2])))
	}
	return strings.Join(apis, " ")
}

func TestMetadataAtEveryVersion(t *testing.T) {
	c := startCluster(t, 1)
	w := c.dial(1)
	topic := w.createTopic(2)
	w.eachVersion(kmsg.Metadata, func(version int16) {
		for _, names := range [][]string{nil, {topic.Name, topic.Name}} {
			response := ask[*kmsg.MetadataResponse](w, metadataRequest(version, names...))
			wantEqual(t, "address", net.JoinHostPort(response.Brokers[0].Host, fmt.Sprint(response.Brokers[0].Port)), c.Addrs()[0])
			wantEqual(t, "controller", version < 1 || response.ControllerID == 1, true)
			wantEqual(t, "topics", len(response.Topics), 1)
			wantEqual(t, "name", *response.Topics[0].Topic, topic.Name)
			wantEqual(t, "id", version < 10 || response.Topics[0].TopicID == topic.ID, true)
			p := response.Topics[0].Partitions[1]
			wantEqual(t, "partition", fmt.Sprint(p.ErrorCode, p.Partition, p.Leader, p.Replicas, p.ISR, p.OfflineReplicas), "0 1 1 [1] [1] []")
		}
		none := ask[*kmsg.MetadataResponse](w, &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}})
		wantEqual(t, "an empty list means none", len(none.Topics) == 0, version > 0)
		wantCode(t, "a bad name", ask[*kmsg.MetadataResponse](w, metadataRequest(version, "a/b")).Topics[0].ErrorCode, kerr.InvalidTopicException)
		if version >= 12 {
			byID := func(id [16]byte) kmsg.MetadataResponseTopic {
				return ask[*kmsg.MetadataResponse](w, &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}).Topics[0]
			}
			wantEqual(t, "by id", *byID(topic.ID).Topic, topic.Name)
			wantCode(t, "an unknown id", byID([16]byte{1}).ErrorCode, kerr.UnknownTopicID)
		}
	})
}

func TestMetadataCreatesATopicOnlyIfAllowed(t *testing.T) {
	w := startCluster(t, 3).dial(2)
	wantCode(t, "not allowed", w.describe(service.TopicRef{Name: "unwanted"}).ErrorCode, kerr.UnknownTopicOrPartition)
	allowed := metadataRequest(13, "allowed")
	allowed.AllowAutoTopicCreation = true
	for _, request := range []*kmsg.MetadataRequest{allowed, metadataRequest(3, "implied")} {
		eventually(t, "a topic with three replicas and a leader", func() bool {
			partitions := ask[*kmsg.MetadataResponse](w, request).Topics[0].Partitions
			return len(partitions) > 0 && partitions[0].Leader > 0 && len(partitions[0].Replicas) == 3
		})
	}
	wantEqual(t, "topics", len(ask[*kmsg.MetadataResponse](w, metadataRequest(13)).Topics), 2)
}

func TestDescribeClusterAtEveryVersion(t *testing.T) {
	w := startCluster(t, 3).dial(3)
	id := *ask[*kmsg.MetadataResponse](w, metadataRequest(13)).ClusterID
	w.eachVersion(kmsg.DescribeCluster, func(version int16) {
		response := ask[*kmsg.DescribeClusterResponse](w, &kmsg.DescribeClusterRequest{Version: version, EndpointType: 1, IncludeClusterAuthorizedOperations: true})
		wantEqual(t, "id", response.ClusterID == id && id != "", true)
		wantEqual(t, "operations", response.ClusterAuthorizedOperations, 8096)
		wantEqual(t, "brokers", len(response.Brokers), 3)
		wantEqual(t, "has a controller", response.ControllerID > 0, true)
	})
	controllers := ask[*kmsg.DescribeClusterResponse](w, &kmsg.DescribeClusterRequest{Version: 1, EndpointType: 2})
	wantCode(t, "controller endpoints", controllers.ErrorCode, kerr.MismatchedEndpointType)
}

func TestCreateTopicsAtEveryVersion(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	w.eachVersion(kmsg.CreateTopics, func(version int16) {
		topic := service.TopicRef{Name: fmt.Sprint("v", version)}
		request := createRequest(version, topic.Name, 2, -1)
		request.ValidateOnly = true
		wantCode(t, "validate", w.create(request).ErrorCode, nil)
		wantCode(t, "after validating", w.describe(topic).ErrorCode, kerr.UnknownTopicOrPartition)

		request.ValidateOnly = false
		created := w.create(request)
		wantCode(t, "create", created.ErrorCode, nil)
		wantEqual(t, "shape", version < 5 || created.NumPartitions == 2 && created.ReplicationFactor == 1, true)
		wantEqual(t, "id", version < 7 || created.TopicID == w.describe(topic).TopicID, true)
		wantCode(t, "again", w.create(request).ErrorCode, kerr.TopicAlreadyExists)
		w.wantWritten(topic, plainBatch("a"), 0)
	})
}

func TestBadTopicsAreRefusedOneByOne(t *testing.T) {
	type (
		topic       = kmsg.CreateTopicsRequestTopic
		assignments = []kmsg.CreateTopicsRequestTopicReplicaAssignment
		configs     = []kmsg.CreateTopicsRequestTopicConfig
	)
	request, want := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 10_000}, make(map[string]*kerr.Error)
	add := func(name string, err *kerr.Error, change func(*topic)) {
		added := topic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
		change(&added)
		request.Topics, want[name] = append(request.Topics, added), err
	}
	for _, name := range []string{"", ".", "..", "a b", "../a", "é", strings.Repeat("x", 250)} {
		add(name, kerr.InvalidTopicException, func(*topic) {})
	}
	for range 2 {
		add("twice", kerr.InvalidRequest, func(*topic) {})
	}
	add("no-partitions", kerr.InvalidPartitions, func(t *topic) { t.NumPartitions = 0 })
	add("no-replicas", kerr.InvalidReplicationFactor, func(t *topic) { t.ReplicationFactor = 0 })
	add("many-replicas", kerr.InvalidReplicationFactor, func(t *topic) { t.ReplicationFactor = 2 })
	add("gap", kerr.InvalidReplicaAssignment, func(t *topic) { t.ReplicaAssignment = assignments{{Partition: 1, Replicas: []int32{1}}} })
	add("stranger", kerr.InvalidReplicaAssignment, func(t *topic) { t.ReplicaAssignment = assignments{{Replicas: []int32{9}}} })
	add("null-config", kerr.InvalidConfig, func(t *topic) { t.Configs = configs{{Name: "max.message.bytes"}} })
	add("unknown-config", kerr.InvalidConfig, func(t *topic) { t.Configs = configs{{Name: "nonsense", Value: new("1")}} })
	add("assigned", nil, func(t *topic) { t.ReplicaAssignment = assignments{{Replicas: []int32{1}}} })
	add(strings.Repeat("x", 249), nil, func(*topic) {})

	w := startCluster(t, 1).dial(1)
	answers := ask[*kmsg.CreateTopicsResponse](w, request).Topics
	wantEqual(t, "answers", len(answers), len(want))
	for _, answer := range answers {
		wantCode(t, fmt.Sprintf("topic %q", answer.Topic), answer.ErrorCode, want[answer.Topic])
	}
	wantEqual(t, "topics created", len(ask[*kmsg.MetadataResponse](w, metadataRequest(13)).Topics), 2)
}

func TestDeleteTopicsAtEveryVersion(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	remove := func(version int16, topics ...service.TopicRef) kmsg.DeleteTopicsResponseTopic {
		request := &kmsg.DeleteTopicsRequest{Version: version, TimeoutMillis: 10_000}
		for _, topic := range topics {
			asked := kmsg.DeleteTopicsRequestTopic{TopicID: topic.ID}
			if topic.Name != "" {
				asked.Topic = &topic.Name
			}
			request.TopicNames, request.Topics = append(request.TopicNames, topic.Name), append(request.Topics, asked)
		}
		return ask[*kmsg.DeleteTopicsResponse](w, request).Topics[0]
	}
	var ids [][16]byte
	w.eachVersion(kmsg.DeleteTopics, func(version int16) {
		topic := w.createTopic(1)
		wantEqual(t, "a new id", slices.Contains(ids, topic.ID), false)
		ids = append(ids, topic.ID)
		w.wantWritten(topic, plainBatch("a"), 0)
		name := service.TopicRef{Name: topic.Name}
		wantCode(t, "twice at once", remove(version, name, name).ErrorCode, kerr.InvalidRequest)
		wantCode(t, "delete", remove(version, name).ErrorCode, nil)
		wantCode(t, "again", remove(version, name).ErrorCode, kerr.UnknownTopicOrPartition)
		wantCode(t, "a write", w.produce(produceRequest(9, topic, plainBatch("a"))).ErrorCode, kerr.UnknownTopicOrPartition)
	})
	topic := w.createTopic(1)
	wantCode(t, "a write to the old id", w.produce(produceRequest(13, service.TopicRef{ID: ids[0]}, plainBatch("a"))).ErrorCode, kerr.UnknownTopicID)
	wantCode(t, "both name and id", remove(6, topic).ErrorCode, kerr.InvalidRequest)
	wantCode(t, "the old id", remove(6, service.TopicRef{ID: ids[0]}).ErrorCode, kerr.UnknownTopicID)
	deleted := remove(6, service.TopicRef{ID: topic.ID})
	wantCode(t, "by id", deleted.ErrorCode, nil)
	wantEqual(t, "its name", *deleted.Topic, topic.Name)
}
