package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// replicaCases need three nodes. A topic costs more here, so one serves for many APIs and versions.
var replicaCases = []script{
	{manyAPIs, "a leader that has moved", 0, func(s *session) {
		t := s.replicatedTopic("orders", 1, 2)
		s.must(produce(t, 0, records(3)))
		old := t.epoch
		s.number("leader epoch", int64(old))
		s.must(reassign(t.name, 0, []int32{2, 1}))
		s.quietly(electLeaders(0, t.name, 0))
		t = s.awaitReplicas(t, 2, 1)
		s.on(2).must(produce(t, 0, records(2)))
		for place, node := range sorted(map[string]int32{"at a follower": 1, "at a node with no replica": 3}) {
			for _, request := range []kmsg.Request{
				produce(t, 0, records(1)), listOffsets(t, 0, latest), epochEnd(t, 0, -1, old), deleteRecords(t, 0, 0), fetch(t, 0, 5),
			} {
				s.on(node).askAtEachVersion(place, request)
			}
		}
		s.on(3).askAtEachVersion("at a node with no replica", describeProducers(t, 0))
		for _, request := range []kmsg.Request{fetchInEpoch(t, old), listOffsetsInEpoch(t, old), epochEnd(t, 0, old, old)} {
			s.on(2).askAtEachVersion("in the old epoch", request)
		}
		s.on(2).askAtEachVersion("where the old epoch ended", epochEnd(t, 0, t.epoch, old))
		s.on(2).askAtEachVersion("the first offset's epoch", listOffsets(t, 0, earliest))
		s.on(2).ask("as a replica that has diverged", with(fetch(t, 0, 4), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].LastFetchedEpoch = old }))
	}},
	{manyAPIs, "a node that is not the coordinator", 0, func(s *session) {
		t := s.replicatedTopic("orders", 1)
		m, p := member{group: s.group("readers"), id: s.name("member"), generation: 1}, producer{name: s.transactionalID("writer")}
		for _, request := range []kmsg.Request{
			m.join("range"), m.sync(), m.heartbeat(), m.leave(), m.beat(), m.commit(t, 0, 1), offsetFetch(m.group, t, 0), offsetDelete(m.group, t, 0),
			describeGroups(m.group), describeConsumerGroups(m.group), &kmsg.DeleteGroupsRequest{Groups: []string{m.group}},
		} {
			s.on(s.coordinator(groupKey, m.group)%3+1).askAtEachVersion("of the group", request)
		}
		for _, request := range []kmsg.Request{p.init(), p.addPartitions(t, 0), p.addOffsets(m.group), p.end(commit), describeTransactions(p.name)} {
			s.on(s.coordinator(transactionKey, p.name)%3+1).askAtEachVersion("of the transaction", request)
		}
	}},
	{kmsg.AlterPartitionAssignments, "moving", 0, func(s *session) {
		t := s.replicatedTopic("orders", 1, 2)
		if s.version >= 1 {
			s.ask("to more replicas, if that is forbidden", with(reassign(t.name, 0, []int32{1, 2, 3}), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.AllowReplicationFactorChange = false }))
		}
		s.ask("to another node", reassign(t.name, 0, []int32{1, 3}))
		s.awaitReplicas(t, 1, 3)
		s.ask("once it is there", kmsg.NewPtrListPartitionReassignmentsRequest())
	}},
	{kmsg.ElectLeaders, "electing", 0, func(s *session) {
		t := s.replicatedTopic("orders", 1, 2, 3)
		s.ask("the leader that it has", electLeaders(0, t.name, 0))
		s.ask("uneven replicas", createTopics(assigned(s.name("uneven"), []int32{1, 2}, []int32{3})))
		s.ask("partitions with fewer replicas", createPartitions(t.name, 2, []int32{1}))
	}},
}

func (s *session) askAtEachVersion(step string, request kmsg.Request) {
	api := s.broker.versions[kmsg.Key(request.Key())]
	for version := api.MinVersion; version <= api.MaxVersion; version++ {
		s.askAt(version, step, request)
	}
}

func (s *session) replicatedTopic(name string, replicas ...int32) topic {
	s.must(createTopics(assigned(s.name(name), replicas)))
	return s.awaitReplicas(s.learn(s.name(name)), replicas...)
}

// awaitReplicas waits until every node knows that a topic's replicas are in sync, and that the first of them leads.
func (s *session) awaitReplicas(t topic, replicas ...int32) topic {
	for node := range int32(len(s.broker.Brokers)) {
		s.await("the replicas", func() bool {
			described := s.on(node + 1).quietly(metadata(t.name)).(*kmsg.MetadataResponse).Topics[0].Partitions
			return len(described) > 0 && slices.Equal(described[0].Replicas, replicas) && len(described[0].ISR) == len(replicas) && described[0].Leader == replicas[0]
		})
	}
	if s.broker.isKafka() {
		s.awaitKafkasMetadata()
	}
	return s.learn(t.name)
}
