package store

import (
	"strings"
	"syscall"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

func (n *node) tick(times int) {
	for range times {
		n.Tick()
		n.settle()
	}
}

// scrubbedNode returns an open store with every kind of file in it, which ten ticks scrub twice over.
func scrubbedNode(t *testing.T) *node {
	n := filledNode(t)
	n.options.ScrubPauseTicks = 1
	n.mustOpen()
	n.tick(10)
	if len(n.reports) > 0 {
		t.Fatalf("damage on a sound disk: %v", n.reports)
	}
	return n
}

func TestScrubReportsDamageOnce(t *testing.T) {
	for _, suffix := range []string{".segment", ".snapshot"} {
		for how, harm := range map[string]func(*node, string){
			"flipped": func(n *node, name string) { n.fs.FlipBit(name, 8*40) },
			"removed": func(n *node, name string) { _ = n.disk.dir.Remove(name) },
		} {
			t.Run(how+suffix, func(t *testing.T) {
				n := scrubbedNode(t)
				n.disk.maxOpen = 100
				n.tick(10)
				name := n.files(suffix)[0]
				harm(n, name)
				n.tick(10)
				if len(n.reports) != 1 || n.reports[0].File != name {
					t.Fatalf("reports %v, want one of %s", n.reports, name)
				}
				group := n.reports[0].Group
				n.fs.Crash(nil)
				if err := n.open(); err != nil || n.Damage(group).Snapshot == (n.Damage(group).Entries != nil) {
					t.Fatalf("after a restart: %v, and damage %v", err, n.Damage(group))
				}
			})
		}
	}
}

func TestScrubMakesTheJournalWhole(t *testing.T) {
	for _, part := range []string{"header", "manifest", "entries", "second header", "second manifest"} {
		n := scrubbedNode(t)
		start := n.journal.offset
		n.append(2, 1, 200)
		n.settle()
		second, generation := n.journal.offset-int64(n.sector()), n.journal.generation
		n.seal()
		offset := map[string]int64{
			"header": start + 20, "manifest": start + 70, "entries": start + 200, "second header": second + 20, "second manifest": second + 70,
		}[part]
		n.fs.FlipBit(n.journalName(), 8*offset)
		if n.tick(10); n.journal.generation != generation+1 {
			t.Errorf("a flip in the %s led to %d checkpoints", part, n.journal.generation-generation)
		}
		n.crash()
	}
}

func TestScrubMakesTheIdentityWhole(t *testing.T) {
	n := scrubbedNode(t)
	disk := n.Disk()
	for _, offset := range []int64{5, vfs.MaxSectorBytes + 5, 6} {
		n.fs.FlipBit(identityName, 8*offset)
		n.tick(10)
	}
	if n.crash(); n.Disk() != disk {
		t.Fatalf("disk %x, want %x", n.Disk(), disk)
	}
}

func TestScrubClearsDamageThatWasOnlyAFailedRead(t *testing.T) {
	n := scrubbedNode(t)
	n.fs.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead && strings.Contains(op.Name, ".s") {
			return syscall.EIO
		}
		return nil
	})
	if n.tick(10); n.Damage(1).Entries == nil || !n.Damage(2).Snapshot {
		t.Fatalf("damage %v and %v", n.Damage(1), n.Damage(2))
	}
	n.fs.SetHook(nil)
	n.tick(10)
	n.crash()
	n.wantNoDamage()
}

func TestScrubKeepsItsPaceAndThenRests(t *testing.T) {
	const stored, ticks = 4 << 20, 200
	for pace, want := range map[int]int{0: stored, 16 << 10: (ticks - firstScrubTicks) * 16 << 10, -1: 0} {
		n := startNode(t, Options{ScrubBytesPerTick: pace})
		n.append(1, stored/2>>10, 1<<10)
		n.writeSnapshot(1, raft.Write{}, raft.Position{}, stored/2)
		n.seal()
		read := bytesMoved(n.operations(func() { n.tick(ticks) }), vfs.OpRead)
		if read < want*9/10 || read > want*11/10 {
			t.Errorf("at a pace of %d the scrub read %d bytes, want about %d", pace, read, want)
		}
	}
}
