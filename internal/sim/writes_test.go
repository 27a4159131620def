package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestLeaderWithoutAQuorumEndsItsWritesAsUnknown(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.CutOneWay(2, 1)
		s.CutOneWay(3, 1)
		cut, pending := s.Now(), s.send(1, anonymous)
		s.want("the outcome", s.outcome(pending), kerr.RequestTimedOut)
		if took := s.Now() - cut; took > 2*time.Second {
			t.Fatalf("the write ended after %v", took)
		}
		// The followers had it, so calling it not committed would have been a lie.
		s.AwaitLeader(s.group, 2, 3)
		s.want("the batches", len(s.Batches(s.group)), 1)
	})
}

func TestOverwrittenEntryIsNotCalledLostWhileItCanStillCommit(t *testing.T) {
	playOften(t, sim.Config{Nodes: 5}, func(s *script) {
		s.Cut(1, 3, 4, 5)
		s.Cut(2, 3, 4, 5)
		pending := s.send(1, anonymous)
		s.RunFor(10 * time.Millisecond)
		// Node 3 wins with 4 and 5, and its first entry reaches only node 1.
		for _, node := range []raft.NodeID{3, 4, 5} {
			s.Node(node).Do(func(e *engine.Engine) { e.PeerLost(1) })
		}
		var winner raft.NodeID
		s.Await("an election", time.Second, func() bool {
			for winner = 3; winner <= 5; winner++ {
				if s.raft(winner).Role() == raft.Leader {
					return true
				}
			}
			return false
		})
		s.Heal()
		s.Cut(winner, 2, 3, 4, 5)
		s.Cut(2, 1, 3, 4, 5)
		s.Cut(1, slices.DeleteFunc([]raft.NodeID{3, 4, 5}, func(n raft.NodeID) bool { return n == winner })...)
		s.Await("node 1's entry to be overwritten", time.Second, func() bool { return s.Reached["truncation"] > 0 })
		s.Node(winner).CutPower()
		s.Isolate(1)
		s.want("whether the write has ended", pending.Ended, false)

		s.Heal()
		s.Isolate(1)
		s.AwaitLeader(s.group, 2, 3, 4, 5)
		s.Heal()
		// Either node 2 won and committed it, or another did and replaced it. The world checks which.
		s.want("whether it was acknowledged", s.outcome(pending) == nil, len(s.Batches(s.group)) == 1)
	})
}

func TestSoleVoterAcknowledgesOnlyWhatIsSynced(t *testing.T) {
	playOften(t, sim.Config{Nodes: 1}, func(s *script) {
		s.Node(1).StallDisk(true)
		pending := s.send(1, anonymous)
		s.RunFor(10 * time.Second)
		s.want("whether the write has ended", pending.Ended, false)
		s.Node(1).StallDisk(false)
		s.want("the outcome", s.outcome(pending), (*kerr.Error)(nil))
		s.Node(1).CutPower()
		s.StartAll()
		s.AwaitLeader(s.group)
		s.want("the next offset", s.write(1, anonymous), 1)
	})
}

func TestRetriesOfTheLastFiveBatchesGetTheirFirstOffsets(t *testing.T) {
	playOften(t, three, func(s *script) {
		nth := func(n int) sim.Batch { return sim.Batch{Producer: 7, Sequence: int32(2 * n), Records: 2} }
		for n := range 8 {
			s.write(1, nth(n))
		}
		retry := func(leader raft.NodeID) {
			for n := 3; n < 8; n++ {
				s.want("the retry's offset", s.write(leader, nth(n)), 2*n)
			}
			s.want("an older retry's error", s.outcome(s.send(leader, nth(2))), kerr.OutOfOrderSequenceNumber)
		}
		s.Node(1).Kill()
		retry(s.AwaitLeader(s.group).ID)

		s.StartAll()
		s.agree()
		for _, n := range s.Nodes() {
			n.Do(func(e *engine.Engine) { e.Replica(s.group).Snapshot(func(error) { s.After(0, n.CutPower) }) })
		}
		s.RunFor(time.Second)
		s.StartAll()
		leader := s.AwaitLeader(s.group)
		retry(leader.ID)
		s.want("the batches", len(s.Batches(s.group)), 8)
		if replayed := leader.Engine().Stats().AppliedBytes; leader.Replica(s.group).LatestSnapshot().Index == 0 || replayed > 2000 {
			t.Fatalf("the restart replayed %d bytes instead of using the snapshot", replayed)
		}
	})
}

func TestBatchLargerThanEveryLimitReachesAReturningFollower(t *testing.T) {
	limits := engine.Limits{CacheBytes: 1, BatchBytes: 100, WindowBytes: 200}
	playOften(t, sim.Config{Nodes: 3, Limits: limits}, func(s *script) {
		s.Node(3).Kill()
		for range 5 {
			s.write(1, sim.Batch{Producer: -1, Padding: 3000})
		}
		s.StartAll()
		s.wantIdentical()
	})
}

func TestWritesWaitInOrderForASlowDisk(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1, Limits: engine.Limits{BacklogBytes: 100}}, func(s *script) {
		s.Node(1).StallDisk(true)
		var attempts []*sim.Attempt
		for range 10 {
			attempts = append(attempts, s.send(1, anonymous))
			s.RunFor(time.Second)
		}
		s.Node(1).StallDisk(false)
		for offset, a := range attempts {
			s.want("a write's error", s.outcome(a), (*kerr.Error)(nil))
			s.want("its offset", a.Offset, offset)
		}
	})
}
