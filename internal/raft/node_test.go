package raft

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/wire"
)

// A node is a replica's Host, and its disk.
type node struct {
	*cluster
	process
	self Member

	// stored and entries are what is durable.
	stored  Stored
	entries map[Index]Entry
	// A write takes syncTime, and a stalled disk completes none by itself.
	syncTime              time.Duration
	stalled, readsStalled bool

	runs, copiesBegun, installs int
}

// A process is what a crash takes away.
type process struct {
	raft          *Raft
	paused, dirty bool
	seq           WriteSeq
	queue         []queuedWrite
	loads         []func()
	snapshot      Snapshot
	copies        []*snapshotCopy
	peers         [maxNodes + 1]peer
	checked       checkpoint
}

const maxNodes = 7

type peer struct {
	member     Member
	run        int
	heard      Time
	up, missed bool
	inFlight   int
}

type queuedWrite struct {
	Write
	seq WriteSeq
	due Time
}

type snapshotCopy struct {
	to       Member
	base     Base
	snapshot Snapshot
}

func (n *node) String() string {
	r := n.raft
	if r == nil {
		return fmt.Sprintf("%v: down", n.self)
	}
	return fmt.Sprintf("%v: %v term=%d base=%v end=%v commit=%d durable=%d floor=%v quiet=%v %v",
		n.self, r.Role(), r.Term(), r.Log().Base.Position, r.Log().End(), r.Commit(), r.Durable(), r.floor, r.IsQuiet(), r.Config())
}

func (n *node) start() {
	n.runs++
	n.process = process{snapshot: n.stored.Snapshot}
	n.raft = New(Options{
		Self: n.self, Host: n, Rand: n.rand, Timing: DefaultTiming,
		MaxAppendBytes: n.batchBytes, MaxInFlightBytes: n.windowBytes, EagerCommit: n.eagerCommit,
	}, n.stored)
	n.check()
}

func (n *node) crash() { n.process = process{} }

// do takes one step, which a later flush follows.
func (n *node) do(step func(*Raft)) {
	step(n.raft)
	n.dirty = true
	if err := n.raft.Err(); err != nil {
		n.failf("%v stopped: %v", n.self, err)
	}
	n.check()
}

func (n *node) flush() {
	if n.dirty {
		n.do((*Raft).Flush)
		n.dirty = false
	}
}

// work does all that is due, and reports whether there was anything.
func (n *node) work() bool {
	if n.paused {
		return false
	}
	busy := n.dirty
	n.flush()
	for ; !n.readsStalled && len(n.loads) > 0; busy = true {
		n.finishLoad()
	}
	for ; !n.stalled && len(n.queue) > 0 && n.queue[0].due <= n.now; busy = true {
		n.sync()
	}
	return busy
}

func (n *node) deadline() Time {
	switch {
	case n.paused:
		return Never
	case n.syncTime > 0 && !n.stalled && len(n.queue) > 0:
		return min(n.raft.Deadline(), n.queue[0].due)
	default:
		return n.raft.Deadline()
	}
}

// sync completes the oldest write.
func (n *node) sync() {
	w := n.queue[0]
	n.queue = n.queue[1:]
	n.store(w.Write)
	n.do(func(r *Raft) { r.Persisted(w.seq) })
}

func (n *node) store(w Write) {
	n.checkWrite(w)
	n.stored.Apply(w)
	for _, run := range w.Entries {
		for entry := range run.All() {
			n.entries[entry.Index()] = entry
		}
	}
}

func (n *node) finishLoad() {
	finish := n.loads[0]
	n.loads = n.loads[1:]
	finish()
}

// retire leaves a tombstone, and starts again from it.
func (n *node) retire() {
	tombstone := n.raft.Retire()
	for _, w := range n.queue {
		n.store(w.Write)
	}
	n.store(tombstone)
	n.start()
}

// compact takes a snapshot of all that it may, and trims no further than limit.
func (n *node) compact(limit Index) {
	n.do(func(r *Raft) {
		index := min(r.Commit(), r.Durable())
		var fresh *Snapshot
		if index > n.snapshot.Index {
			fresh = &Snapshot{Position: r.Log().BaseAt(index).Position, File: uint64(index)}
			n.snapshot = *fresh
		}
		r.Compact(fresh, min(index, limit))
	})
}

