package kafka_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// reassign asks to move partition 0, and may change the number of replicas only before version 1.
func (w *wire) reassign(version int16, topic string, replicas []int32) int16 {
	return ask[*kmsg.AlterPartitionAssignmentsResponse](w, &kmsg.AlterPartitionAssignmentsRequest{
		Version: version,
		Topics:  []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (w *wire) moves(topics []kmsg.ListPartitionReassignmentsRequestTopic) (moves string) {
	response := ask[*kmsg.ListPartitionReassignmentsResponse](w, &kmsg.ListPartitionReassignmentsRequest{Topics: topics})
	wantCode(w.t, "listing", response.ErrorCode, nil)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			moves += fmt.Sprint(topic.Topic, p.Partition, p.Replicas, p.AddingReplicas, p.RemovingReplicas)
		}
	}
	return moves
}

func (w *wire) elect(version int16, kind int8, topic string) int16 {
	return ask[*kmsg.ElectLeadersResponse](w, &kmsg.ElectLeadersRequest{
		Version: version, ElectionType: kind, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func TestPartitionsAreReassignedAndLeadersElected(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(2)
	wantCode(t, "creating", ask[*kmsg.CreateTopicsResponse](w, createRequest(7, "t", 1, 1)).Topics[0].ErrorCode, nil)
	settle := func() { eventually(t, "the move to end", func() bool { return w.moves(nil) == "" }) }
	wantCode(t, "another count", w.reassign(1, "t", []int32{1, 2}), kerr.InvalidReplicationFactor)
	wantCode(t, "moving", w.reassign(0, "t", []int32{1, 2}), nil)
	settle()
	wantCode(t, "cancelling nothing", w.reassign(1, "t", nil), kerr.NoReassignmentInProgress)
	wantCode(t, "no replicas", w.reassign(0, "t", []int32{}), kerr.InvalidReplicaAssignment)
	wantCode(t, "an unknown broker", w.reassign(0, "t", []int32{9}), kerr.InvalidReplicaAssignment)
	wantCode(t, "an unknown topic", w.reassign(0, "u", []int32{1}), kerr.UnknownTopicOrPartition)

	w.eachVersion(kmsg.ElectLeaders, func(version int16) {
		first := int32(version%2 + 1)
		wantCode(t, "reordering", w.reassign(1, "t", []int32{first, 3 - first}), nil)
		if code := w.elect(version, 0, "t"); code != kerr.ElectionNotNeeded.Code { // it may have happened by itself
			wantCode(t, "electing", code, nil)
		}
		wantEqual(t, "leader", ask[*kmsg.MetadataResponse](w, metadataRequest(12, "t")).Topics[0].Partitions[0].Leader, first)
		wantCode(t, "electing again", w.elect(version, 0, "t"), kerr.ElectionNotNeeded)
		wantCode(t, "an unknown topic", w.elect(version, 0, "u"), kerr.UnknownTopicOrPartition)
	})
	wantCode(t, "an unclean election", w.elect(2, 1, "t"), kerr.ElectionNotNeeded)

	c.stop(3)
	wantCode(t, "moving to a node that is down", w.reassign(1, "t", []int32{1, 3}), nil)
	wantEqual(t, "moves", w.moves(nil), "t0 [1 3 2] [3] [2]")
	wantEqual(t, "another partition's moves", w.moves([]kmsg.ListPartitionReassignmentsRequestTopic{{Topic: "t", Partitions: []int32{1}}}), "")
	wantCode(t, "cancelling", w.reassign(1, "t", nil), nil)
	settle()
	wantEqual(t, "replicas", fmt.Sprint(ask[*kmsg.MetadataResponse](w, metadataRequest(12, "t")).Topics[0].Partitions[0].Replicas), "[1 2]")
}

func describeQuorumRequest(version int16, partition int32) *kmsg.DescribeQuorumRequest {
	return &kmsg.DescribeQuorumRequest{Version: version, Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: partition}}},
	}}
}

func TestDescribeQuorumAtEveryVersion(t *testing.T) {
	w := startCluster(t, 6).dial(6)
	w.eachVersion(kmsg.DescribeQuorum, func(version int16) {
		var response *kmsg.DescribeQuorumResponse
		eventually(t, "a learner", func() bool {
			response = ask[*kmsg.DescribeQuorumResponse](w, describeQuorumRequest(version, 0))
			return len(response.Topics[0].Partitions[0].Observers) == 1
		})
		p := response.Topics[0].Partitions[0]
		wantEqual(t, "voters", len(p.CurrentVoters), 5)
		wantEqual(t, "the leader has all that is committed", p.HighWatermark > 0 && p.CurrentVoters[p.LeaderID-1].LogEndOffset >= p.HighWatermark-1, true)
		wantEqual(t, "listeners", version < 2 || len(response.Nodes[5].Listeners) == 1, true)
		response = ask[*kmsg.DescribeQuorumResponse](w, describeQuorumRequest(version, 1))
		wantCode(t, "another partition", response.Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestAStoppingNodeResetsItsIdleConnections(t *testing.T) {
	c := startCluster(t, 1)
	w := c.dial(1)
	w.wantServed()
	c.stop(1)
	if _, err := w.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("reading gave %v, so a write would seem to succeed", err)
	}
}
