package store

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/store/vfs"
)

// inlineRunner is enough for notes, which start no job from within another.
type inlineRunner struct{}

func (inlineRunner) Run(work, done func()) {
	work()
	done()
}

func TestANoteFallsBackToItsLastSoundSaveAndStopsNothing(t *testing.T) {
	disk := vfs.NewMemory()
	var s *Store
	var note *Note
	reopen := func(want string) {
		t.Helper()
		disk.Kill()
		var err error
		s, err = Open(Options{FS: disk, Node: 1, Runner: inlineRunner{}, Rand: rand.New(rand.NewPCG(1, 1)), Failed: func(err error) { t.Fatal(err) }})
		if err != nil {
			t.Fatal(err)
		}
		var content []byte
		if note, content = s.OpenNote(EventsNote); string(content) != want {
			t.Fatalf("the note is %.20q, want %q", content, want)
		}
	}
	save := func(content string) (failure error) {
		note.Save(func() []byte { return []byte(content) }, func(_ int, err error) { failure = err })
		return failure
	}
	reopen("")
	if save("first") != nil || save("second") != nil {
		t.Fatal("a save failed")
	}
	disk.SetCapacity(disk.UsedBytes())
	if save("third") != nil || save(strings.Repeat("x", 2*noteStepBytes)) == nil {
		t.Fatal("a full disk should take a save that fits its file, and no other")
	}
	disk.SetCapacity(0)
	reopen("third")
	if save("fourth") != nil || !disk.FlipBit(noteFile(EventsNote, 4), 8*noteHeaderBytes) {
		t.Fatal("cannot damage a fourth save")
	}
	reopen("third")
	disk.FlipBit(noteFile(EventsNote, 3), 8*22) // its length
	reopen("")
}