// listen takes another node's heartbeat, or notes its absence.
func (n *node) listen(from *node) {
	p := &n.peers[from.self.Node]
	if !n.reaches(from, n) {
		if n.now-p.heard > DefaultTiming.Election {
			n.losePeer(from.self.Node)
		}
		return
	}
	if p.run != from.runs {
		n.losePeer(from.self.Node)
	}
	p.member, p.run, p.heard = from.self, from.runs, n.now
	if p.missed {
		p.missed = false
		n.do((*Raft).Wake)
	}
	if !p.up {
		p.up = true
		n.do(func(r *Raft) { r.PeerUp(from.self.Node) })
	}
}

func (n *node) losePeer(id NodeID) {
	if p := &n.peers[id]; p.up {
		p.up = false
		n.do(func(r *Raft) { r.PeerLost(id) })
	}
}

// offerSnapshots keeps one packet under way for each copy that is wanted.
// While it is held back, the copy is slow but its pieces still pass.
func (n *node) offerSnapshots() {
	n.copies = slices.DeleteFunc(n.copies, func(s *snapshotCopy) bool { return !n.raft.WantsSnapshot(s.to, s.base.Position) })
	for _, s := range n.copies {
		term, to := n.raft.Term(), n.node(s.to.Node)
		if !slices.ContainsFunc(n.packets, func(p packet) bool { return p.copy == s }) {
			n.post(packet{Message: Message{From: n.self, To: s.to, Term: term}, copy: s})
		} else if n.reaches(n, to) && n.reaches(to, n) && to.raft.HeardSnapshot(n.self, term) {
			n.raft.HeardSnapshot(s.to, term)
		}
	}
}

func (n *node) Now() Time { return n.now }

// Send passes the message through its codec, as a real host does.
func (n *node) Send(m Message) {
	n.checkSend(m)
	reader := wire.NewReader(encodeMessage(m))
	received := decodeMessage(reader)
	if reader.Err() != nil {
		n.failf("%v cannot be read back", m)
	}
	received.From, received.To = m.From, m.To
	n.post(packet{Message: received})
}

func decodeMessage(r *wire.Reader) Message { return ReadMessage(r, r) }

func encodeMessage(m Message) []byte { return append(AppendMessageHeader(nil, m), m.Entries...) }

func (n *node) Write(w Write) WriteSeq {
	n.seq++
	w.Entries = slices.Clone(w.Entries)
	n.queue = append(n.queue, queuedWrite{Write: w, seq: n.seq, due: n.now + n.syncTime})
	return n.seq
}

func (n *node) Load(to Member, from, through Index, maxBytes int) {
	if from <= n.stored.Log.Base.Index || from > through || through > n.raft.Durable() {
		n.failf("%v loads %d to %d, which is not on its disk", n.self, from, through)
	}
	var entries Entries
	for index := from; index <= through && len(entries) <= maxBytes; index++ {
		entries = append(entries, n.entries[index]...)
	}
	n.loads = append(n.loads, func() { n.do(func(r *Raft) { r.Loaded(to, entries.Through(through, maxBytes)) }) })
}

func (n *node) SendSnapshot(to Member) Position {
	log := n.raft.Log()
	if log.Base.Index == 0 {
		n.failf("%v sends a snapshot though it has trimmed nothing", n.self)
	}
	s := &snapshotCopy{to: to, base: log.Base, snapshot: n.snapshot}
	if !n.retainLog {
		s.base = log.BaseAt(n.snapshot.Index)
	}
	n.copies = append(slices.DeleteFunc(n.copies, func(old *snapshotCopy) bool { return old.to == to }), s)
	n.copiesBegun++
	return s.base.Position
}

func (n *node) Contact(m Member) (Time, bool) {
	if m.Node > maxNodes || n.peers[m.Node].member != m {
		return 0, false
	}
	return n.peers[m.Node].heard, n.peers[m.Node].up
}

func (n *node) Delay(Member) Time { return 0 }

func (n *node) InFlight(id NodeID, bytes int) { n.peers[id].inFlight += bytes }

func (n *node) Congested(id NodeID) bool { return n.peers[id].inFlight >= n.linkBytes }
