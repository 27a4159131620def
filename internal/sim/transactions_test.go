package sim_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// These play the coordinator's part themselves.

var noError *kerr.Error

// vouched is a batch of the producer's transaction with that serial, which the coordinator confirms at once.
func vouched(producer int64, epoch int16, sequence int32, serial int64, keys ...string) sim.Batch {
	return sim.Batch{Producer: producer, Epoch: epoch, Sequence: sequence, Keys: keys, Verify: func(_ *sim.Node, done func(int64, *kerr.Error)) { done(serial, nil) }}
}

// A slowCoordinator answers when it is told to.
type slowCoordinator struct {
	*script
	questions []func(*kerr.Error)
}

func (c *slowCoordinator) batch(epoch int16, sequence int32) sim.Batch {
	return sim.Batch{Producer: 7, Epoch: epoch, Sequence: sequence, Verify: func(n *sim.Node, done func(int64, *kerr.Error)) {
		c.questions = append(c.questions, func(err *kerr.Error) { n.Do(func(*engine.Engine) { done(1, err) }) })
	}}
}

// answer answers the one question that there must be.
func (c *slowCoordinator) answer(err *kerr.Error) {
	c.t.Helper()
	c.RunFor(10 * time.Millisecond)
	c.want("the questions", len(c.questions), 1)
	question := c.questions[0]
	c.questions = nil
	question(err)
}

func (s *script) mark(node raft.NodeID, m partition.Marker) (result *kerr.Error) {
	ended := false
	s.Node(node).Do(func(*engine.Engine) {
		s.partition(node).WriteMarker(m, func(err *kerr.Error) { ended, result = true, err })
	})
	s.Await("a marker", time.Minute, func() bool { return ended })
	return result
}

func (s *script) end(producer int64, serial uint64, commit bool) {
	s.t.Helper()
	s.want("the marker's error", s.mark(s.Leader(s.group).ID, partition.Marker{ProducerID: producer, Serial: serial, Commit: commit}), noError)
}

func (s *script) wantStable(stable, end partition.Offset) {
	s.t.Helper()
	s.agree()
	for _, n := range s.Nodes() {
		s.want("the stable offset and the end", []partition.Offset{s.partition(n.ID).Stable(), s.partition(n.ID).End()}, []partition.Offset{stable, end})
	}
}

func (s *script) stateBytes(node raft.NodeID) int {
	var state bytes.Buffer
	write, _ := s.partition(node).Snapshot()
	s.want("the snapshot's error", write(&state), nil)
	return state.Len()
}

func limited(config sim.Config, producers, pageItems int) sim.Config {
	config.Partitions = partition.Limits{Producers: producers, ProducerExpiryMs: 60_000, PageItems: pageItems}
	return config
}

func TestBatchThatItsMarkerOvertakesOpensNoTransaction(t *testing.T) {
	play(t, 1, three, func(s *script) {
		c := &slowCoordinator{script: s}
		first, second := s.send(1, c.batch(0, 0)), s.send(1, c.batch(0, 1))
		s.want("another producer's offset", s.write(1, anonymous), 0)
		s.end(7, 1, false)
		c.answer(nil)
		c.answer(kerr.InvalidTxnState)
		s.want("the errors", []*kerr.Error{s.outcome(first), s.outcome(second)}, []*kerr.Error{kerr.InvalidTxnState, kerr.InvalidTxnState})
		s.wantStable(2, 2)
	})
}

func TestAnswerToAnEarlierLeaderAdmitsNothing(t *testing.T) {
	play(t, 1, three, func(s *script) {
		c := &slowCoordinator{script: s}
		a := s.send(1, c.batch(0, 0))
		s.transfer(s.group, 2)
		s.end(7, 1, false)
		s.transfer(s.group, 1)
		c.answer(nil)
		s.want("the error", s.outcome(a), kerr.NotLeaderForPartition)
		s.wantStable(1, 1)
	})
}

