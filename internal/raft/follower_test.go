package raft

import (
	"errors"
	"testing"
)

func tell(t *testing.T, lines ...string) *story {
	s := &story{cluster: newCluster(t, 0, settings{voters: 3, batchBytes: 1 << 20, windowBytes: 1 << 20, linkBytes: 1 << 20, eagerCommit: true})}
	for _, s.where = range lines {
		s.tell(s.where)
	}
	return s
}

func TestCompletionsOutOfOrderNeverMoveDurableBack(t *testing.T) {
	n := tell(t, "elect 1", "stall 2", "propose 1 a", "propose 1 b", "propose 1 c").node(2)
	first, second := n.queue[0].seq, n.queue[1].seq
	for _, seq := range []WriteSeq{second, first, second} {
		if n.raft.Persisted(seq); n.raft.Durable() != 3 {
			t.Errorf("after write %d, the log is durable to %d, want 3", seq, n.raft.Durable())
		}
	}
}

// The log flips from x to y and back to x while the first write is in flight.
// When that ends, memory and disk agree, but the second write will erase x.
func TestEntryThatFlipsBackIsDurableOnlyAfterItsLastWrite(t *testing.T) {
	r := tell(t, "elect 1").node(2).raft
	host := r.host.(*node)
	r.host = trustingHost{host}
	for i, entryTerm := range []Term{1, 2, 1} {
		r.Step(Message{
			Type: MsgAppend, From: Member{Node: NodeID(1 + i%2*2), Disk: 1}, Term: Term(1 + i), At: Position{Term: 1, Index: 1},
			Entries: AppendEntry(nil, Position{Term: entryTerm, Index: 2}, KindData),
		})
		r.Flush()
	}
	for i, want := range []Index{1, 1, 2} {
		if r.Persisted(host.queue[i].seq); r.Durable() != want {
			t.Errorf("after write %d, the log is durable to %d, want %d", i+1, r.Durable(), want)
		}
	}
}

// After a forced recovery a leader may lack what a replica knows to be committed.
func TestReplicaStopsWhenItsLeaderContradictsACommit(t *testing.T) {
	for name, m := range map[string]Message{
		"heartbeat": {At: Position{Term: 1, Index: 2}},
		"entry":     {At: Position{Term: 1, Index: 1}, Entries: AppendEntry(nil, Position{Term: 3, Index: 2}, KindNoop)},
	} {
		r := tell(t, "elect 1", "transfer 1 2", "propose 2 a").node(3).raft
		m.Type, m.From, m.Term = MsgAppend, Member{Node: 1, Disk: 1}, 3
		if r.Step(m); !errors.Is(r.Err(), ErrDiverged) || r.Log().End() != (Position{Term: 2, Index: 3}) {
			t.Errorf("%s: the error is %v, and the log ends at %v", name, r.Err(), r.Log().End())
		}
	}
}
