package differential

import (
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const commit, abort = true, false

// The last versions of the first transaction protocol.
const firstProtocolProduce, firstProtocolEnd = 11, 4

var transactionCases = []script{
	{kmsg.InitProducerID, "idempotent", 0, func(s *session) {
		p := nobody.after(s.ask("a new producer", nobody.init()))
		s.ask("one that names what it was", p.init())
		if s.version >= 3 {
			s.ask("an id with no epoch", p.at(-1).init())
		}
		s.ask("an empty transactional id", with(nobody.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new("") }))
	}},
	{kmsg.InitProducerID, "transactional", 0, func(s *session) {
		t, blank := s.topic("orders", 1), nobody.called(s.transactionalID("writer"))
		first := blank.after(s.ask("a new id", blank.init()))
		p := blank.after(s.ask("again", blank.init()))
		for step, millis := range sorted(map[string]int32{"no timeout": 0, "a timeout of a day": 86_400_000}) {
			s.ask(step, with(blank.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = millis }))
		}
		if s.version >= 3 {
			s.ask("a producer that was fenced", first.init())
			s.ask("another's producer id", p.withID(p.id+1_000_000).init())
			s.ask("the same producer", p.init())
			p = p.after(s.ask("which asks twice", p.init()))
			s.ask("an unknown id that names what it was", p.called(s.transactionalID("missing")).init())
		}
		s.must(p.produce(t, 0, 0))
		s.ask("with a transaction open", blank.init())
		s.ask("whose producer is fenced", p.end(commit))
	}},
	{kmsg.AddPartitionsToTxn, "adding", 0, func(s *session) {
		t, p := s.topic("orders", 2), s.fencingProducer("writer")
		s.ask("a partition", p.addPartitions(t, 0))
		s.ask("again, and another twice", p.addPartitions(t, 0, 1, 1))
		s.ask("a good and an unknown partition", p.addPartitions(t, 0, 7))
		s.ask("an unknown topic", p.addPartitions(s.missingTopic(), 0))
		s.ask("no partitions", p.addPartitions(t))
		for step, p := range s.impostors(p) {
			s.ask(step, p.addPartitions(t, 0))
		}
		s.ask("what came of it", describeTransactions(p.name))
	}},
	{kmsg.AddOffsetsToTxn, "adding", 0, func(s *session) {
		group, p := s.group("readers"), s.fencingProducer("writer")
		s.ask("a group", p.addOffsets(group))
		s.ask("again", p.addOffsets(group))
		for step, p := range s.impostors(p) {
			s.ask(step, p.addOffsets(group))
		}
		s.ask("what came of it", describeTransactions(p.name))
	}},
	{kmsg.Produce, "transactional", firstProduceVersion, func(s *session) {
		t, p := s.topic("orders", 2), s.fencingProducer("writer")
		s.ask("a partition that was not added", p.produce(t, 1, 0))
		s.must(p.addPartitions(t, 0))
		s.ask("a first batch that does not start at 0", p.produce(t, 0, 5))
		s.ask("that batch again", p.produce(t, 0, 5))
		t = s.topic("more", 2)
		s.must(p.addPartitions(t, 0, 1))
		s.ask("one that was added", p.produce(t, 0, 0))
		s.ask("again", p.produce(t, 0, 0))
		s.ask("a gap", p.produce(t, 0, 9))
		s.ask("an old epoch in an open transaction", p.at(p.epoch-1).produce(t, 0, 2))
		s.ask("a plain batch in an open transaction", produce(t, 0, records(1).from(p.called(""), 2)))
		for step, p := range s.impostors(p) {
			if p.name != "" {
				s.ask(step, p.produce(t, 1, 0))
			}
		}
		s.ask("no transactional id", with(p.produce(t, 1, 0), func(r *kmsg.ProduceRequest) { r.TransactionID = nil }))
		if s.version > firstProtocolProduce {
			s.end(p, commit)
		} else {
			s.askAt(firstProtocolEnd, "the commit", p.end(commit))
			s.awaitMarkers(p)
		}
		s.ask("after the commit", p.produce(t, 0, 2))
	}},
	{kmsg.EndTxn, "ending", 0, func(s *session) {
		t, p := s.topic("orders", 1), s.fencingProducer("writer")
		end := func(step string, p producer, outcome bool) producer {
			answer := s.ask(step, p.end(outcome)).(*kmsg.EndTxnResponse)
			if s.awaitMarkers(p); s.version > firstProtocolEnd && answer.ErrorCode == 0 {
				return p.at(answer.ProducerEpoch)
			}
			return p
		}
		end("committing nothing", p, commit)
		p = end("aborting nothing", p, abort)
		for name, outcome := range sorted(map[string]bool{"a commit": commit, "an abort": abort}) {
			s.must(p.addPartitions(t, 0))
			next := end(name, p, outcome)
			end(name+" again", p, outcome)
			end("the opposite of "+name, p, !outcome)
			p = next
		}
		s.must(p.addPartitions(t, 0))
		for step, p := range s.impostors(p) {
			s.ask(step, p.end(commit))
		}
		s.ask("the markers", fetch(t, 0, 0))
	}},
	{kmsg.TxnOffsetCommit, "committing", 0, func(s *session) {
		t, p, m := s.topic("orders", 1), s.fencingProducer("writer"), s.stableGroup("readers")
		anyone := m.called("").in(-1)
		s.ask("a group that was not added", s.producer("other").commit(anyone, t, 0))
		s.must(p.addOffsets(m.group))
		for step, p := range s.impostors(p) {
			if p.name != "" {
				s.ask(step, p.commit(anyone, t, 0))
			}
		}
		s.ask("no member", p.commit(anyone, t, 0))
		s.ask("a member", p.commit(m, t, 0))
		s.ask("a later generation", p.commit(m.in(m.generation+1), t, 0))
		s.ask("an unknown member", p.commit(m.called("nobody"), t, 0))
		s.ask("an unknown partition", p.commit(m, t, 7))
		s.ask("an unknown topic", p.commit(m, s.missingTopic(), 0))
		s.ask("too much metadata", with(p.commit(m, t, 0), func(r *kmsg.TxnOffsetCommitRequest) {
			r.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
		}))
		missing, consumer := member{group: s.group("missing"), id: "nobody", generation: 1}, s.consumerGroup("consumer", t)
		s.must(p.addOffsets(missing.group))
		s.must(p.addOffsets(consumer.group))
		s.ask("a generation of an unknown group", p.commit(missing, t, 0))
		s.ask("a consumer member", p.commit(consumer, t, 0))
		s.ask("a consumer member's later epoch", p.commit(consumer.in(consumer.generation+1), t, 0))
		s.ask("before the end", offsetFetch(m.group, t, 0))
		s.end(p, commit)
		s.ask("after it", offsetFetch(m.group, t, 0))
	}},
	{kmsg.WriteTxnMarkers, "an operator's abort", 0, func(s *session) {
		t, p := s.topic("orders", 1), s.fencingProducer("writer")
		s.must(p.produce(t, 0, 0))
		s.ask("an unknown partition", p.marker(t, 7, abort))
		s.ask("an unknown topic", p.marker(s.missingTopic(), 0, abort))
		s.ask("an old epoch", p.at(p.epoch-1).marker(t, 0, abort))
		s.ask("an open transaction", p.marker(t, 0, abort))
		s.ask("what came of it", with(listOffsets(t, 0, latest), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = readCommitted }))
		s.ask("no open transaction", p.marker(t, 0, abort))
		s.ask("a commit", p.marker(t, 0, commit))
		s.ask("nothing", &kmsg.WriteTxnMarkersRequest{})
	}},
	{kmsg.DescribeTransactions, "states", 0, func(s *session) {
		t, p := s.topic("orders", 2), s.producer("writer")
		s.ask("new", describeTransactions(p.name))
		for name, outcome := range sorted(map[string]bool{"a commit": commit, "an abort": abort}) {
			s.must(p.addPartitions(t, 0, 1))
			s.ask("before "+name, describeTransactions(p.name))
			p = s.end(p, outcome)
			s.ask("after "+name, describeTransactions(p.name))
		}
		s.ask("an unknown id", describeTransactions(s.transactionalID("missing")))
		s.ask("an empty id", describeTransactions(""))
		s.ask("nothing", describeTransactions())
	}},
	{kmsg.ListTransactions, "filters", 0, func(s *session) {
		t, idle, open, done := s.topic("orders", 1), s.producer("idle"), s.producer("open"), s.producer("done")
		s.must(open.addPartitions(t, 0))
		s.must(done.addPartitions(t, 0))
		s.end(done, commit)
		type list = kmsg.ListTransactionsRequest
		for step, change := range sorted(map[string]func(*list){
			"all":                    func(*list) {},
			"by state":               func(r *list) { r.StateFilters = []string{"Ongoing", "Dead"} },
			"by an unknown state":    func(r *list) { r.StateFilters = []string{"ongoing"} },
			"by producer":            func(r *list) { r.ProducerIDFilters = []int64{idle.id} },
			"by a short duration":    func(r *list) { r.DurationFilterMillis = 0 },
			"by a long duration":     func(r *list) { r.DurationFilterMillis = 3_600_000 },
			"by an expression":       func(r *list) { r.TransactionalIDPattern = new(s.name("(idle|do)")) },
			"by an empty expression": func(r *list) { r.TransactionalIDPattern = new("") },
			"by a bad expression":    func(r *list) { r.TransactionalIDPattern = new("(") },
		}) {
			s.ask(step, with(kmsg.NewPtrListTransactionsRequest(), change))
		}
	}},
}

