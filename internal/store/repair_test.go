package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

func (n *node) flipRandom(name string) { n.fs.FlipBit(name, n.rng.Int64N(1+8*n.fs.FileBytes(name))) }

func (n *node) remove(name string) { n.tamper(func(dir vfs.Dir) error { return dir.Remove(name) }) }

// shorten cuts a file of a stopped node down to some sectors.
func (n *node) shorten(name string, sectors int64) {
	n.tamper(func(dir vfs.Dir) error {
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		front, _ := n.sector().read(file, 0, sectors*int64(n.sector())) // it may be shorter already
		if file, err = dir.Create(name); err != nil {
			return err
		}
		return n.sector().writeAndSync(file, 0, front)
	})
}

// harmRandom damages what is synced, in any way that leaves the votes. It may restart the store.
func (n *node) harmRandom() {
	n.seal()
	n.harmed = true
	n.fs.FlipBit(n.journalName(), n.rng.Int64N(8*n.journal.offset))
	n.fs.FlipBit(identityName, n.rng.Int64N(8*identityBytes))
	restart := n.rng.IntN(2) == 0
	for _, name := range n.dataFiles() {
		switch roll := n.rng.IntN(12); {
		case roll < 4:
			n.flipRandom(name)
		case roll == 4 && restart:
			n.remove(name)
		case roll == 5 && restart:
			n.shorten(name, n.rng.Int64N(4))
		}
	}
	if restart {
		n.fs.Kill()
		if err := n.open(); err != nil { // not mustOpen, whose reads would find it all
			n.t.Fatal(err)
		}
		n.history, n.durable = []world{n.world()}, 0
	}
}

// repairRandom starts a repair, which later actions may overtake.
func (n *node) repairRandom(id raft.GroupID) {
	damaged, g := n.Damage(id).Entries, n.world()[id]
	log := g.stored.Log
	for i, sp := range damaged {
		if sp.From <= log.Base.Index || sp.Through < sp.From || sp.Through > log.Last || (i > 0 && sp.From <= damaged[i-1].Through+1) {
			n.t.Fatalf("damage %v in the log %+v", damaged, log)
		}
	}
	if len(damaged) == 0 || n.groups[id].repairing {
		return
	}
	sp := damaged[n.rng.IntN(len(damaged))]
	from := n.indexBetween(max(sp.From-1, log.Base.Index+1), sp.Through)
	n.Repair(id, g.between(from, n.indexBetween(from, log.Last)), func(err error) {
		if err != nil && len(n.failures) == 0 && !errors.Is(err, ErrDiskFull) {
			n.t.Fatal(err)
		}
	})
}

func (n *node) repair(id raft.GroupID, entries raft.Entries) error {
	err := errors.New("the repair never ended")
	n.Repair(id, entries, func(result error) { err = result })
	n.settle()
	return err
}

// repairAll mends all damage. The store must then be whole, and stay so through a power cut.
func (n *node) repairAll() {
	n.t.Helper()
	for _, id := range n.Groups() {
		g := n.world()[id]
		for before := []Span(nil); ; { // a read passes over no more than is known to be damaged
			if err := n.compareContent(id, g); err != nil {
				n.t.Fatal(err)
			}
			damaged := n.Damage(id).Entries
			if len(damaged) == 0 {
				break
			}
			if err := n.repair(id, g.between(damaged[0].From, g.stored.Log.Last)); err != nil || slices.Equal(before, damaged) {
				n.t.Fatalf("repairing %v: %v", damaged, err)
			}
			before = damaged
		}
		if n.Damage(id).Snapshot {
			n.writeSnapshot(id, raft.Write{Hard: g.stored.Hard}, g.stored.Snapshot.Position, 100)
			n.settle()
		}
	}
	n.harmed = false
	n.crash()
	n.wantNoDamage()
}

func (n *node) wantNoDamage() {
	n.t.Helper()
	for _, id := range n.Groups() {
		if damage := n.Damage(id); damage.Snapshot || damage.Entries != nil {
			n.t.Fatalf("group %d has the damage %v", id, damage)
		}
	}
}

func (n *node) wantSpans(id raft.GroupID, want ...Span) {
	n.t.Helper()
	if got := n.Damage(id).Entries; !slices.Equal(got, want) {
		n.t.Fatalf("damage %v, want %v", got, want)
	}
}

// nodeWithHoles returns a store whose group 1 has ten entries in the journal, and has lost the third and the seventh.
func nodeWithHoles(t *testing.T) *node {
	n := startNode(t, tiny)
	n.seal()
	start := n.journal.offset
	n.append(1, 10, 75)
	n.seal()
	for _, index := range []int64{3, 7} {
		n.fs.FlipBit(n.journalName(), 8*(start+headerBytes+100*index))
	}
	n.harmed = true
	n.crash()
	n.wantSpans(1, Span{3, 3}, Span{7, 7})
	return n
}

func TestHolesOutlastFillsCheckpointsAndRestarts(t *testing.T) {
	n := nodeWithHoles(t)
	for i := range 60 {
		n.append(1, 1, []int{300, 300, 2000}[i%3])
		if n.settle(); i%20 == 0 {
			n.crash()
		}
		n.wantSpans(1, Span{3, 3}, Span{7, 7})
	}
	if first := n.groups[1].log.segments[0]; first.last != 2 {
		t.Fatalf("the first segment is %+v", first)
	}
	n.checkAtRest()
	n.repairAll()
}

