package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// operations returns what the disk is asked to do during action.
func (n *node) operations(action func()) (ops []vfs.Op) {
	n.fs.SetHook(func(op vfs.Op) error {
		ops = append(ops, op)
		return nil
	})
	defer n.fs.SetHook(nil)
	action()
	return ops
}

func bytesMoved(ops []vfs.Op, kind vfs.OpKind) (total int) {
	for _, op := range ops {
		if op.Kind == kind {
			total += op.Bytes
		}
	}
	return total
}

func TestSmallRoundIsOneWriteAndOneSync(t *testing.T) {
	n := startNode(t, journalOnly)
	n.seal()
	ops := n.operations(func() {
		for id := range raft.GroupID(50) {
			n.append(id, 10, 145)
		}
		if want := 50 * 10 * 170; n.Backlog() != want {
			t.Errorf("backlog %d, want %d", n.Backlog(), want)
		}
		n.settle()
	})
	if len(ops) != 2 || ops[0].Kind != vfs.OpWrite || ops[1].Kind != vfs.OpSync || n.durable != 50 {
		t.Fatalf("%d writes became durable by %v", n.durable, ops)
	}
}

func TestBulkBytesReachTheDiskOnce(t *testing.T) {
	n := startNode(t, journalOnly)
	const rounds, size = 20, 300 << 10
	ops := n.operations(func() {
		for range rounds {
			n.append(1, 1, size)
			n.seal()
		}
	})
	if written := bytesMoved(ops, vfs.OpWrite); written > rounds*size*102/100 {
		t.Fatalf("%d bytes written for %d", written, rounds*size)
	}
	n.crash()
}

func TestEntriesLargerThanEveryBuffer(t *testing.T) {
	for _, bulkBytes := range []int{1 << 10, 1 << 30} {
		options := tiny
		options.BulkBytes = bulkBytes
		n := startNode(t, options)
		n.append(1, 2, 2*transferBytes+77)
		n.settle()
		n.append(1, 1, 5)
		n.checkAtRest()
		n.crash()
	}
}

func TestNoWriteTouchesLiveSyncedSectors(t *testing.T) {
	n := startNode(t, tiny)
	ends := map[string]int64{}
	for _, op := range n.operations(func() {
		for i := range 200 {
			n.append(raft.GroupID(i%3), 1, n.rng.IntN(1500))
			n.settle()
		}
	}) {
		if op.Kind != vfs.OpWrite {
			continue
		}
		end, reused := op.Offset+int64(op.Bytes), op.Offset == 0
		if strings.HasPrefix(op.Name, "journal") {
			end = op.Offset + 1 // zeros that were written ahead hold nothing
		} else {
			reused = false
		}
		if op.Offset < ends[op.Name] && !reused {
			t.Fatalf("%+v overlaps the bytes before %d", op, ends[op.Name])
		}
		ends[op.Name] = end
	}
}

func TestJournalAndMemoryStayBoundedUnderTricklingGroups(t *testing.T) {
	options := tiny
	options.JournalBytes = 256 << 10
	n := startNode(t, options)
	n.append(999, 1, 5) // it never writes again, and must pin nothing
	for round := range 600 {
		for range 5 {
			id := raft.GroupID(n.rng.IntN(100))
			n.append(id, 1, 300)
			n.write(id, raft.Write{Trim: max(n.lastIndex(id), 10) - 10})
		}
		clear(n.history[:n.durable])
		for n.Flush(); n.inFlight || n.hasStaged(); n.Flush() {
			n.step()
		}
		used := n.fs.FileBytes(journalNames[0]) + n.fs.FileBytes(journalNames[1])
		if used > int64(options.JournalBytes)*5/4 || n.tailBytes > options.JournalBytes/3 {
			t.Fatalf("round %d: the journal has %d bytes, and tails %d", round, used, n.tailBytes)
		}
	}
	n.checkAtRest()
	n.crash()
}

func TestRoundsWaitForStalledFills(t *testing.T) {
	n := startNode(t, tiny)
	var stalled []queuedJob
	for range 40 {
		n.append(1, 1, 500)
		queued := len(n.queue)
		if n.Flush(); len(n.fills.wave) > 0 && stalled == nil {
			last := len(n.queue) - 1
			stalled, n.queue = slices.Clone(n.queue[last:]), n.queue[:last]
		}
		for len(n.queue) > queued {
			n.step()
		}
	}
	if n.tailBytes > tiny.JournalBytes/3 || n.Backlog() == 0 {
		t.Fatalf("tails of %d bytes and a backlog of %d", n.tailBytes, n.Backlog())
	}
	n.queue = stalled
	n.checkAtRest()
}

func TestFillIsVoidOnceItsEntriesAreTrimmedAndReplaced(t *testing.T) {
	options := tiny
	options.BulkBytes = 1 << 20
	n := startNode(t, options)
	n.seal()
	n.append(1, 5, 500)
	n.Flush()
	fill := n.queue[1]
	n.queue = n.queue[:1]
	for _, w := range []raft.Write{
		{Trim: 5},
		{Reset: &raft.Base{}, Entries: []raft.Entries{n.entries(raft.Position{Term: 2, Index: 1}, 6, 10)}},
	} {
		n.write(1, w)
		for n.Flush(); len(n.queue) > 0; n.Flush() {
			n.step()
		}
	}
	n.queue = append(n.queue, fill)
	n.checkAtRest()
	n.crash()
}

