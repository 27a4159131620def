package sim_test

import (
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestNewLeaderAnswersNoReadFromAnOldCommit(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.write(1, anonymous)
		for _, n := range s.Nodes() {
			n.CutPower()
		}
		s.StartAll()
		read := 0
		for _, n := range s.Nodes() {
			n.Do(func(e *engine.Engine) {
				e.Replica(s.group).Barrier(10*time.Second, func(err error) {
					s.want("the read's error", err, nil)
					s.want("the end that a read sees", n.Partition(s.group).End(), 1)
					read++
				})
			})
		}
		s.Await("the reads", 10*time.Second, func() bool { return read == 3 })
	})
}

func TestDeposedLeaderAnswersNoRead(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Node(1).Pause(true)
		s.Isolate(1)
		s.write(s.AwaitLeader(s.group, 2, 3).ID, anonymous)
		var result error
		s.Node(1).Do(func(e *engine.Engine) { e.Replica(s.group).Barrier(time.Second, func(err error) { result = err }) })
		s.Node(1).Pause(false)
		s.RunFor(2 * time.Second)
		s.want("the read's error", result, engine.ErrNoLeader)
	})
}

func TestReadOnALaggingReplicaDoesNotBlameTheLeader(t *testing.T) {
	config := inSegments(3)
	config.Limits.WindowBytes = 1 << 10
	playOften(t, config, func(s *script) {
		s.Node(3).StallDisk(true)
		for range 10 {
			s.write(1, sim.Batch{Producer: -1, Padding: 1000})
		}
		s.want("the read's error", s.order(3, func(e *engine.Engine, done func(error)) { e.Replica(s.group).Barrier(time.Second, done) }), engine.ErrBehind)
	})
}

// No timer of a quiet leader runs, so only the gap in the packets' numbers can have the round sent again.
func TestReadOfAQuietGroupOutlivesALostRound(t *testing.T) {
	for name, lost := range map[string][][2]raft.NodeID{"appends": {{1, 2}, {1, 3}}, "replies": {{2, 1}, {3, 1}}} {
		t.Run(name, func(t *testing.T) {
			play(t, 1, three, func(s *script) {
				s.RunFor(5 * time.Second)
				for _, path := range lost {
					s.CutOneWay(path[0], path[1])
				}
				result := engine.ErrStopped
				s.Node(1).Do(func(e *engine.Engine) { e.Replica(s.group).Barrier(time.Second, func(err error) { result = err }) })
				s.RunFor(10 * time.Millisecond)
				s.want("whether it waits, and is quiet", result != nil && s.raft(1).IsQuiet(), true)
				s.Heal()
				s.RunFor(time.Second)
				s.want("the read's error", result, nil)
				s.wantUndisturbed()
			})
		})
	}
}
