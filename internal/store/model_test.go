package store

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

var seeds = flag.Uint64("seeds", 100, "runs of the model test")

// act does one random thing that an engine might.
func (n *node) act() {
	id := raft.GroupID(n.rng.IntN(1 + n.rng.IntN(6)))
	switch roll := n.rng.IntN(100); {
	case roll < 25:
		n.writeRandom(id)
	case roll < 26:
		n.delete(id)
	case roll < 34:
		n.readRandom(id)
	case roll < 36:
		n.Tick()
	case roll < 40 && n.harmed:
		n.repairRandom(id)
	case roll < 55:
		n.Flush()
	default:
		n.step()
		n.step()
	}
}

func (n *node) indexBetween(low, high raft.Index) raft.Index {
	return low + raft.Index(n.rng.IntN(int(high-low)+1))
}

func (n *node) writeRandom(id raft.GroupID) {
	stored := n.world()[id].stored
	log, w := stored.Log, raft.Write{Hard: stored.Hard}
	w.Hard.Commit++
	next := raft.Position{Term: max(1, log.End().Term), Index: log.Last + 1}
	roll := n.rng.IntN(100)
	if roll < 15 {
		w.Hard.Term, w.Hard.Vote = max(w.Hard.Term, next.Term)+1, raft.Member{Node: 2, Disk: raft.DiskID(n.rng.Uint64())}
		next.Term = w.Hard.Term
	}
	switch {
	case roll < 1: // a tombstone
		w.Reset, w.Snapshot = &raft.Base{}, &raft.Snapshot{}
		n.write(id, w)
		n.setSnapshotContent(id, nil)
		return
	case roll < 4:
		next.Index = n.indexBetween(1, log.Last+20)
		w.Reset = &raft.Base{Position: raft.Position{Term: next.Term, Index: next.Index - 1}}
		log = raft.NewOutline(*w.Reset)
	case roll < 11:
		next.Index = n.indexBetween(log.Base.Index+1, log.Last+1)
	}
	last := log.Last
	for range n.rng.IntN(3) {
		count := 1 + n.rng.IntN(4)
		entries := n.entries(next, count, n.rng.IntN([]int{8, 60, 200, 200, 900}[n.rng.IntN(5)]))
		next.Index += raft.Index(count)
		if n.rng.IntN(20) == 0 {
			config := raft.Config{Voters: []raft.Member{w.Hard.Vote}, Generation: n.rng.Uint64()}
			entries = raft.AppendEntry(entries, next, raft.KindConfig, raft.AppendConfig(nil, config))
			next.Index++
		}
		w.Entries, last = append(w.Entries, entries), next.Index-1
	}
	if n.rng.IntN(12) == 0 {
		n.Recycle(id, id%2 == 0)
		w.Trim = min(last, n.indexBetween(log.Base.Index, last+5))
	}
	if n.rng.IntN(20) == 0 {
		n.writeSnapshot(id, w, raft.Position{Term: next.Term, Index: last}, n.rng.IntN(1500))
	} else {
		n.write(id, w)
	}
}

// readRandom starts a read, which later actions may overtake.
func (n *node) readRandom(id raft.GroupID) {
	g := n.world()[id]
	log := g.stored.Log
	from := n.indexBetween(max(1, log.Base.Index), log.Last+1)
	through, maxBytes := n.indexBetween(from, log.Last+2), 1<<n.rng.IntN(14)
	durable := !slices.ContainsFunc(n.history[n.durable:], func(w world) bool {
		then := w[id]
		return from <= log.Base.Index || from > log.Last || from <= then.stored.Log.Base.Index || from > then.stored.Log.Last ||
			&then.entries[from-then.stored.Log.Base.Index-1][0] != &g.entries[from-log.Base.Index-1][0]
	})
	n.Read(id, from, through, maxBytes, func(got raft.Entries, err error) {
		var ok bool
		switch {
		case errors.Is(err, vfs.ErrCrashed) || errors.Is(err, errInjected) || errors.Is(err, syscall.ENOSPC):
			ok = true
		case from <= log.Base.Index:
			ok = errors.Is(err, ErrTrimmed)
		case !durable:
			ok = errors.Is(err, ErrPastEnd)
		case err != nil:
			_, damaged := errors.AsType[*DamageError](err)
			ok = damaged && n.harmed
		default:
			last := got.Last().Index()
			ok = last <= through && (last == from || len(got) <= maxBytes) && bytes.Equal(got, g.between(from, last))
		}
		if !ok {
			n.t.Fatalf("reading %d to %d of %+v gave %d bytes and error %v", from, through, log, len(got), err)
		}
	})
}