func TestNextTransactionWaitsForTheMarkerAndIsNotEndedByACopyOfIt(t *testing.T) {
	play(t, 1, three, func(s *script) {
		c := &slowCoordinator{script: s}
		s.write(1, vouched(7, 0, 0, 1))
		first, second := s.send(1, c.batch(1, 0)), s.send(1, c.batch(1, 1))
		c.answer(nil)
		s.wantStable(0, 1)
		marker := partition.Marker{ProducerID: 7, Epoch: 1, Bumped: true, Commit: true, Serial: 1}
		s.want("the marker's error", s.mark(1, marker), noError)
		s.want("the outcomes", []any{s.outcome(first), s.outcome(second), first.Offset, second.Offset, len(c.questions)}, []any{noError, noError, 2, 3, 0})
		s.want("the copy's error", s.mark(1, marker), noError)
		s.want("an older marker's error", s.mark(1, partition.Marker{ProducerID: 7}), kerr.InvalidProducerEpoch)
		s.want("a zombie's error", s.outcome(s.send(1, vouched(7, 0, 1, 1))), kerr.InvalidProducerEpoch)
		s.want("a plain batch's error", s.outcome(s.send(1, sim.Batch{Producer: 7, Epoch: 1, Sequence: 2})), kerr.InvalidTxnState)
		s.wantStable(2, 4)
	})
}

func TestLateMarkerSparesTheNextTransactionOfAForgottenProducer(t *testing.T) {
	play(t, 1, limited(three, 4, 128), func(s *script) {
		s.write(1, vouched(7, 0, 0, 1))
		s.end(7, 1, true)
		s.RunFor(2 * time.Minute)
		s.want("the producers", s.partition(2).Producers(), []partition.Producer{})
		s.want("its first try", s.outcome(s.send(1, vouched(7, 0, 1, 2))).Code, kerr.NotEnoughReplicas.Code)
		s.write(1, vouched(7, 0, 1, 2))
		s.Node(1).Kill()
		s.AwaitLeader(s.group)
		s.StartAll()
		s.end(7, 1, true)
		s.wantStable(2, 3)
	})
}

func TestProducerIsNeverForgottenWithATransactionOpen(t *testing.T) {
	play(t, 1, limited(three, 4, 128), func(s *script) {
		s.write(1, vouched(1, 0, 0, 1))
		s.write(1, vouched(2, 0, 0, 1))
		s.want("one too many", s.outcome(s.send(1, vouched(3, 0, 0, 1))).Code, kerr.NotEnoughReplicas.Code)
		for id := range int64(20) {
			s.write(1, sim.Batch{Producer: 10 + id})
		}
		ids := func() (ids []int64) {
			for _, p := range s.partition(2).Producers() {
				ids = append(ids, p.ID)
			}
			return ids
		}
		s.RunFor(55 * time.Second)
		s.want("the producers", ids(), []int64{1, 2, 28, 29})
		s.write(1, sim.Batch{Producer: 28, Sequence: 1})
		s.RunFor(10 * time.Second)
		s.want("the producers", ids(), []int64{1, 2, 28})
		s.want("a newcomer past its first batch", s.outcome(s.send(1, sim.Batch{Producer: 30, Sequence: 1})).Code, kerr.NotEnoughReplicas.Code)
		s.want("one that was forgotten goes on at once", s.outcome(s.send(1, sim.Batch{Producer: 29, Sequence: 1})) == nil, false)
		s.write(1, sim.Batch{Producer: 29, Sequence: 1})

		// A new producer's id may be below a forgotten one's, and its first batch may be at another node.
		s.want("a first batch at a follower", s.outcome(s.send(2, sim.Batch{Producer: 5})), kerr.NotLeaderForPartition)
		s.want("the second is taken", s.outcome(s.send(1, sim.Batch{Producer: 5, Sequence: 1})) == nil, false)
		s.write(1, sim.Batch{Producer: 5})

		// One that may have been forgotten cannot pass over a batch that was refused.
		s.want("its first", s.outcome(s.send(1, vouched(3, 0, 0, 1))).Code, kerr.NotEnoughReplicas.Code)
		s.end(1, 1, true)
		s.want("its second", s.outcome(s.send(1, vouched(3, 0, 1, 1))), kerr.OutOfOrderSequenceNumber)
		s.write(1, vouched(3, 0, 0, 1))
	})
}

