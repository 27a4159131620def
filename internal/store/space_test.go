package store

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

func (n *node) fillDisk() error {
	n.fs.SetCapacity(n.fs.UsedBytes() + 1)
	return nil
}

func TestWritesGoOnWhenSpaceReturns(t *testing.T) {
	waited := 0
	atEveryOperation(t, func(n *node) {
		for range 300 {
			n.act()
		}
		if n.tick(2); n.Backlog() > 0 {
			if waited++; !n.Full() {
				t.Fatal("a write waits, and the store is not full")
			}
		}
		n.fs.SetHook(nil)
		n.fs.SetCapacity(0)
		if n.tick(3); n.Full() || len(n.failures) > 0 {
			t.Fatalf("full: %v, failures: %v", n.Full(), n.failures)
		}
		n.checkAtRest()
	}, (*node).fillDisk)
	if waited == 0 {
		t.Fatal("no write ever waited")
	}
}

func TestReserveCarriesSmallWritesUntilATrimFreesSpace(t *testing.T) {
	// Small entries fill a journal that suits the disk. Large ones pass one by that could outgrow it.
	for size, journalBytes := range map[int]int{2 << 10: 0, 70 << 10: 128 << 20} {
		n := newNode(t, 1, Options{JournalBytes: journalBytes, MaxOpenFiles: 3})
		const capacity = 4 << 20
		n.fs.SetCapacity(capacity)
		for n.mustOpen(); !n.Full(); {
			n.append(1, 1, size)
			n.tick(1)
		}
		if stored := n.LogBytes(1); stored < capacity*6/10 {
			t.Fatalf("full with only %d bytes of entries", stored)
		}
		n.fs.SetHook(func(op vfs.Op) error {
			if n.fs.UsedBytes() > capacity-16<<10 {
				t.Fatalf("the reserve is gone at %+v", op)
			}
			return nil
		})
		for term := range raft.Term(1500) {
			n.write(2, raft.Write{Hard: raft.HardState{Term: term}})
			if n.tick(2); term%500 == 0 {
				n.restart()
			}
		}
		n.write(1, raft.Write{Trim: n.lastIndex(1) / 2})
		if n.tick(3); n.Full() {
			t.Fatal("still full after a trim")
		}
	}
}

func TestFullHasHysteresis(t *testing.T) {
	n := startNode(t, Options{ReserveBytes: 100 << 10})
	n.seal()
	for _, step := range []struct {
		freeKiB int64
		full    bool
	}{{110, false}, {90, true}, {110, true}, {130, false}, {110, false}} {
		n.fs.SetCapacity(n.fs.UsedBytes() + step.freeKiB<<10)
		if n.tick(quietProbeTicks); n.Full() != step.full {
			t.Fatalf("with %d KiB free, full is %v", step.freeKiB, n.Full())
		}
	}
	if n.append(1, 1, 20<<10); !n.Full() {
		t.Fatal("a staged write does not count")
	}
}

func TestStoreThatWaitsForSpaceClosesAndReopens(t *testing.T) {
	n := startNode(t, tiny)
	n.append(1, 3, 300)
	n.seal()
	_ = n.fillDisk()
	n.append(1, 1, 9000)
	if n.tick(3); !n.Full() || n.durable != 1 || n.Close() != nil {
		t.Fatalf("full: %v, durable through write %d", n.Full(), n.durable)
	}
	n.empty(journalNames[(n.journal.generation+1)%2]) // so that the checkpoint needs space
	_ = n.fillDisk()
	if err := n.open(); !errors.Is(err, ErrDiskFull) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want ErrDiskFull on one line", err)
	}
	n.fs.SetCapacity(0)
	n.mustOpen()
}

func TestStarvedFillDoesNotKeepATrimFromFreeingSpace(t *testing.T) {
	n := startNode(t, tiny)
	for n.journal.generation < 4 { // both files are at their full length
		n.append(1, 1, 500)
		n.tick(1)
	}
	for _ = n.fillDisk(); !n.fills.starved; n.tick(1) {
		n.append(1, 1, 500)
	}
	n.delete(1)
	if n.tick(3); len(n.dataFiles()) > 0 || len(n.failures) > 0 {
		t.Fatalf("files %v, failures %v", n.dataFiles(), n.failures)
	}
}

func TestSyncThatLacksSpaceStopsTheStore(t *testing.T) {
	for _, kind := range []vfs.OpKind{vfs.OpSync, vfs.OpSyncDir, vfs.OpCreate} {
		n := startNode(t, tiny)
		n.fs.SetHook(func(op vfs.Op) error {
			if op.Kind != kind {
				return nil
			}
			n.fs.SetHook(nil)
			return syscall.ENOSPC
		})
		n.append(1, 1, 2000)
		n.tick(3)
		if waits := kind == vfs.OpCreate; (n.durable == 1) != waits || (len(n.failures) == 0) != waits {
			t.Errorf("after ENOSPC from %s: durable through write %d, failures %v", kind, n.durable, n.failures)
		}
	}
}

func TestRealDiskIsMeasured(t *testing.T) {
	if space := mustOpenReal(t, t.TempDir(), Options{}).space; space.FreeBytes <= 0 || space.FreeBytes > space.TotalBytes {
		t.Fatalf("%+v", space.Space)
	}
}

func TestYoungStoreRestartsAndDeletesWithNoByteFree(t *testing.T) {
	for _, appends := range []int{1, 30, 300} {
		n := startNode(t, Options{JournalBytes: 128 << 20})
		for i := range appends {
			n.append(raft.GroupID(1+i%50), 1, 9000)
			n.settle()
		}
		n.tick(20)
		_ = n.fillDisk()
		n.restart()
		n.delete(1)
		if n.tick(3); n.Backlog() > 0 || n.durable != 1 {
			t.Fatalf("after %d appends the deletion waits for room", appends)
		}
	}
}
