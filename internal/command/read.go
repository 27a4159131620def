package command

import (
	"iter"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// A Page is a stretch of the applied log. Any goroutine may read it.
type Page struct {
	entries raft.Entries
	repeats []raft.Index
}

// First returns the lowest index that ReadPage can give.
func (r *Replica) First() raft.Index { return max(r.Raft().Log().Base.Index, r.machine.trimmed) + 1 }

// ReadPage calls done with some entries, from an index that has been applied.
// It fails with store.ErrTrimmed if that is no longer in the log.
func (r *Replica) ReadPage(from raft.Index, done func(Page, error)) {
	through := r.Applied()
	r.Read(from, through, r.Engine().Limits().BatchBytes, func(entries raft.Entries, err error) {
		if err == nil && from < r.First() {
			err = store.ErrTrimmed // during the read, and the repeats went too
		}
		if err != nil {
			done(Page{}, err)
			return
		}
		m := r.machine
		m.mu.Lock()
		start, _ := slices.BinarySearch(m.repeats, from)
		repeats := slices.Clip(m.repeats[start:]) // it is only ever appended to
		m.mu.Unlock()
		done(Page{entries: entries, repeats: repeats}, nil)
	})
}

// Last returns the index at which the page ends.
func (p Page) Last() raft.Index { return p.entries.Last().Index() }

// Commands yields the commands that were applied. It leaves out Raft's own
// entries, and repeats of a key.
func (p Page) Commands() iter.Seq2[Command, error] {
	return func(yield func(Command, error) bool) {
		for entry := range p.entries.All() {
			if _, repeat := slices.BinarySearch(p.repeats, entry.Index()); repeat || entry.Kind() != raft.KindData {
				continue
			}
			e, err := openEnvelope(entry.Payload())
			if !yield(Command{Index: entry.Index(), Data: e.command}, err) || err != nil {
				return
			}
		}
	}
}
