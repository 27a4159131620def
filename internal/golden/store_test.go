package golden

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A planter is an open store, and runs its jobs.
type planter struct {
	*store.Store
	t    *testing.T
	jobs []func()
}

func (p *planter) Run(work, done func()) { p.jobs = append(p.jobs, work, done) }

func openStore(t *testing.T, dir string) *planter {
	p := &planter{t: t}
	p.Store = must(store.Open(store.Options{
		FS: vfs.OS(dir), Node: 1, Runner: p, Rand: rand.New(rand.NewPCG(1, 2)), Durable: func(raft.WriteSeq) {}, Failed: func(err error) { t.Error(err) },
	}))(t)
	return p
}

func (p *planter) settle() {
	for p.Flush(); len(p.jobs) > 0; p.jobs = p.jobs[1:] {
		p.jobs[0]()
	}
}

func plant(t *testing.T, name string, change func(*planter)) (dir string) {
	dir = latest().unpack(t, name)
	p := openStore(t, dir)
	change(p)
	p.settle()
	check(t, p.Close())
	return dir
}

func (p *planter) entry(id raft.GroupID, kind raft.Kind, payload string) {
	stored, _ := p.Stored(id)
	at := raft.Position{Term: max(stored.Log.End().Term, 1), Index: stored.Log.Last + 1}
	p.Write(id, raft.Write{Hard: stored.Hard, Entries: []raft.Entries{raft.AppendEntry(nil, at, kind, []byte(payload))}})
}

func (p *planter) snapshot(id raft.GroupID, content string) {
	stored, _ := p.Stored(id)
	w := p.NewSnapshot(id)
	must(io.WriteString(w, content))(p.t)
	file, size, err := w.Finish()
	check(p.t, err)
	stored.Hard.Commit = stored.Log.Last
	p.Write(id, raft.Write{Hard: stored.Hard, Snapshot: &raft.Snapshot{Position: stored.Log.End(), File: file, Bytes: size}})
}

// contents is a store.Visitor that keeps all that it is shown.
type contents struct {
	bytes.Buffer
	faults []store.Fault
}

func (c *contents) Snapshot(_ raft.Position, content io.Reader) { _, _ = c.ReadFrom(content) }
func (c *contents) Entries(entries raft.Entries)                { c.Write(entries) }
func (c *contents) Fault(f store.Fault)                         { c.faults = append(c.faults, f) }

// wantSound has every checksum checked, as by "quorlog inspect".
func wantSound(t *testing.T, dir string) {
	inspection := must(store.Inspect(vfs.ReadOnly(dir)))(t)
	defer inspection.Close()
	found := &contents{faults: inspection.Faults}
	for _, id := range inspection.Groups {
		check(t, inspection.Verify(t.Context(), id, found))
	}
	if len(found.faults) > 0 || inspection.Torn != nil {
		t.Fatalf("taken for damaged or torn: %+v, %+v", found.faults, inspection.Torn)
	}
}

// writeCrashed leaves a last round with no seal. Only such a round is judged by its sums, so a change to those would drop it as torn.
func writeCrashed(t *testing.T, dir string) {
	running := t.TempDir()
	p := openStore(t, running)
	p.entry(1, raft.KindData, "small")
	p.entry(2, raft.KindData, strings.Repeat("l", 4<<20)) // It closes its segment.
	p.settle()
	check(t, os.CopyFS(dir, os.DirFS(running)))
	check(t, p.Close())
}

func TestCrashedStoreOpens(t *testing.T) {
	eachVersion(t, "crashed", func(t *testing.T, dir string) {
		wantSound(t, dir)
		p := openStore(t, dir)
		var sizes []int
		for _, id := range p.Groups() {
			p.Read(id, 1, 1, 1, func(entries raft.Entries, err error) {
				check(t, err)
				sizes = append(sizes, len(entries.First().Payload()))
			})
		}
		p.settle()
		want(t, "the entries' sizes", sizes, []int{5, 4 << 20})
		check(t, p.Close())
	})
}
