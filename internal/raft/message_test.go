package raft

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/quorlog/quorlog/internal/wire"
)

func drawConfig(t *rapid.T) Config {
	members := func() (list []Member) {
		return append(list, rapid.SliceOfN(rapid.Make[Member](), 0, 2).Draw(t, "members")...)
	}
	return Config{Voters: members(), Outgoing: members(), Learners: members(), Generation: rapid.Uint64().Draw(t, "generation")}
}

func roundTrip[T any](t *rapid.T, want T, write func([]byte, T) []byte, read func(*wire.Reader) T) {
	b := write(nil, want)
	r := wire.NewReader(b)
	if got := read(r); r.Err() != nil || len(r.Rest()) > 0 || !reflect.DeepEqual(got, want) {
		t.Fatalf("wrote %+v, read %+v, %v", want, got, r.Err())
	}
	for size := range len(b) {
		r := wire.NewReader(b[:size])
		if read(r); r.Err() == nil {
			t.Fatalf("%d of %d bytes passed for %+v", size, len(b), want)
		}
	}
}

func TestStoredStateRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roundTrip(t, rapid.Make[HardState]().Draw(t, "hard"), AppendHardState, ReadHardState)
		roundTrip(t, rapid.Make[Snapshot]().Draw(t, "snapshot"), AppendSnapshot, ReadSnapshot)
		roundTrip(t, Base{Position: rapid.Make[Position]().Draw(t, "base"), Config: drawConfig(t)}, AppendBase, ReadBase)
	})
}

func TestMessageRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := rapid.Make[Message]().Draw(t, "message")
		m.Type, m.From, m.To, m.Entries = m.Type%MsgWake+1, Member{}, Member{}, Entries{}
		if m.Type == MsgAppend {
			m.At = Position{Term: m.At.Term/2 + 1, Index: m.At.Index / 2}
			m.Entries = slices.Concat(drawEntries(t, m.At)...)
			m.Term = max(m.Term, m.Entries.Last().Term())
		}
		roundTrip(t, m, func(_ []byte, m Message) []byte { return encodeMessage(m) }, decodeMessage)
	})
}

// Each of these has sound checksums, and would leave a log that breaks the
// protocol's rules for good.
func TestMessageThatNoReplicaSendsIsMalformed(t *testing.T) {
	appendOf := func(at Position, kind Kind, payload ...byte) Message {
		return Message{Type: MsgAppend, Term: 3, At: Position{Term: 2, Index: 4}, Entries: AppendEntry(nil, at, kind, payload)}
	}
	next := Position{Term: 3, Index: 5}
	for name, m := range map[string]Message{
		"no type":                 {},
		"an unknown type":         {Type: MsgWake + 1},
		"a gap before the entry":  appendOf(Position{Term: 3, Index: 6}, KindData),
		"a falling term":          appendOf(Position{Term: 1, Index: 5}, KindData),
		"an entry of a late term": appendOf(Position{Term: 4, Index: 5}, KindData),
		"an unknown kind":         appendOf(next, KindConfig+1),
		"half a membership":       appendOf(next, KindConfig, 2, 1),
	} {
		r := wire.NewReader(encodeMessage(m))
		if decodeMessage(r); r.Err() == nil {
			t.Errorf("a message with %s passed", name)
		}
	}
}

// A disk that was put back from an older copy can lead twice in one term.
func TestLeaderThatContradictsItselfLeavesTheCommitInsideTheLog(t *testing.T) {
	for name, shorten := range map[string]func(r *Raft, leader Member){
		"append": func(r *Raft, leader Member) {
			r.Step(Message{Type: MsgAppend, From: leader, Term: 3, Entries: AppendEntry(nil, Position{Term: 3, Index: 1}, KindNoop)})
		},
		"snapshot": func(r *Raft, leader Member) {
			at := Position{Term: 3, Index: 1}
			r.Install(leader, 3, Base{Position: at}, Snapshot{Position: at})
		},
	} {
		c := newCluster(t, 0, settings{voters: 3})
		r, leader := c.node(2).raft, c.node(1).self
		entries := AppendEntry(AppendEntry(nil, Position{Term: 2, Index: 1}, KindNoop), Position{Term: 2, Index: 2}, KindNoop)
		r.Step(Message{Type: MsgAppend, From: leader, Term: 3, Entries: entries})
		shorten(r, leader)
		r.Step(Message{Type: MsgAppend, From: leader, Term: 3, At: r.Log().End(), Commit: 2})
		if r.Commit() != 1 || r.Log().Last != 1 {
			t.Errorf("after the %s, the commit is %d and the log ends at %d", name, r.Commit(), r.Log().Last)
		}
	}
}

