package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// tiny makes checkpoints, fills, bulk writes and closed segments all frequent.
var tiny = Options{JournalBytes: 32 << 10, SegmentBytes: 4 << 10, BulkBytes: 1 << 10, MaxOpenFiles: 3}

// A world is what a store should hold.
type world map[raft.GroupID]modelGroup

type modelGroup struct {
	stored   raft.Stored
	entries  []raft.Entry // after the base
	snapshot []byte
}

func (g modelGroup) between(from, through raft.Index) (b []byte) {
	base := g.stored.Log.Base.Index
	for _, entry := range g.entries[from-base-1 : through-base] {
		b = append(b, entry...)
	}
	return b
}

func (g modelGroup) after(w raft.Write) modelGroup {
	base := g.stored.Log.Base.Index
	g.entries, g.stored.Log = slices.Clone(g.entries), g.stored.Log.Clone()
	if w.Reset != nil {
		base, g.entries = w.Reset.Index, nil
	}
	for _, entries := range w.Entries {
		for entry := range entries.All() {
			g.entries = append(g.entries[:entry.Index()-base-1], entry)
		}
	}
	g.stored.Apply(w)
	g.entries = g.entries[g.stored.Log.Base.Index-base:]
	return g
}

type queuedJob struct {
	work, done func()
	ran        bool
}

// A node drives a store on one thread, running its jobs in a seeded order, beside a model of it.
type node struct {
	t       testing.TB
	rng     *rand.Rand
	fs      *vfs.Memory
	options Options
	*Store

	queue    []queuedJob
	history  []world // by write sequence number
	durable  raft.WriteSeq
	failures []error
	reports  []*DamageError
	harmed   bool // damage is expected, so compare passes over what Damage lists
}

func newNode(t testing.TB, seed uint64, options Options) *node {
	n := &node{t: t, rng: rand.New(rand.NewPCG(seed, 0)), fs: vfs.NewMemory(), options: options}
	n.history = []world{{}}
	return n
}

func startNode(t testing.TB, options Options) *node {
	n := newNode(t, 1, options)
	n.mustOpen()
	return n
}

// fork returns a stopped node with a copy of n's disk and model.
func (n *node) fork() *node {
	fork := newNode(n.t, n.rng.Uint64(), n.options)
	fork.fs, fork.history, fork.durable = n.fs.Clone(), slices.Clone(n.history), n.durable
	fork.harmed = n.harmed
	return fork
}

func (n *node) Run(work, done func()) { n.queue = append(n.queue, queuedJob{work: work, done: done}) }

// step runs the work or the completion of one job.
func (n *node) step() {
	if len(n.queue) == 0 {
		return
	}
	i := n.rng.IntN(len(n.queue))
	if job := n.queue[i]; job.ran {
		n.queue = slices.Delete(n.queue, i, i+1)
		job.done()
	} else {
		n.queue[i].ran = true
		job.work()
	}
}

func (n *node) settle() {
	for n.Flush(); !n.Idle(); n.Flush() {
		if len(n.queue) == 0 {
			n.t.Fatal("the store is not idle, and has no job to wait for")
		}
		n.step()
	}
}

// seal settles the store and lets it witness its last round.
func (n *node) seal() {
	for n.settle(); !n.journal.sealed || len(n.staged.dirty) > 0; n.settle() {
		n.Tick()
	}
}

func (n *node) open() (err error) {
	options := n.options
	options.FS, options.Runner, options.Rand, options.Node = n.fs, n, n.rng, 1
	options.Failed = func(err error) { n.failures = append(n.failures, err) }
	options.Damaged = func(_ raft.GroupID, cause *DamageError) { n.reports = append(n.reports, cause) }
	options.Durable = func(seq raft.WriteSeq) {
		if seq <= n.durable || len(n.failures) > 0 {
			n.t.Fatalf("write %d reported durable after write %d and failures %v", seq, n.durable, n.failures)
		}
		n.durable = seq
	}
	n.queue, n.failures, n.reports = nil, nil, nil
	n.Store, err = Open(options)
	return err
}

// mustOpen opens the store, which must hold a prefix of the writes with all the durable ones in it.
func (n *node) mustOpen() {
	n.t.Helper()
	if err := n.open(); err != nil {
		n.t.Fatal(err)
	}
	n.adopt()
}

func (n *node) adopt() {
	n.t.Helper()
	var errs []error
	for _, w := range slices.Backward(n.history[n.durable:]) {
		err := n.compare(w)
		if err == nil {
			n.history, n.durable = []world{w}, 0
			return
		}
		errs = append(errs, err)
	}
	n.t.Fatalf("the store matches no state from the last durable one on:\n%v", errors.Join(errs...))
}

func (n *node) restart() {
	n.t.Helper()
	n.settle()
	if err := n.Close(); err != nil {
		n.t.Fatal(err)
	}
	n.mustOpen()
}

func (n *node) crash() {
	n.t.Helper()
	n.fs.Crash(nil)
	n.mustOpen()
}

func (n *node) world() world { return n.history[len(n.history)-1] }

func (n *node) compare(w world) error {
	ids := slices.Sorted(maps.Keys(w))
	if !slices.Equal(n.Groups(), ids) {
		return fmt.Errorf("groups %v, want %v", n.Groups(), ids)
	}
	for _, id := range ids {
		if got, _ := n.Stored(id); !bytes.Equal(encodeStored(got), encodeStored(w[id].stored)) {
			return fmt.Errorf("group %d: %+v, want %+v", id, got, w[id].stored)
		}
	}
	for _, id := range ids {
		if err := n.compareContent(id, w[id]); err != nil {
			return fmt.Errorf("group %d: %w", id, err)
		}
	}
	return nil
}