func TestStrangerGoesOnOnlyFromItsOldestBatch(t *testing.T) {
	play(t, 1, three, func(s *script) {
		wantCode := func(what string, to raft.NodeID, b sim.Batch, want *kerr.Error) {
			s.want(what, s.outcome(s.send(to, b)).Code, want.Code)
		}
		wantCode("a first batch at a follower", 2, sim.Batch{Producer: 7}, kerr.NotLeaderForPartition)
		s.transfer(s.group, 2)
		for range 2 {
			wantCode("the second, once that leads", 2, sim.Batch{Producer: 7, Sequence: 1}, kerr.OutOfOrderSequenceNumber)
		}

		wantCode("one whose earlier batches went elsewhere", 2, sim.Batch{Producer: 8, Sequence: 5}, kerr.NotEnoughReplicas)
		s.write(2, sim.Batch{Producer: 8, Sequence: 5, Origin: 5})
		s.write(2, sim.Batch{Producer: 8, Sequence: 6})

		resumed := vouched(9, 0, 5, 1)
		resumed.Origin = 5
		wantCode("the same in a transaction", 2, resumed, kerr.NotEnoughReplicas)
		s.write(2, resumed)
	})
}

func TestFullDisksTakeMarkers(t *testing.T) {
	play(t, 1, inSegments(3), func(s *script) {
		s.write(1, vouched(7, 0, 0, 1))
		for _, n := range s.Nodes() {
			n.Fill(48 << 10)
		}
		s.RunFor(3 * time.Second)
		s.want("a write's error", s.outcome(s.send(s.Leader(s.group).ID, anonymous)).Code, kerr.KafkaStorageError.Code)
		s.end(7, 1, true)
		s.wantStable(2, 2)
	})
}

func TestCompactionWaitsForTransactionsAndKeepsOnlyWhatCommitted(t *testing.T) {
	play(t, 1, limited(inSegments(3), 100, 2), func(s *script) {
		s.write(1, put("a", "b", "c"))
		s.write(1, vouched(7, 0, 0, 1, "a", "-b"))
		s.write(1, vouched(8, 0, 0, 1, "c"))
		s.write(1, put("d"))
		s.write(1, put("d"))
		s.compactEagerly()
		s.wantContent("a@0 b@1 c@2 a@3 -b@4 c@5 d@6 d@7")
		s.end(7, 1, false)
		s.wantContent("a@0 b@1 c@2 c@5 d@6 d@7 \x00\x00\x00\x00@8")
		s.end(8, 1, true)
		s.wantContent("a@0 b@1 c@5 d@7 \x00\x00\x00\x01@9")
		s.write(1, put("e"))
		s.wantContent("a@0 b@1 c@5 d@7 e@10")
		s.ReadEverywhere(s.group)
	})
}

func TestAbortedTransactionsTakeLittleMemoryAndReachARebuiltReplica(t *testing.T) {
	play(t, 1, limited(inSegments(3), 100, 4), func(s *script) {
		const aborts = 300
		s.write(1, vouched(8, 0, 0, 1)) // it spans all the others
		for i := range aborts {
			s.write(1, vouched(7, 0, int32(i), int64(i+1)))
			s.end(7, uint64(i+1), i%10 == 0)
		}
		s.end(8, 1, false)
		s.want("the start", s.deleteBefore(1, 100), 100)
		if bytes := s.stateBytes(1); bytes > aborts {
			t.Errorf("the state takes %d bytes", bytes)
		}
		s.RunFor(time.Second)
		s.Node(3).Wipe()
		s.StartAll()
		s.RunFor(5 * time.Second)
		s.agree()
		s.ReadEverywhere(s.group)
		s.want("the aborted batches that were read", s.Reached["aborted batch passed over"], fmt.Sprint(3*225))
	})
}

// Node 3 leads nothing, and is the only one that has both partitions.
func TestNodeWithTooManyProducersHasTheOldestForgotten(t *testing.T) {
	const room = 100
	play(t, 1, sim.Config{Nodes: 3, Transactions: txn.Options{ProducerBytes: room * 320}}, func(s *script) {
		groups := []raft.GroupID{s.CreatePartition("left", 1, 3), s.CreatePartition("right", 2, 3)}
		for id := range int64(4 * room) {
			s.group = groups[id%2]
			s.write(s.AwaitLeader(s.group).ID, sim.Batch{Producer: id})
		}
		s.RunFor(time.Second)
		left, right := s.Node(3).Partition(groups[0]).Producers(), s.Node(3).Partition(groups[1]).Producers()
		count := len(left) + len(right)
		if oldest := min(left[0].ID, right[0].ID); count > room || count < room*3/4 || oldest != int64(4*room-count) {
			t.Errorf("%d producers are remembered, from %d", count, oldest)
		}
	})
}