func TestDamageShrinksWithTheLog(t *testing.T) {
	for name, c := range map[string]struct {
		write func(*node) raft.Write
		left  []Span
	}{
		"trim":  {func(*node) raft.Write { return raft.Write{Trim: 3} }, []Span{{7, 7}}},
		"reset": {func(*node) raft.Write { return raft.Write{Reset: &raft.Base{}} }, nil},
		"truncation": {func(n *node) raft.Write {
			return raft.Write{Entries: []raft.Entries{n.entries(raft.Position{Term: 2, Index: 7}, 2, 5)}}
		}, []Span{{3, 3}}},
	} {
		t.Run(name, func(t *testing.T) {
			n := nodeWithHoles(t)
			n.write(1, c.write(n))
			n.wantSpans(1, c.left...)
			n.restart()
			n.wantSpans(1, c.left...)
		})
	}
}

func TestRepairTakesOnlyDamagedEntriesOfTheRightTerm(t *testing.T) {
	n := nodeWithHoles(t)
	if err := n.repair(1, n.entries(raft.Position{Term: 2, Index: 1}, 12, 75)); err != nil {
		t.Fatal(err)
	}
	n.wantSpans(1, Span{3, 3}, Span{7, 7})
	rightOnlyWhereDamaged := slices.Concat(n.entries(raft.Position{Term: 1, Index: 1}, 2, 9), n.world()[1].between(3, 3))
	if err := n.repair(1, rightOnlyWhereDamaged); err != nil {
		t.Fatal(err)
	}
	n.crash()
	n.wantSpans(1, Span{7, 7})
}

func TestRepairYieldsToATruncation(t *testing.T) {
	n := nodeWithHoles(t)
	old, ended := n.world()[1].between(3, 7), false
	n.Repair(1, old, func(err error) { ended = err == nil })
	n.write(1, raft.Write{Entries: []raft.Entries{n.entries(raft.Position{Term: 2, Index: 2}, 9, 5)}})
	if err := n.repair(1, old); !errors.Is(err, errRepairing) || !ended {
		t.Fatalf("the first repair ended: %v; the second gave %v", ended, err)
	}
	n.harmed = false
	n.checkAtRest()
	n.crash()
}

func TestReplicasDamagedInOneSpanRepairEachOther(t *testing.T) {
	a := startNode(t, Options{BulkBytes: 1 << 10, MaxOpenFiles: 3})
	a.append(1, 20, 75)
	a.seal()
	a.harmed = true
	b := a.fork()
	for n, index := range map[*node]int64{a: 5, b: 6} {
		n.fs.FlipBit(n.files(".segment")[0], 8*(100*index-20))
		n.crash()
		if len(n.reports) != 1 || n.reports[0].From != raft.Index(index) {
			t.Fatalf("reports %v, want one of entry %d", n.reports, index)
		}
	}
	for _, pair := range [][2]*node{{a, b}, {b, a}} {
		damaged := pair[0].Damage(1).Entries[0]
		entries, err := pair[1].read(1, damaged.From, damaged.Through, 1<<20)
		if err = errors.Join(err, pair[0].repair(1, entries)); err != nil {
			t.Fatal(err)
		}
		pair[0].harmed = false
		pair[0].crash()
	}
}

func TestSegmentSurvivesItsHeaderAndEitherIndex(t *testing.T) {
	n := filledNode(t)
	seg := n.groups[1].log.segments[0]
	for _, offset := range []int64{3, seg.indexAt + 2, seg.bytes - 2} {
		fork := n.fork()
		fork.fs.FlipBit(fileID{1, seg.file, segmentFile}.String(), 8*offset)
		fork.mustOpen()
	}
}

func TestWritingGoesOnInALostSegment(t *testing.T) {
	n := startNode(t, tiny)
	n.append(1, 2, 600)
	n.seal()
	n.remove(n.files(".segment")[0])
	n.harmed = true
	n.mustOpen()
	n.append(1, 6, 600)
	n.append(2, 2, 600)
	n.seal()
	n.crash()
	n.wantSpans(1, Span{1, 2})
	if segments := n.groups[1].log.segments; segments[0].file == segments[1].file {
		t.Fatal("the lost file's number was used again")
	}
	n.repairAll()
}

// mendingScript finds damage, repairs it and renews the disk id, among other work.
func mendingScript(n *node) {
	n.Renew(func() {})
	n.Renew(func() {})
	n.append(1, 1, 1100)
	for i := 0; i < 120 && len(n.failures) == 0; i++ {
		if n.act(); i%8 == 0 {
			n.Tick()
			n.repairRandom(1)
		}
	}
	n.settle()
	for _, g := range n.groups {
		if g.repairing && !n.Full() {
			n.t.Fatal("a repair never ended")
		}
	}
}

func TestFaultAtEveryOperationOfMending(t *testing.T) {
	for name, fault := range map[string]func(*node) error{
		"power loss": (*node).losePower,
		"kill":       (*node).die,
		"failure":    func(*node) error { return errInjected },
		"full disk":  (*node).fillDisk,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := filledNode(t)
			segments := n.files(".segment")
			n.remove(segments[0])
			n.remove(fileID{1, n.groups[1].log.openSegment().file, segmentFile}.String())
			n.fs.FlipBit(segments[1], 8*100)
			n.fs.FlipBit(n.files(".snapshot")[0], 8*100)
			n.history, n.durable, n.harmed = []world{n.world()}, 0, true
			n.options.ScrubPauseTicks = 1
			atEveryOperationOn(n, mendingScript, fault)
		})
	}
}