// A producer has a name, its transactional id, unless it is only idempotent.
type producer struct {
	name  string
	id    int64
	epoch int16
}

var nobody = producer{id: -1, epoch: -1}

func (p producer) called(name string) producer { return producer{name, p.id, p.epoch} }
func (p producer) withID(id int64) producer    { return producer{p.name, id, p.epoch} }
func (p producer) at(epoch int16) producer     { return producer{p.name, p.id, epoch} }

func (p producer) after(init kmsg.Response) producer {
	return producer{p.name, init.(*kmsg.InitProducerIDResponse).ProducerID, init.(*kmsg.InitProducerIDResponse).ProducerEpoch}
}

func (s *session) producer(name string) producer {
	p := nobody
	if name != "" {
		p.name = s.transactionalID(name)
	}
	p = p.after(s.must(p.init()))
	s.number("producer", p.id)
	return p
}

// fencingProducer has earlier epochs.
func (s *session) fencingProducer(name string) producer {
	s.producer(name)
	s.producer(name)
	return s.producer(name)
}

// impostors yields the ways in which a client can be wrong about being p.
func (s *session) impostors(p producer) iter.Seq2[string, producer] {
	return sorted(map[string]producer{
		"an old epoch": p.at(0), "a later epoch": p.at(p.epoch + 5), "another producer id": p.withID(p.id + 1_000_000),
		"an unknown transactional id": p.called(s.transactionalID("missing")), "an empty transactional id": p.called(""),
	})
}