func TestTenThousandQuietGroupsNeedNoFiles(t *testing.T) {
	n := startNode(t, Options{})
	noop := raft.AppendEntry(nil, raft.Position{Term: 1, Index: 1}, raft.KindNoop)
	want := world{}
	for id := range raft.GroupID(10_000) {
		w := raft.Write{Hard: raft.HardState{Term: 1}, Entries: []raft.Entries{noop}}
		n.Write(id, w)
		want[id] = modelGroup{}.after(w)
	}
	n.settle()
	n.history, n.durable = []world{want}, 0
	n.restart()
	if files, used := n.files(""), n.fs.UsedBytes(); len(files) != 3 || used > 10_000*300 {
		t.Fatalf("%d files of %d bytes", len(files), used)
	}
}

func TestStartAndRandomReadsDoNotGrowWithTheLog(t *testing.T) {
	n := startNode(t, Options{JournalBytes: 64 << 10, SegmentBytes: 1 << 20})
	for range 40 {
		n.append(1, 1000, 145)
		n.settle()
	}
	n.restart()
	n.seal()
	n.fs.Crash(nil)
	ops := n.operations(func() {
		if err := n.open(); err != nil {
			t.Fatal(err)
		}
	})
	if read := bytesMoved(ops, vfs.OpRead); read > 64<<10 {
		t.Errorf("Open read %d bytes", read)
	}
	for range 100 {
		index := n.indexBetween(1, 40_000)
		ops := n.operations(func() {
			if got, err := n.read(1, index, 40_000, 1); err != nil || !bytes.Equal(got, n.world()[1].between(index, index)) {
				t.Fatalf("entry %d: %d bytes and %v", index, len(got), err)
			}
		})
		if read := bytesMoved(ops, vfs.OpRead); read > 8<<10 {
			t.Fatalf("entry %d cost %d bytes", index, read)
		}
	}
	if got, _ := n.read(1, 100, 40_000, 512<<10); len(got) < 500<<10 {
		t.Errorf("a sequential read got only %d bytes", len(got))
	}
}

func TestTrimFreesSegmentsOnceNobodyReadsThem(t *testing.T) {
	n := startNode(t, tiny)
	n.append(1, 20, 1000)
	n.settle()
	if files, bytes := len(n.files(".segment")), n.LogBytes(1); files != 5 || bytes < 20*1025 || bytes > 21*1025 {
		t.Fatalf("%d segments of %d bytes", files, bytes)
	}
	var got raft.Entries
	want := n.world()[1].between(1, 2)
	n.Read(1, 1, 2, 1<<20, func(entries raft.Entries, _ error) { got = entries })
	read := n.queue
	n.queue = nil
	n.write(1, raft.Write{Trim: 17})
	for n.Flush(); len(n.queue) > 0; {
		n.step()
	}
	if files := n.files(".segment"); len(files) != 2 {
		t.Fatalf("segments %v, want the last and the one being read", files)
	}
	n.queue = read
	n.checkAtRest()
	if !bytes.Equal(got, want) {
		t.Fatal("the read lost its entries")
	}
	for from, want := range map[raft.Index]error{17: ErrTrimmed, 18: nil, 21: ErrPastEnd} {
		if _, err := n.read(1, from, 30, 1); !errors.Is(err, want) {
			t.Errorf("reading %d: %v, want %v", from, err, want)
		}
	}
}

func TestFoundingRecordIsDurableWhenSaved(t *testing.T) {
	n := startNode(t, tiny)
	disk := n.Disk()
	for _, record := range []string{"first", "second"} {
		before, saved := n.Founding(), false
		n.append(1, 1, 10)
		n.Flush()
		n.SaveFounding([]byte(record), func() { saved = true })
		if !bytes.Equal(n.Founding(), before) {
			t.Fatal("the record showed before it was durable")
		}
		for len(n.queue) > 0 && !saved {
			n.step()
		}
		for range 2 { // from a round, and then from a checkpoint
			n.crash()
			if !saved || string(n.Founding()) != record || n.Disk() != disk || disk == 0 {
				t.Fatalf("saved %v, record %q, disk %x after %x", saved, n.Founding(), n.Disk(), disk)
			}
		}
	}
}

func TestEntriesThatArriveDuringAFillKeepTheirBuffers(t *testing.T) {
	n := startNode(t, journalOnly)
	appendRounds := func(rounds int) {
		for range rounds {
			n.append(1, 1, 30<<10)
			for n.Flush(); n.inFlight; {
				job := n.queue[0]
				n.queue = n.queue[1:]
				job.work()
				job.done()
			}
		}
	}
	n.seal()
	for len(n.fills.wave) == 0 {
		appendRounds(1)
	}
	fill := n.queue
	n.queue = nil
	appendRounds(12)
	n.queue, n.fills.ripe = fill, nil // no second fill, so that the tail stays in memory
	n.settle()
	appendRounds(60)
	n.checkAtRest()
}
