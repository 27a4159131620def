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

// journalOnly keeps a test's few entries in one generation of the journal.
var journalOnly = Options{MaxOpenFiles: 4}

func (n *node) lastIndex(id raft.GroupID) raft.Index {
	stored, _ := n.Stored(id)
	return stored.Log.Last
}

// writeUnacknowledged puts the next round on the disk, and does not tell the store.
func (n *node) writeUnacknowledged() (start, end int64) {
	start = n.journal.offset
	n.Flush()
	for _, job := range n.queue {
		job.work()
	}
	return start, n.journal.offset
}

func TestTornRoundIsDroppedOrWhole(t *testing.T) {
	n := startNode(t, journalOnly)
	n.append(1, 3, 10)
	n.settle()
	n.append(1, 2, 600)
	n.append(2, 1, 300)
	start, end := n.writeUnacknowledged()
	sector := int64(n.sector())
	sectors := (end - start) / sector
	for lost := range 1 << sectors {
		fork := n.fork()
		for i := range sectors {
			if lost>>i&1 == 1 {
				fork.overwrite(n.journalName(), start+i*sector, zeros[:sector])
			}
		}
		fork.fs.Kill()
		fork.mustOpen()
		want := []raft.Index{3, 0}
		if secondCopyOnly := 1 << (sectors - 1); lost == 0 || lost == secondCopyOnly {
			want = []raft.Index{5, 1}
		}
		if got := []raft.Index{fork.lastIndex(1), fork.lastIndex(2)}; !slices.Equal(got, want) {
			t.Fatalf("with sectors %b lost the logs end at %v, want %v", lost, got, want)
		}
		fork.append(1, 1, 10)
		fork.settle()
		fork.crash()
	}
}

func TestRoundWithoutItsBulkBytesIsDropped(t *testing.T) {
	for name, tear := range map[string]func(*node, string){
		"no file":     func(n *node, name string) { n.tamper(func(d vfs.Dir) error { return d.Remove(name) }) },
		"no header":   func(n *node, name string) { n.overwrite(name, 0, zeros[:512]) },
		"zero-filled": func(n *node, name string) { n.overwrite(name, 512, zeros[:1024]) },
		"empty file":  func(n *node, name string) { n.empty(name) },
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, tiny)
			n.append(1, 3, 10)
			n.settle()
			n.append(1, 2, 900)
			n.append(2, 1, 10)
			n.writeUnacknowledged()
			tear(n, n.files(".segment")[0])
			n.mustOpen()
			if n.lastIndex(1) != 3 || n.lastIndex(2) != 0 {
				t.Fatalf("the logs end at %d and %d, want 3 and 0", n.lastIndex(1), n.lastIndex(2))
			}
			n.checkAtRest()
		})
	}
}

func (n *node) empty(name string) {
	n.tamper(func(dir vfs.Dir) error {
		_, err := dir.Create(name)
		return err
	})
}

func TestPayloadThatLooksLikeARoundIsIgnored(t *testing.T) {
	n := startNode(t, journalOnly)
	n.settle()
	// Headers of a far later round, right in all but the secret, at every place where a sector may start.
	forger := journal{secret: n.journal.secret + 1}
	for shift := range int64(n.sector()) {
		fork := n.fork()
		fork.mustOpen()
		start := fork.journal.offset + 2*int64(n.sector())
		forged := forger.encodeHeader(header{generation: fork.journal.generation, round: 99, start: start})
		payload := slices.Concat(zeros[:int64(n.sector())+shift], forged)
		fork.write(1, raft.Write{Entries: []raft.Entries{raft.AppendEntry(nil, raft.Position{Term: 1, Index: 1}, raft.KindData, payload)}})
		fork.settle()
		fork.crash()
	}
}

func TestDamageToSyncedJournalEntriesNamesThem(t *testing.T) {
	for name, witness := range map[string]func(*node){
		"a later round": func(n *node) { n.append(2, 1, 10); n.settle() },
		"an idle tick":  func(n *node) { n.Tick(); n.settle() },
		"a clean close": func(n *node) { _ = n.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, journalOnly)
			n.append(1, 4, 10)
			n.settle()
			start := n.journal.offset
			n.append(1, 6, 100)
			n.settle()
			witness(n)
			n.fs.Crash(nil)
			n.fs.FlipBit(n.journalName(), 8*(start+400))
			for range 2 { // from the damaged round, and then from a checkpoint
				if err := n.open(); err != nil {
					t.Fatal(err)
				}
				if got := n.Damage(1).Entries; !slices.Equal(got, []Span{{7, 7}}) || n.lastIndex(1) != 10 {
					t.Fatalf("damage %v in a log of %d, want entry 7 of 10", got, n.lastIndex(1))
				}
				n.fs.Crash(nil)
			}
		})
	}
}

func TestVoteSurvivesTheLossOfEitherCopy(t *testing.T) {
	n := startNode(t, journalOnly)
	first := n.journal.offset
	n.write(1, raft.Write{Hard: raft.HardState{Term: 7, Vote: raft.Member{Node: 2, Disk: 3}}})
	n.settle()
	second := n.journal.offset - int64(n.sector())
	n.seal()
	for _, lost := range [][]int64{{first}, {second}, {first, second}} {
		fork := n.fork()
		for _, offset := range lost {
			fork.overwrite(n.journalName(), offset, zeros[:n.sector()])
		}
		if len(lost) == 1 {
			fork.mustOpen()
		} else if !fork.damageFound() {
			t.Fatal("the loss of both copies went unnoticed")
		}
	}
}