var errInjected = errors.New("injected failure")

// atOperation calls fault in place of the disk's operation with a number, from 1, and returns the running count.
func (n *node) atOperation(number int, fault func() error) (count *int) {
	count = new(int)
	n.fs.SetHook(func(vfs.Op) error {
		if *count++; *count == number {
			return fault()
		}
		return nil
	})
	return count
}

func (n *node) losePower() error {
	n.fs.Crash(n.rng)
	return nil
}

func (n *node) die() error {
	n.fs.Kill()
	return nil
}

// recoverThroughCrashes opens the store after several attempts that may be cut short.
func (n *node) recoverThroughCrashes() {
	n.t.Helper()
	for range n.rng.IntN(4) {
		n.atOperation(1+n.rng.IntN(25), []func() error{n.losePower, n.die}[n.rng.IntN(2)])
		err := n.open()
		n.fs.SetHook(nil)
		if err == nil {
			n.adopt()
			n.fs.Crash(n.rng) // what Open showed must stay
		} else if !errors.Is(err, vfs.ErrCrashed) {
			n.t.Fatal(err)
		}
	}
	n.fs.SetHook(nil)
	n.mustOpen()
}

// checkAtRest settles the store, which must then match the model and have nothing to spare.
func (n *node) checkAtRest() {
	n.t.Helper()
	n.seal()
	if err := n.compare(n.world()); err != nil || int(n.durable) != len(n.history)-1 || n.Backlog() != 0 {
		n.t.Fatalf("%d of %d writes durable, backlog %d: %v", n.durable, len(n.history)-1, n.Backlog(), err)
	}
	var (
		needed []fileID
		tails  int
	)
	for _, sp := range n.garbage.spares {
		needed = append(needed, sp.id)
	}
	for _, g := range n.groups {
		needed, tails = g.appendSnapshotID(g.appendSegmentIDs(needed, g.log.files())), tails+g.log.tail.bytes
	}
	files := slices.DeleteFunc(n.dataFiles(), func(name string) bool {
		id, _ := parseFileID(name)
		return slices.Contains(needed, id)
	})
	if len(files) > 0 || (!n.harmed && len(n.dataFiles()) != len(needed)) {
		n.t.Fatalf("files %v, want %v", n.dataFiles(), needed)
	}
	if open := n.fs.OpenFiles(); tails != n.tailBytes || len(n.garbage.pins) > 0 || open > n.options.MaxOpenFiles+len(journalNames) {
		n.t.Fatalf("tails of %d bytes counted as %d, pins %v, %d open files", tails, n.tailBytes, n.garbage.pins, open)
	}
}

func TestStoreFollowsTheModelThroughCrashes(t *testing.T) { followModel(t, *seeds, false) }

func TestStoreFollowsTheModelThroughDamageAndRepair(t *testing.T) { followModel(t, *seeds/2, true) }

func followModel(t *testing.T, seeds uint64, harm bool) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			n := newNode(t, seed, tiny)
			for range 5 {
				n.options.JournalBytes, n.options.SegmentBytes = 4<<10<<n.rng.IntN(6), 512<<n.rng.IntN(6)
				n.options.BulkBytes = 256 << n.rng.IntN(7)
				n.options.ScrubPauseTicks, n.options.ScrubBytesPerTick = 1, 256<<n.rng.IntN(8)
				n.recoverThroughCrashes()
				for range n.rng.IntN(600) {
					n.act()
				}
				if harm {
					n.harmRandom()
					for range n.rng.IntN(600) {
						n.act()
					}
				}
				switch n.rng.IntN(4) {
				case 0:
					n.checkAtRest()
					if err := n.Close(); err != nil {
						t.Fatal(err)
					}
				case 1:
					n.fs.Kill()
				default:
					n.fs.Crash(n.rng)
				}
			}
			n.mustOpen()
			n.checkAtRest()
			if !harm && len(n.reports) > 0 {
				t.Fatalf("damage on a sound disk: %v", n.reports)
			}
			n.repairAll()
		})
	}
}