// openings leave node 1 in each role, most with a trimmed log and a change in it.
var openings = [][]string{
	{},
	{"cut *>1", "campaign 1"},
	{"cut *>1 vote-reply", "campaign 1"},
	{"elect 1", "tick 1s"},
	{"elect 2", "tick 1s"},
	{"elect 2", "transfer 2 1", "propose 1 a b", "compact 1", "cut 1", "propose 1 c", "reconfigure 1 voters=1,2"},
	{"elect 1", "transfer 1 2", "propose 2 a b", "compact 1", "cut *>2", "propose 2 c", "reconfigure 2 voters=1,2"},
}

// trustingHost lets a replica say anything, since its peers do.
type trustingHost struct{ *node }

func (trustingHost) Send(Message)                   {}
func (trustingHost) InFlight(NodeID, int)           {}
func (trustingHost) Congested(NodeID) bool          { return false }
func (trustingHost) Load(Member, Index, Index, int) {}

// stepBytes gives node 1 each message in input, from nodes 2 and 3 in turn.
// Whatever they say, it must not panic, and must write a log that it can load.
func stepBytes(t testing.TB, opening uint8, input []byte) {
	s := story{cluster: newCluster(t, 0, settings{voters: 3, batchBytes: 100, windowBytes: 1000, linkBytes: 1000, eagerCommit: true})}
	for _, line := range openings[int(opening)%len(openings)] {
		s.tell(line)
	}
	n := s.node(1)
	r := n.raft
	r.host = trustingHost{n}
	for i, reader := 0, wire.NewReader(input); r.Err() == nil; i++ {
		m := decodeMessage(reader)
		if reader.Err() != nil {
			return
		}
		m.From, m.To = s.nodes[1+i/3%2].self, n.self
		r.Step(m)
		s.now += time.Duration(m.Flags>>3) * 50 * time.Millisecond
		r.Tick()
		r.Flush()
		for _, w := range n.queue {
			n.stored.Apply(w.Write)
		}
		n.queue = nil
		r.Persisted(n.seq)
		log := r.Log()
		rising := slices.IsSortedFunc(append([]Position{log.Base.Position}, log.Terms...), func(a, b Position) int { return int(a.Term - b.Term) })
		if r.Commit() > log.Last || log.End().Term > n.stored.Hard.Term || !rising {
			t.Fatalf("after %v: %v, terms %v", m, n, log.Terms)
		}
	}
}

func FuzzBytesFromAPeer(f *testing.F) {
	s := story{cluster: newCluster(f, 0, settings{voters: 3, batchBytes: 100, windowBytes: 1000, linkBytes: 1000, eagerCommit: true})}
	for _, line := range []string{"elect 2", "propose 2 a", "tick 300ms", "reconfigure 2 voters=1,2", "transfer 2 1", "propose 1 b"} {
		s.tell(line)
	}
	var conversation []byte
	for _, p := range s.sent {
		if p.To.Node == 1 {
			conversation = append(conversation, encodeMessage(p.Message)...)
			f.Add(uint8(p.Seq), encodeMessage(p.Message))
		}
	}
	for opening := range openings {
		f.Add(uint8(opening), conversation)
	}
	f.Fuzz(func(t *testing.T, opening uint8, input []byte) { stepBytes(t, opening, input) })
}

// A fuzzer seldom gets past the checksums of entries, so these are well formed.
func TestPlausibleNonsenseFromAPeerIsSurvived(t *testing.T) {
	rapid.Check(t, func(draw *rapid.T) {
		small := func(most int) int { return rapid.IntRange(0, most).Draw(draw, "field") }
		var input []byte
		for range 30 {
			m := Message{
				Type: MessageType(1 + small(8)), Flags: Flags(small(255)), Term: Term(small(4)), Seq: uint64(small(20)),
				At: Position{Term: Term(small(3)), Index: Index(small(8))}, Commit: Index(small(12)),
				Leader: Member{Node: NodeID(small(4)), Disk: 1},
			}
			if small(1) == 1 {
				m.Type, m.Entries = MsgAppend, slices.Concat(drawEntries(draw, m.At)...)
			}
			reader := wire.NewReader(encodeMessage(m))
			if decodeMessage(reader); reader.Err() == nil {
				input = append(input, encodeMessage(m)...)
			}
		}
		for opening := range openings {
			stepBytes(t, uint8(opening), input)
		}
	})
}