// end returns the producer of the next transaction, once the markers are written.
func (s *session) end(p producer, outcome bool) producer {
	next := p.at(s.must(p.end(outcome)).(*kmsg.EndTxnResponse).ProducerEpoch)
	s.awaitMarkers(p)
	return next
}

func (s *session) awaitMarkers(p producer) {
	s.await("the markers", func() bool {
		return !strings.HasPrefix(s.must(describeTransactions(p.name)).(*kmsg.DescribeTransactionsResponse).TransactionStates[0].State, "Prepare")
	})
}

func (p producer) init() *kmsg.InitProducerIDRequest {
	r := &kmsg.InitProducerIDRequest{ProducerID: p.id, ProducerEpoch: p.epoch, TransactionTimeoutMillis: 600_000}
	if p.name != "" {
		r.TransactionalID = &p.name
	}
	return r
}

// produce writes two records in a transaction.
func (p producer) produce(t topic, partition, sequence int32) *kmsg.ProduceRequest {
	return with(produce(t, partition, records(2).from(p, sequence)), func(r *kmsg.ProduceRequest) { r.TransactionID = &p.name })
}

func (p producer) addPartitions(t topic, partitions ...int32) kmsg.Request {
	return &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: partitions}}}
}

func (p producer) addOffsets(group string) kmsg.Request {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
}

func (p producer) commit(m member, t topic, partition int32) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: m.group, MemberID: m.id, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: 9, LeaderEpoch: -1}}}},
	}
}

func (p producer) end(outcome bool) kmsg.Request {
	return &kmsg.EndTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: outcome}
}

func (p producer) marker(t topic, partition int32, outcome bool) kmsg.Request {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{
		{ProducerID: p.id, ProducerEpoch: p.epoch, Committed: outcome, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: []int32{partition}}}},
	}}
}

func describeTransactions(ids ...string) kmsg.Request {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: ids}
}
