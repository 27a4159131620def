package engine

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/fuzztest"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A pair is two engines on one thread, with no delays.
type pair struct {
	t       testing.TB
	engines [2]*Engine
	events  []func()
	now     raft.Time
	// tap is shown each packet, and reports whether to deliver it.
	tap func(to int, packet []byte) bool
}

// A side is one engine's network, runner and app, and the machine of all its groups.
type side struct {
	*pair
	index int
}

func (s side) post(event func()) {
	s.events = append(s.events, func() {
		e := s.engines[s.index]
		e.Advance(s.now)
		event()
		e.Flush()
	})
}

func (s side) Send(to raft.NodeID, parts [][]byte) {
	packet, other := bytes.Join(parts, nil), side{s.pair, 1 - s.index}
	if _, err := new(content).open(packet, 255); err != nil {
		s.t.Fatalf("node %d sent a packet that cannot be opened: %v", s.index+1, err)
	}
	if int(to) == other.index+1 && (s.tap == nil || s.tap(other.index, packet)) {
		other.post(func() { s.engines[other.index].Receive(raft.NodeID(s.index+1), packet) })
	}
}

func (s side) Run(work, done func())                  { s.post(func() { work(); done() }) }
func (side) SetPeers(map[raft.NodeID]string)          {}
func (side) SetCluster(uint64)                        {}
func (s side) Opened(r *Replica)                      { r.Attach(s, MachineOptions{Inline: true}) }
func (side) Changed()                                 {}
func (side) Apply(raft.Entries) error                 { return nil }
func (side) Snapshot() (func(io.Writer) error, error) { return WriteBytes([]byte("state")), nil }

func (side) Restore(_ raft.Position, r io.Reader) (func() error, error) {
	_, err := io.Copy(io.Discard, r)
	return nil, err
}

func newPair(t testing.TB) *pair {
	p := &pair{t: t}
	for i := range p.engines {
		s := side{p, i}
		e, err := Open(Options{
			Store:   store.Options{FS: vfs.NewMemory(), Runner: s, Rand: rand.New(rand.NewPCG(uint64(i), 0)), Node: raft.NodeID(i + 1), ScrubBytesPerTick: -1},
			Network: s, App: s, Peers: map[raft.NodeID]string{1: "a:1", 2: "b:1"}, UnixMilli: func() int64 { return 1 },
		})
		if p.engines[i] = e; err != nil {
			t.Fatal(err)
		}
	}
	return p
}

// beat lets some heartbeats pass. A lie may start an argument that never ends, so each has only so many events.
func (p *pair) beat(count int) {
	for range count {
		p.now += 100 * time.Millisecond
		side{p, 0}.post(func() {})
		side{p, 1}.post(func() {})
		for left := 200; len(p.events) > 0 && left > 0; left-- {
			event := p.events[0]
			p.events = p.events[1:]
			event()
		}
	}
}

// The story takes a pair through founding, a new group, a snapshot that is sent, reads and a hand-over. A heartbeat follows each step.
var story = []func(one, two *Engine){
	nil, nil, nil, nil,
	func(one, two *Engine) {
		one.CreateGroup("group", Plan{Voters: []raft.NodeID{1}}, false, time.Second, func(error) {})
		two.CreateGroup("other", Plan{}, false, time.Second, func(error) {})
	},
	nil, appendAndTrim, appendAndTrim, appendAndTrim,
	func(one, _ *Engine) { one.PlaceNode(groupOf(one).id, 2, Voter, time.Second, func(error) {}) },
	nil, nil,
	func(one, two *Engine) {
		groupOf(two).Barrier(time.Second, func(error) {})
		groupOf(two).Tell(1, []byte("message"))
		one.SurveyGroups()
		two.PreferLeader(groupOf(two).id)
		_ = groupOf(one).Transfer(2)
	},
}

func groupOf(e *Engine) *Replica {
	record, _ := e.Directory().Group("group")
	return e.Replica(record.ID)
}

func appendAndTrim(one, _ *Engine) {
	r := groupOf(one)
	r.Snapshot(func(error) { r.Trim(r.Applied()) })
	_, _ = r.Append([]byte("entry")) // The fuzz target checks that the story was told.
}

func (p *pair) tell(until func() bool) {
	for i := 0; i < len(story) && !until(); i++ {
		if step := story[i]; step != nil {
			step(p.engines[0], p.engines[1])
		}
		p.beat(1)
	}
}

// sealed returns a packet of a header and items, and entries, with every checksum correct.
func sealed(front, entries []byte) []byte {
	packet := bytes.Clone(front)
	if len(packet) >= headerAt {
		binary.LittleEndian.PutUint32(packet[1:], uint32(len(packet)))
	}
	packet = append(binary.LittleEndian.AppendUint32(packet, crc32.Checksum(packet, castagnoli)), entries...)
	fuzztest.SealEntries(packet[len(front)+crc32.Size:])
	return packet
}

// FuzzPackets replaces one packet of a running cluster. Whatever it says, the nodes
// must take little memory for it, and go on sending packets that can be read.
func FuzzPackets(f *testing.F) {
	p, count := newPair(f), 0
	p.tap = func(_ int, packet []byte) bool {
		var c content
		if _, _ = c.open(packet, 255); len(c.items.Rest()) > 0 {
			end := binary.LittleEndian.Uint32(packet[1:])
			f.Add(uint8(count), packet[:end], packet[end+crc32.Size:])
			count++
		}
		return true
	}
	p.tell(func() bool { return false })
	if p.engines[1].Stats().SnapshotsInstalled == 0 || count > 256 {
		f.Fatalf("the story took %d packets, and node 2 has %+v", count, p.engines[1].Stats())
	}
	// The story has no damage and no recovery, so their items are made up.
	for _, kind := range []itemKind{itemRepairRequest, itemRepairReply, itemSnapshotWanted, itemIntroduction, itemInventory, itemSettlement} {
		l := p.engines[0].link(2)
		l.sendBytes(kind, 1, []byte{1, 1, 2, 1, 0, 0})
		packet := bytes.Join(l.out.seal(), nil)
		f.Add(uint8(count-1), packet[:len(packet)-crc32.Size], []byte{})
		f.Add(uint8(count-2), packet[:len(packet)-crc32.Size], []byte{})
	}
	f.Fuzz(func(t *testing.T, which uint8, front, entries []byte) {
		p, left := newPair(t), int(which)%count
		p.tap = func(to int, packet []byte) bool {
			var c content
			if _, _ = c.open(packet, 255); len(c.items.Rest()) == 0 {
				return true
			}
			if left--; left == -1 {
				side{p, to}.post(func() { p.engines[to].Receive(raft.NodeID(2-to), sealed(front, entries)) })
			}
			return left != -1
		}
		fuzztest.WantAllocationBelow(t, 8<<20+256*(len(front)+len(entries)), func() {
			p.tell(func() bool { return left < 0 })
			p.beat(2)
		})
	})
}
