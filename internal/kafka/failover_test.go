package kafka_test

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func TestAFollowerPointsToTheLeader(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	_, partition := c.awaitLeader(topic, 1, 2, 3)
	follower := c.dial(others(partition.Leader)[0])
	eventually(t, "the follower to know", func() bool {
		partitions := follower.describe(topic).Partitions
		return len(partitions) > 0 && partitions[0].Leader == partition.Leader
	})
	want := fmt.Sprint(kerr.NotLeaderForPartition.Code, partition.Leader, partition.LeaderEpoch, c.Addrs()[partition.Leader-1])

	produced := ask[*kmsg.ProduceResponse](follower, produceRequest(10, topic, plainBatch("a")))
	write, broker := produced.Topics[0].Partitions[0], produced.Brokers[0]
	wantEqual(t, "Produce", fmt.Sprint(write.ErrorCode, write.CurrentLeader.LeaderID, write.CurrentLeader.LeaderEpoch, net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port))), want)

	fetched := ask[*kmsg.FetchResponse](follower, fetchRequest(16, topic, 0, 0))
	read, source := fetched.Topics[0].Partitions[0], fetched.Brokers[0]
	wantEqual(t, "Fetch", fmt.Sprint(read.ErrorCode, read.CurrentLeader.LeaderID, read.CurrentLeader.LeaderEpoch, net.JoinHostPort(source.Host, fmt.Sprint(source.Port))), want)

	wantCode(t, "ListOffsets", follower.listOffset(7, topic, service.Latest).ErrorCode, kerr.NotLeaderForPartition)
	wantCode(t, "OffsetForLeaderEpoch", follower.epochEnd(4, topic, -1, 0).ErrorCode, kerr.NotLeaderForPartition)
}

func TestRetriesKeepTheirOffsetsThroughFailoverAndRestart(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	leader, first := c.awaitLeader(topic, 1, 2, 3)
	id := leader.newProducerID()
	write := func(from, to int32) {
		t.Helper()
		for sequence := from; sequence <= to; sequence++ {
			leader.wantWritten(topic, sequencedBatch(id, 0, sequence, fmt.Sprint(sequence)), int64(sequence))
		}
	}
	write(0, 5)

	c.stop(first.Leader)
	leader, _ = c.awaitLeader(topic, others(first.Leader)...)
	write(1, 7)

	for _, node := range others(first.Leader) {
		c.stop(node)
	}
	for node := range int32(3) {
		c.restart(node + 1)
	}
	leader, _ = c.awaitLeader(topic, 1, 2, 3)
	write(3, 8)
	wantEqual(t, "stored", fetchedValues(t, leader.fetch(fetchRequest(12, topic, 0, 0))), "012345678")
	wantEqual(t, "an id given twice", leader.newProducerID() == id, false)
}

func TestEpochsFollowLeaders(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	leader, before := c.awaitLeader(topic, 1, 2, 3)
	leader.wantWritten(topic, plainBatch("a", "b"), 0)
	c.stop(before.Leader)
	leader, after := c.awaitLeader(topic, others(before.Leader)...)
	leader.wantWritten(topic, plainBatch("c"), 2)
	old, current := before.LeaderEpoch, after.LeaderEpoch
	wantEqual(t, "the epoch rose", current > old, true)

	leader.eachVersion(kmsg.OffsetForLeaderEpoch, func(version int16) {
		for epoch, want := range map[int32][2]int64{old: {int64(old), 2}, current: {int64(current), 3}, current + 1: {-1, -1}} {
			end := leader.epochEnd(version, topic, current, epoch)
			wantCode(t, "OffsetForLeaderEpoch", end.ErrorCode, nil)
			wantEqual(t, fmt.Sprint("the end of epoch ", epoch), [2]int64{int64(end.LeaderEpoch), end.EndOffset}, want)
		}
	})
	wantEqual(t, "the first record's epoch", leader.listOffset(7, topic, 0).LeaderEpoch, old)

	for epoch, want := range map[int32]*kerr.Error{old: kerr.FencedLeaderEpoch, current: nil, current + 1: kerr.UnknownLeaderEpoch} {
		fetch, list := fetchRequest(16, topic, 0, 0), listOffsetsRequest(7, topic, service.Latest)
		fetch.Topics[0].Partitions[0].CurrentLeaderEpoch, list.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch, epoch
		read := leader.fetch(fetch)
		wantCode(t, "Fetch", read.ErrorCode, want)
		wantEqual(t, "hinted", read.CurrentLeader.LeaderEpoch == current, epoch == old)
		wantCode(t, "ListOffsets", ask[*kmsg.ListOffsetsResponse](leader, list).Topics[0].Partitions[0].ErrorCode, want)
		wantCode(t, "OffsetForLeaderEpoch", leader.epochEnd(4, topic, epoch, old).ErrorCode, want)
	}
}