// filledNode returns a closed store with every kind of file in it.
func filledNode(t *testing.T) *node {
	n := startNode(t, tiny)
	n.writeSnapshot(2, raft.Write{}, raft.Position{}, 700)
	for i := range 30 {
		n.append(1, 2, []int{10, 40, 600}[i%3])
		n.append(2, 1, 5)
		n.settle()
	}
	n.append(1, 1, 300) // this one is in the journal alone
	n.seal()
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	return n
}

// damageFound opens the store and reads it all. It must be exactly right or report damage.
func (n *node) damageFound() bool {
	n.t.Helper()
	err := n.open()
	if err == nil {
		err = n.compare(n.world())
	}
	return err != nil && wantDamage(n.t, err) != nil
}

func TestFlippedBitIsReportedOrHarmless(t *testing.T) {
	n := filledNode(t)
	for _, name := range n.files("") {
		reported := 0
		for bit := int64(0); bit < 8*n.fs.FileBytes(name); bit += 1 + n.rng.Int64N(1200) {
			fork := n.fork()
			fork.fs.FlipBit(name, bit)
			if fork.damageFound() {
				reported++
			}
		}
		if _, isData := parseFileID(name); (isData || name == n.journalName()) != (reported > 0) {
			t.Errorf("%d flips in %s were reported", reported, name)
		}
	}
}

func TestLostFileIsReported(t *testing.T) {
	n := filledNode(t)
	for _, name := range n.files("") {
		removed, emptied := n.fork(), n.fork()
		removed.tamper(func(dir vfs.Dir) error { return dir.Remove(name) })
		err := removed.open()
		if id, isData := parseFileID(name); isData {
			if err != nil || (removed.Damage(id.group).Entries == nil) != removed.Damage(id.group).Snapshot {
				t.Errorf("without %s: %v, and damage %v", name, err, removed.Damage(id.group))
			}
		} else if damage := wantDamage(t, err); damage.File != name {
			t.Errorf("without %s: %v", name, damage)
		}
		emptied.empty(name)
		retired := slices.Contains(journalNames[:], name) && name != n.journalName()
		if emptied.damageFound() == retired {
			t.Errorf("emptying %s: damage found is %v", name, retired)
		}
	}
}

func TestDamagedEntryEndsAReadAndSparesTheOthers(t *testing.T) {
	n := startNode(t, tiny)
	n.append(1, 10, 275) // an entry to a span
	n.seal()
	n.fs.FlipBit(n.files(".segment")[0], 8*(4*300+150))
	if got, err := n.read(1, 1, 10, 1<<20); err != nil || !bytes.Equal(got, n.world()[1].between(1, 4)) {
		t.Fatalf("got %d bytes and %v, want entries 1 to 4", len(got), err)
	}
	_, err := n.read(1, 5, 10, 1<<20)
	if damage := wantDamage(t, err); damage.Group != 1 || damage.From != 5 || damage.Through != 5 {
		t.Fatalf("got %v, want entry 5 of group 1", damage)
	}
	if got, err := n.read(1, 6, 10, 1<<20); err != nil || !bytes.Equal(got, n.world()[1].between(6, 10)) {
		t.Fatalf("got %d bytes and %v, want entries 6 to 10", len(got), err)
	}
}

func TestSoundEntriesOfADeadLogAreNotServed(t *testing.T) {
	n := startNode(t, tiny)
	n.append(1, 1, 2000)
	n.settle()
	offset := n.sector().roundUp(n.groups[1].log.segments[0].bytes)
	n.write(1, raft.Write{Entries: []raft.Entries{n.entries(raft.Position{Term: 3, Index: 2}, 1, 1100)}})
	n.seal()
	n.overwrite(n.files(".segment")[0], offset, n.entries(raft.Position{Term: 2, Index: 2}, 1, 1100))
	if !n.damageFound() {
		t.Fatal("the dead entry went unnoticed")
	}
}

func TestFailedSyncStopsTheStore(t *testing.T) {
	for name, size := range map[string]int{"journal": 10, "segment": 2000} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, tiny)
			n.append(1, 1, 10)
			n.settle()
			n.fs.SetHook(func(op vfs.Op) error {
				if op.Kind == vfs.OpSync && strings.Contains(op.Name, name) {
					n.fs.SetHook(nil) // a second try would succeed
					return errInjected
				}
				return nil
			})
			for range 3 {
				n.append(1, 1, size)
				n.Tick()
				n.settle()
			}
			if n.durable != 1 || len(n.failures) != 1 || !errors.Is(n.failures[0], errInjected) {
				t.Fatalf("durable through write %d with failures %v, want write 1 and one failure", n.durable, n.failures)
			}
			n.restart()
			if n.lastIndex(1) != 1 {
				t.Fatalf("the log ends at %d, want 1", n.lastIndex(1))
			}
		})
	}
}
