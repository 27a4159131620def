package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A realNode drives a store on the real disk, with a goroutine for each job.
type realNode struct {
	*Store
	completions chan func()
}

func (n *realNode) Run(work, done func()) {
	go func() {
		work()
		n.completions <- done
	}()
}

func (n *realNode) step() { (<-n.completions)() }

func (n *realNode) settle() {
	for n.Flush(); !n.Idle(); n.Flush() {
		n.step()
	}
}

func (n *realNode) read(t testing.TB, id raft.GroupID, from raft.Index, maxBytes int) (entries raft.Entries) {
	n.Read(id, from, ^raft.Index(0), maxBytes, func(got raft.Entries, err error) {
		if err != nil {
			t.Fatal(err)
		}
		entries = got
	})
	n.settle()
	return entries
}

func openReal(t testing.TB, dir string, id raft.NodeID, options Options) (n *realNode, err error) {
	n = &realNode{completions: make(chan func(), 64)}
	options.FS, options.Runner, options.Rand, options.Node = vfs.OS(dir), n, rand.New(rand.NewPCG(1, 2)), id
	options.Durable, options.Failed = func(raft.WriteSeq) {}, func(err error) { t.Fatal(err) }
	if n.Store, err = Open(options); err == nil {
		t.Cleanup(func() { n.close(t) })
	}
	return n, err
}

func mustOpenReal(t testing.TB, dir string, options Options) *realNode {
	t.Helper()
	n, err := openReal(t, dir, 1, options)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func (n *realNode) close(t testing.TB) {
	n.settle()
	if err := n.Close(); err != nil {
		t.Error(err)
	}
}

func TestRealDiskKeepsConcurrentWritesAcrossRestarts(t *testing.T) {
	dir, options := filepath.Join(t.TempDir(), "not", "yet"), Options{JournalBytes: 256 << 10, SegmentBytes: 64 << 10, BulkBytes: 8 << 10, MaxOpenFiles: 2}
	source := newNode(t, 1, options)
	var (
		logs [4][]byte
		last [4]raft.Index
	)
	for range 3 {
		n := mustOpenReal(t, dir, options)
		for id := range raft.GroupID(len(logs)) {
			var got []byte
			for from := raft.Index(1); from <= last[id]; {
				entries := n.read(t, id, from, 20<<10)
				got, from = append(got, entries...), entries.Last().Index()+1
			}
			if !bytes.Equal(got, logs[id]) {
				t.Fatalf("group %d read back differently", id)
			}
		}
		for range 150 {
			id := raft.GroupID(source.rng.IntN(len(logs)))
			entries := source.entries(raft.Position{Term: 1, Index: last[id] + 1}, 2, source.rng.IntN(4000))
			logs[id], last[id] = append(logs[id], entries...), last[id]+2
			n.Write(id, raft.Write{Entries: []raft.Entries{entries}})
			n.Read(id, 1, 9, 1<<20, func(_ raft.Entries, err error) {
				if err != nil && !errors.Is(err, ErrPastEnd) {
					t.Error(err)
				}
			})
			n.Flush()
			for n.step(); n.jobs > 3; {
				n.step()
			}
		}
		n.close(t)
	}
}

func TestDirectoryServesOneProcessAndOneNode(t *testing.T) {
	dir := t.TempDir()
	first := mustOpenReal(t, dir, Options{})
	if _, err := openReal(t, dir, 1, Options{}); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("got %v, want ErrLocked with the path", err)
	}
	first.close(t)
	_, err := openReal(t, dir, 2, Options{})
	if wrong, ok := errors.AsType[*WrongNodeError](err); !ok || *wrong != (WrongNodeError{Owner: 1, Opener: 2}) {
		t.Fatalf("got %v, want a WrongNodeError", err)
	}
	mustOpenReal(t, dir, Options{}) // the refusal released the lock
}

func TestForeignDirectoryIsLeftAlone(t *testing.T) {
	for name, want := range map[string]error{"notes.txt": ErrForeignDirectory, ".DS_Store": nil, "lost+found": nil} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := openReal(t, dir, 1, Options{})
		if names, _ := vfs.OS(dir).List(); !errors.Is(err, want) || (err != nil && len(names) != 1) {
			t.Errorf("with %s: %v, leaving %v", name, err, names)
		}
	}
}

func TestFreshDirectoryIsSmall(t *testing.T) {
	if used := startNode(t, Options{}).fs.UsedBytes(); used > 16<<10 {
		t.Fatalf("%d bytes", used)
	}
}