func TestLargeTailsFollowTheModel(t *testing.T) {
	for seed := range *seeds / 100 {
		n := newNode(t, seed, Options{JournalBytes: 3 << 20, SegmentBytes: 300 << 10, MaxOpenFiles: 3})
		for range 3 {
			n.mustOpen()
			for range 1500 {
				if n.act(); n.rng.IntN(8) == 0 {
					n.append(raft.GroupID(n.rng.IntN(3)), 1, n.rng.IntN(40<<10))
				}
			}
			n.fs.Crash(n.rng)
		}
		n.mustOpen()
	}
}

// atEveryOperation runs one seeded script again and again, with a fault at each of its disk operations in turn.
func atEveryOperation(t *testing.T, script func(*node), fault func(*node) error) {
	t.Parallel()
	atEveryOperationOn(newNode(t, 7, tiny), script, fault)
}

// atEveryOperationOn starts each run from a copy of a stopped node.
func atEveryOperationOn(start *node, script func(*node), fault func(*node) error) {
	t := start.t
	for number := 1; ; number++ {
		start.rng = rand.New(rand.NewPCG(7, 0))
		n := start.fork()
		count := n.atOperation(number, func() error { return fault(n) })
		if n.open() == nil {
			script(n)
		}
		if len(n.failures) > 1 {
			t.Fatalf("operation %d: failed more than once: %v", number, n.failures)
		}
		if *count < number {
			t.Log(*count, "operations")
			return
		}
		n.fs.SetHook(nil)
		n.fs.SetCapacity(0)
		for range 2 {
			fork := n.fork()
			if fork.rng.IntN(2) == 0 {
				fork.fs.Crash(fork.rng)
			}
			fork.recoverThroughCrashes()
			fork.append(1, 1, 10)
			fork.checkAtRest()
			fork.crash()
		}
	}
}

func busyScript(n *node) {
	for i := 0; i < 450 && len(n.failures) == 0; i++ {
		n.act()
	}
	n.settle()
	_ = n.Close() // the fault may fall here
}

func TestPowerLossAtEveryOperation(t *testing.T) { atEveryOperation(t, busyScript, (*node).losePower) }

func TestKillAtEveryOperation(t *testing.T) { atEveryOperation(t, busyScript, (*node).die) }

func TestFailureOfEveryOperation(t *testing.T) {
	atEveryOperation(t, busyScript, func(*node) error { return errInjected })
}

func TestDiskFillingAtEveryOperation(t *testing.T) {
	atEveryOperation(t, busyScript, (*node).fillDisk)
}

func TestSnapshotReplacesAConflictingLogAtomically(t *testing.T) {
	atEveryOperation(t, func(n *node) {
		for _, size := range []int{900, 900, 900, 20} { // dead entries in segments and in the journal
			n.append(1, 3, size)
			n.settle()
		}
		base := raft.Base{Position: raft.Position{Term: 4, Index: 2}}
		n.writeSnapshot(1, raft.Write{Hard: raft.HardState{Term: 4}, Reset: &base}, base.Position, 2000)
		n.settle()
		n.append(1, 2, 900)
		n.settle()
	}, (*node).losePower)
}

func TestOneSeedGivesOneRun(t *testing.T) {
	trace := func() (ops []vfs.Op) {
		n := newNode(t, 3, tiny)
		n.fs.SetHook(func(op vfs.Op) error {
			ops = append(ops, op)
			return nil
		})
		for range 4 {
			n.mustOpen()
			for range 1000 {
				n.act()
			}
			n.fs.Crash(n.rng)
		}
		return ops
	}
	if first := trace(); len(first) < 500 || !slices.Equal(first, trace()) {
		t.Fatalf("two runs of %d operations differ", len(first))
	}
}
