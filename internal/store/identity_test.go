package store

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/quorlog/quorlog/internal/store/vfs"
)

var losses = map[string]func(*node){
	"identity":     func(n *node) { n.empty(identityName) },
	"journal file": func(n *node) { n.remove(n.journalName()) },
	"manifest":     func(n *node) { n.overwrite(n.journalName(), 0, zeros[:n.journal.offset-2*int64(n.sector())]) },
}

// wantAside checks that a store is empty, with a new id, and that each of names was set aside.
func (n *node) wantAside(old *node, names []string) {
	n.t.Helper()
	if !n.SetAside() || len(n.Groups()) > 0 || n.Disk() == old.Disk() {
		n.t.Fatalf("set aside: %v, groups %v, disk %x after %x", n.SetAside(), n.Groups(), n.Disk(), old.Disk())
	}
	for _, name := range names {
		if !slices.ContainsFunc(n.files("."+name), func(kept string) bool { return n.fs.FileBytes(kept) == old.fs.FileBytes(name) }) {
			n.t.Fatalf("%s is not among %v", name, n.files(""))
		}
	}
}

func TestLostStateIsSetAsideThroughAnyFault(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			old := filledNode(t)
			lose(old)
			_ = wantDamage(t, old.fork().open())
			old.options.SetAsideIfLost = true
			for _, fault := range []func(*node) error{(*node).losePower, (*node).die, func(*node) error { return errInjected }} {
				for number, reached := 1, true; reached; number++ {
					n := old.fork()
					count := n.atOperation(number, func() error { return fault(n) })
					_ = n.open() // the fault may end it
					reached = *count >= number
					n.fs.SetHook(nil)
					n.fs.Crash(n.rng)
					if err := n.open(); err != nil {
						t.Fatalf("operation %d: %v", number, err)
					}
					n.wantAside(old, old.files(""))
				}
			}
		})
	}
}

func TestSecondLossKeepsTheFilesOfTheFirstUntilTheyAreRemoved(t *testing.T) {
	n := filledNode(t)
	n.options.SetAsideIfLost = true
	for range 2 {
		n.empty(identityName)
		before := len(n.files(""))
		if err := n.open(); err != nil || len(n.files("")) != before+3 {
			t.Fatalf("%v, with the files %v", err, n.files(""))
		}
	}
	for _, name := range n.files("") {
		if strings.HasPrefix(name, asidePrefix) {
			if n.tick(asideCheckTicks); !n.SetAside() {
				t.Fatalf("%s goes unnoticed", name)
			}
			_ = n.disk.dir.Remove(name)
		}
	}
	if n.tick(asideCheckTicks); n.SetAside() {
		t.Fatal("the files are gone, and still reported")
	}
}

func TestUnreadableDiskIsNotSetAside(t *testing.T) {
	n := filledNode(t)
	n.options.SetAsideIfLost = true
	n.fs.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead {
			return syscall.EIO
		}
		return nil
	})
	_ = wantDamage(t, n.open())
	n.fs.SetHook(nil)
	n.mustOpen()
}

func TestRenewIsAtomicAndKeepsTheData(t *testing.T) {
	old := filledNode(t)
	for number, reached := 1, true; reached; number++ {
		n := old.fork()
		n.mustOpen()
		count, renewed := n.atOperation(number, n.losePower), old.Disk()
		n.Renew(func() { renewed = n.Disk() })
		if n.Disk() != old.Disk() {
			t.Fatal("the id showed before it was durable")
		}
		n.settle()
		reached = *count >= number
		n.fs.SetHook(nil)
		n.crash()
		if (renewed != old.Disk() && n.Disk() != renewed) || (!reached && renewed == old.Disk()) {
			t.Fatalf("operation %d: disk %x was renewed to %x, and is %x", number, old.Disk(), renewed, n.Disk())
		}
	}
}

func TestRoundsFallOnlyInAnOlderCopy(t *testing.T) {
	n := startNode(t, tiny)
	older := n.fork()
	for range 40 {
		for range n.rng.IntN(100) {
			n.act()
		}
		_, seen := n.Rounds()
		n.fs.Crash(n.rng)
		n.recoverThroughCrashes()
		if atOpen, durable := n.Rounds(); atOpen < seen || durable <= atOpen {
			t.Fatalf("rounds %d and %d after %d", atOpen, durable, seen)
		}
	}
	err := older.open()
	if atOpen, _ := older.Rounds(); err != nil || atOpen != 1 {
		t.Fatalf("the older copy has %d rounds: %v", atOpen, err)
	}
}