func TestEveryNodeReportsWhichReplicasAreInSync(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	leader, partition := c.awaitLeader(topic, 1, 2, 3)
	lost, kept := others(partition.Leader)[0], others(partition.Leader)[1]
	wantInSync := func(nodes ...int32) {
		t.Helper()
		slices.Sort(nodes)
		for _, node := range nodes {
			w := c.dial(node)
			eventually(t, fmt.Sprintf("node %d to report %v in sync", node, nodes), func() bool {
				partitions := w.describe(topic).Partitions
				return len(partitions) > 0 && slices.Equal(slices.Sorted(slices.Values(partitions[0].ISR)), nodes) &&
					slices.Contains(partitions[0].OfflineReplicas, lost) == (len(nodes) == 2)
			})
		}
	}
	wantInSync(1, 2, 3)
	c.stop(lost)
	leader.wantWritten(topic, plainBatch("a"), 0)
	wantInSync(partition.Leader, kept)
	c.restart(lost)
	wantInSync(1, 2, 3)
}

func TestALeaderThatIsCutOffAcknowledgesNothing(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	old, partition := c.awaitLeader(topic, 1, 2, 3)
	old.wantWritten(topic, plainBatch("a"), 0)
	c.Isolate(int(partition.Leader))
	if code := old.produce(withAcks(1, produceRequest(9, topic, plainBatch("x")))).ErrorCode; !kerr.IsRetriable(kerr.ErrorForCode(code)) {
		t.Fatalf("a write without a majority got code %d", code)
	}
	leader, _ := c.awaitLeader(topic, others(partition.Leader)...)
	leader.wantWritten(topic, plainBatch("b", "c"), 1)
	// OFFSET_OUT_OF_RANGE would make a consumer that is at the true end start over.
	wantCode(t, "a fetch beyond the old leader's end", old.fetch(fetchRequest(12, topic, 0, 3)).ErrorCode, kerr.NotLeaderForPartition)

	c.Heal(int(partition.Leader))
	leader, _ = c.awaitLeader(topic, 1, 2, 3)
	wantEqual(t, "stored", fetchedValues(t, leader.fetch(fetchRequest(12, topic, 0, 0))), "abc")
}

func TestMinInSyncHoldsForAWriteThatWaitedOutAnElection(t *testing.T) {
	c := startCluster(t, 3)
	request := createRequest(7, "strict", 1, 3)
	request.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("3")}}
	topic := service.TopicRef{Name: "strict", ID: c.dial(1).create(request).TopicID}
	leader, partition := c.awaitLeader(topic, 1, 2, 3)
	eventually(t, "a write with all three in sync", func() bool { return leader.produce(produceRequest(9, topic, plainBatch("a"))).ErrorCode == 0 })

	for _, node := range others(partition.Leader) {
		c.stop(node)
	}
	c.restart(partition.Leader)
	w, held := c.dial(partition.Leader), produceRequest(9, topic, plainBatch("b"))
	w.wantServed()
	w.send(held)
	c.restart(others(partition.Leader)[0])
	if receive[*kmsg.ProduceResponse](w, held).Topics[0].Partitions[0].ErrorCode == 0 {
		t.Error("a write was acknowledged with two replicas in sync")
	}
	leader, _ = c.awaitLeader(topic, partition.Leader, others(partition.Leader)[0])
	wantCode(t, "a later write", leader.produce(held).ErrorCode, kerr.NotEnoughReplicas)
}

func TestANodeThatIsCutOffStillNamesTheOtherBrokers(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(1)
	topic := w.createTopic(1)
	c.Isolate(1)
	eventually(t, "node 1 to miss both peers", func() bool { return len(w.describe(topic).Partitions[0].OfflineReplicas) >= 2 })
	wantEqual(t, "brokers", len(ask[*kmsg.MetadataResponse](w, metadataRequest(12, topic.Name)).Brokers), 3)
}