func encodeStored(s raft.Stored) []byte {
	return raft.AppendSnapshot(raft.AppendOutline(raft.AppendHardState(nil, s.Hard), s.Log), s.Snapshot)
}

func (n *node) compareContent(id raft.GroupID, want modelGroup) error {
	log := want.stored.Log
	for from := log.Base.Index + 1; from <= log.Last; {
		got, err := n.read(id, from, log.Last, 1<<20)
		if damaged := n.groups[id].nextDamage(from); n.harmed && damaged.From <= from {
			_, from = wantDamage(n.t, err), damaged.Through+1
			continue
		}
		if err != nil {
			return err
		}
		last := got.Last().Index()
		if !bytes.Equal(got, want.between(from, last)) {
			return fmt.Errorf("entries %d to %d differ", from, last)
		}
		from = last + 1
	}
	reader := n.OpenSnapshot(id)
	got, err := readSnapshot(reader)
	if reader.Close(); err != nil && n.harmed && n.Damage(id).Snapshot {
		return nil
	}
	if err == nil && !bytes.Equal(got, want.snapshot) {
		err = errors.New("the snapshot differs")
	}
	return err
}

func readSnapshot(r *SnapshotReader) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(r, 0, r.Snapshot().Bytes))
}

func (n *node) read(id raft.GroupID, from, through raft.Index, maxBytes int) (entries raft.Entries, err error) {
	done := false
	n.Read(id, from, through, maxBytes, func(got raft.Entries, failure error) { entries, err, done = got, failure, true })
	if done {
		n.t.Fatal("Read answered inline")
	}
	for !done {
		n.step()
	}
	return entries, err
}

// record adds a state to the history, for the write that the store numbered seq.
func (n *node) record(seq raft.WriteSeq, change func(world)) {
	if int(seq) != len(n.history) {
		n.t.Fatalf("write %d got the number %d", len(n.history), seq)
	}
	next := maps.Clone(n.world())
	change(next)
	n.history = append(n.history, next)
}

func (n *node) write(id raft.GroupID, w raft.Write) {
	n.record(n.Write(id, w), func(groups world) { groups[id] = groups[id].after(w) })
}

func (n *node) delete(id raft.GroupID) {
	n.record(n.Delete(id), func(groups world) { delete(groups, id) })
}

// writeSnapshot adds to w a snapshot at a position, unless its file cannot be written.
func (n *node) writeSnapshot(id raft.GroupID, w raft.Write, at raft.Position, size int) {
	content, writer := n.payload(size), n.NewSnapshot(id)
	_, _ = writer.Write(content) // Finish repeats the error
	file, written, err := writer.Finish()
	if err != nil {
		return
	}
	w.Snapshot = &raft.Snapshot{Position: at, File: file, Bytes: written}
	n.write(id, w)
	n.setSnapshotContent(id, content)
}

func (n *node) setSnapshotContent(id raft.GroupID, content []byte) {
	g := n.world()[id]
	g.snapshot = content
	n.world()[id] = g
}

func (n *node) payload(size int) []byte {
	b := make([]byte, 0, size+8)
	for len(b) < size {
		b = le.AppendUint64(b, n.rng.Uint64())
	}
	return b[:size]
}

func (n *node) entries(first raft.Position, count, size int) (entries raft.Entries) {
	for ; count > 0; count, first.Index = count-1, first.Index+1 {
		entries = raft.AppendEntry(entries, first, raft.KindData, n.payload(size))
	}
	return entries
}

// append stages entries at the end of a log.
func (n *node) append(id raft.GroupID, count, size int) {
	stored := n.world()[id].stored
	first := raft.Position{Term: max(1, stored.Log.End().Term), Index: stored.Log.Last + 1}
	n.write(id, raft.Write{Hard: stored.Hard, Entries: []raft.Entries{n.entries(first, count, size)}})
}

// files returns the names that have a suffix.
func (n *node) files(suffix string) []string {
	names, _ := n.fs.List()
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (n *node) dataFiles() []string { return slices.Concat(n.files(".segment"), n.files(".snapshot")) }

// tamper changes the files of a stopped node.
func (n *node) tamper(change func(vfs.Dir) error) {
	n.t.Helper()
	n.fs.Kill()
	dir, err := n.fs.Lock()
	if err != nil {
		n.t.Fatal(err)
	}
	if err := errors.Join(change(dir), dir.Sync()); err != nil {
		n.t.Fatal(err)
	}
	n.fs.Kill()
}

func (n *node) overwrite(name string, offset int64, b []byte) {
	n.t.Helper()
	n.tamper(func(dir vfs.Dir) error {
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		return n.sector().writeAndSync(file, offset, b)
	})
}

func (n *node) sector() sectorSize { return sectorSize(n.fs.SectorBytes()) }

func (n *node) journalName() string { return journalNames[n.journal.generation%2] }

func wantDamage(t testing.TB, err error) *DamageError {
	t.Helper()
	damage, ok := errors.AsType[*DamageError](err)
	if !ok {
		t.Fatalf("got %v, want a DamageError", err)
	}
	return damage
}
