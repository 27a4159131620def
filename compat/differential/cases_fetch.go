package differential

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The times in ListOffsets that stand for a place.
const latest, earliest = -1, -2

const readCommitted = 1

var fetchCases = []script{
	{kmsg.Fetch, "reading", 0, func(s *session) {
		t := s.topic("orders", 3)
		for _, partition := range []int32{0, 0, 1} {
			s.must(produce(t, partition, records(3)))
		}
		s.ask("from the start", fetch(t, 0, 0))
		s.ask("within a batch", fetch(t, 0, 4))
		s.ask("at the end", fetch(t, 0, 6))
		s.ask("an empty partition", fetch(t, 2, 0))
		s.ask("one byte of a partition", with(fetch(t, 0, 0), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].PartitionMaxBytes = 1 }))
		s.ask("one byte of two partitions", with(alsoFetch(fetch(t, 0, 0), 1), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
		s.ask("no bytes", with(fetch(t, 0, 0), func(r *kmsg.FetchRequest) { r.MaxBytes = 0 }))
		s.ask("waiting for more than there is", with(fetch(t, 0, 0), func(r *kmsg.FetchRequest) { r.MinBytes, r.MaxWaitMillis = 10_000, 20 }))
		woken := s.begin("woken by a write", with(fetch(t, 0, 6), func(r *kmsg.FetchRequest) { r.MinBytes, r.MaxWaitMillis = 1, timeoutMillis }))
		s.must(produce(t, 0, records(1)))
		woken()
		s.must(produce(t, 2, records(3).compressed(kgo.ZstdCompression())))
		s.ask("zstd", fetch(t, 2, 0))
		s.ask("from a rack", with(fetch(t, 1, 0), func(r *kmsg.FetchRequest) { r.Rack = "west" }))
		s.ask("nothing", with(fetch(t, 0, 0), func(r *kmsg.FetchRequest) { r.Topics = nil }))
	}},
	{kmsg.Fetch, "invalid", 0, func(s *session) {
		t := s.topic("orders", 1)
		s.must(produce(t, 0, records(3)))
		s.ask("past the end", fetch(t, 0, 4))
		s.ask("a negative offset", fetch(t, 0, -1))
		s.ask("an unknown topic", fetch(s.missingTopic(), 0, 0))
		s.ask("a good and an unknown partition", alsoFetch(fetch(t, 0, 0), 7))
		s.ask("a partition twice", alsoFetch(fetch(t, 0, 0), 0))
		s.ask("the leader's epoch", fetchInEpoch(t, t.epoch))
		s.ask("a later epoch", fetchInEpoch(t, t.epoch+1))
		s.ask("as a replica that is ahead", with(fetch(t, 0, 5), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].LastFetchedEpoch = t.epoch }))
		s.ask("as a replica that is not", with(fetch(t, 0, 3), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].LastFetchedEpoch = t.epoch }))
	}},
	{kmsg.Fetch, "sessions", 7, func(s *session) {
		t := s.topic("orders", 2)
		s.must(produce(t, 0, records(1)))
		in := func(id, epoch int32, r *kmsg.FetchRequest) *kmsg.FetchRequest {
			r.SessionID, r.SessionEpoch = id, epoch
			return r
		}
		unchanged := func() *kmsg.FetchRequest { return with(fetch(t, 0, 0), func(r *kmsg.FetchRequest) { r.Topics = nil }) }
		s.ask("with none", fetch(t, 0, 0))
		id := s.ask("opening", in(0, 0, alsoFetch(fetch(t, 0, 0), 1))).(*kmsg.FetchResponse).SessionID
		s.ask("moving on", in(id, 1, fetch(t, 0, 1)))
		s.must(produce(t, 1, records(1)))
		s.ask("after a write", in(id, 2, unchanged()))
		s.ask("forgetting a partition", with(in(id, 3, unchanged()), func(r *kmsg.FetchRequest) {
			r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{1}}}
		}))
		s.ask("adding an unknown partition", in(id, 4, fetch(t, 7, 0)))
		s.ask("with it still there", in(id, 5, unchanged()))
		s.ask("a wrong epoch", in(id, 9, unchanged()))
		s.ask("closing", in(id, -1, fetch(t, 0, 1)))
		s.ask("after it is closed", in(id, 6, unchanged()))
		s.ask("opening with no partitions", in(0, 0, unchanged()))
	}},
	{kmsg.Fetch, "transactions", 0, func(s *session) {
		t, p := s.topic("orders", 1), s.producer("writer")
		for _, outcome := range []bool{commit, abort} {
			s.must(p.produce(t, 0, 0))
			p = s.end(p, outcome)
		}
		s.must(p.produce(t, 0, 0))
		s.ask("uncommitted", fetch(t, 0, 0))
		for _, offset := range []int64{0, 3, 6, 7} {
			s.ask(fmt.Sprint("committed, from ", offset), with(fetch(t, 0, offset), func(r *kmsg.FetchRequest) { r.IsolationLevel = readCommitted }))
		}
	}},
	{kmsg.ListOffsets, "places and times", 0, func(s *session) {
		t, p := s.topic("orders", 2), s.producer("writer")
		s.must(produce(t, 0, records(3)))
		s.must(produce(t, 0, records(3).after(time.Minute).compressed(kgo.GzipCompression())))
		s.must(p.produce(t, 0, 0))
		for place := int64(latest); place >= -7; place-- {
			s.ask(fmt.Sprint("the place ", place), listOffsets(t, 0, place))
			s.ask(fmt.Sprint("the place ", place, " of an empty partition"), listOffsets(t, 1, place))
		}
		for _, after := range []int64{-1, 1000, 1001, 61_000, 99_000} {
			s.ask(fmt.Sprint("the time ", after), listOffsets(t, 0, recordTime+after))
		}
		s.ask("a time in an empty partition", listOffsets(t, 1, 0))
		s.ask("the stable end", with(listOffsets(t, 0, latest), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = readCommitted }))
	}},
	{kmsg.ListOffsets, "invalid", 0, func(s *session) {
		t := s.topic("orders", 1)
		s.ask("an unknown topic", listOffsets(s.missingTopic(), 0, latest))
		s.ask("an unknown partition", listOffsets(t, 7, latest))
		s.ask("a partition twice", with(listOffsets(t, 0, latest), func(r *kmsg.ListOffsetsRequest) { r.Topics = append(r.Topics, r.Topics...) }))
		s.ask("the leader's epoch", listOffsetsInEpoch(t, t.epoch))
		s.ask("a later epoch", listOffsetsInEpoch(t, t.epoch+1))
		s.ask("nothing", kmsg.NewPtrListOffsetsRequest())
	}},
	{kmsg.OffsetForLeaderEpoch, "one epoch", 0, func(s *session) {
		t := s.topic("orders", 1)
		s.ask("an empty partition", epochEnd(t, 0, -1, t.epoch))
		s.must(produce(t, 0, records(3)))
		s.ask("the present epoch", epochEnd(t, 0, t.epoch, t.epoch))
		s.ask("a later epoch", epochEnd(t, 0, -1, t.epoch+1))
		s.ask("no epoch", epochEnd(t, 0, -1, -1))
		s.ask("of a later leader", epochEnd(t, 0, t.epoch+1, t.epoch))
		s.ask("an unknown partition", epochEnd(t, 7, -1, t.epoch))
		s.ask("an unknown topic", epochEnd(s.missingTopic(), 0, -1, 0))
		s.ask("nothing", kmsg.NewPtrOffsetForLeaderEpochRequest())
	}},
}

// fetch does not wait, and has no session.
func fetch(t topic, partition int32, offset int64) *kmsg.FetchRequest {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	r := kmsg.NewPtrFetchRequest()
	r.ReplicaID, r.SessionEpoch = -1, -1
	r.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return r
}

// alsoFetch reads another partition from the same offset.
func alsoFetch(r *kmsg.FetchRequest, partition int32) *kmsg.FetchRequest {
	p := r.Topics[0].Partitions[0]
	p.Partition = partition
	r.Topics[0].Partitions = append(r.Topics[0].Partitions, p)
	return r
}

func fetchInEpoch(t topic, epoch int32) kmsg.Request {
	return with(fetch(t, 0, 0), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch })
}

func listOffsets(t topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}
}

func listOffsetsInEpoch(t topic, epoch int32) kmsg.Request {
	return with(listOffsets(t, 0, latest), func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch })
}

func epochEnd(t topic, partition, current, epoch int32) kmsg.Request {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: epoch}}},
	}}
}
