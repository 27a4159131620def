package engine

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// noteBytesPerSecond bounds the average rate at which one note is rewritten.
const noteBytesPerSecond = 256 << 10

// A Diary keeps some state in a note of the store, behind the work and at a bounded rate.
type Diary struct {
	engine *Engine
	note   *store.Note
	// saved is the version on disk. The latest save ended at savedAt, and none begins before restUntil.
	saved              uint64
	savedAt, restUntil raft.Time
}

// OpenDiary decodes a note's content into state, and reports whether there was any. It blocks.
func (e *Engine) OpenDiary(name string, state any) (_ *Diary, found bool) {
	note, content := e.store.OpenNote(name)
	return &Diary{engine: e, note: note}, json.Unmarshal(content, state) == nil
}

// Keep saves a version that is not yet on disk, if the last save is at least so old. The capture is encoded on a worker.
func (d *Diary) Keep(version uint64, age time.Duration, capture func() any) {
	e := d.engine
	if version == d.saved || d.note.Busy() || e.now < d.restUntil || (d.savedAt != 0 && e.now < d.savedAt+age) {
		return
	}
	state := capture()
	d.note.Save(func() []byte { return mustMarshal(state) }, func(bytes int, err error) {
		d.savedAt, d.restUntil = e.now, e.now+time.Duration(bytes)*time.Second/noteBytesPerSecond
		if err == nil {
			d.saved = version
		} else {
			d.restUntil += e.options.Timing.Election
		}
	})
}

// Close saves the last version. It blocks.
func (d *Diary) Close(version uint64, capture func() any) {
	if version != d.saved {
		d.note.SaveLast(mustMarshal(capture()))
	}
}

// A Witness gathers evidence beside the engine, on its goroutine.
type Witness interface {
	// Beat is called at each tick, with the replicas that have applied entries since the last.
	Beat(advanced []*Replica)
	// Heard is given what another node has sent by TellWitness.
	Heard(from raft.NodeID, message []byte)
	// Closing is called once the node has stopped, and may block.
	Closing()
}

// TellWitness sends a message to another node's Witness. It may be lost. Its bytes must never change.
func (e *Engine) TellWitness(node raft.NodeID, message []byte) {
	e.link(node).sendBytes(itemWitness, 0, message)
}

func (r *Replica) noteAdvance() {
	if e := r.engine; e.Witness != nil && !r.advanced {
		r.advanced, e.advanced = true, append(e.advanced, r)
	}
}

func (e *Engine) beatWitness() {
	if e.Witness == nil {
		return
	}
	for _, r := range e.advanced {
		r.advanced = false
	}
	e.Witness.Beat(e.advanced)
	clear(e.advanced)
	e.advanced = e.advanced[:0]
}

// UpSince returns when a peer was last found to be up after being down.
func (e *Engine) UpSince(node raft.NodeID) (since raft.Time, up bool) {
	if l := e.findLink(node); l != nil {
		return l.upSince, l.up
	}
	return 0, false
}

// Name returns the name of the replica's group, which for the directory is event.Metadata.
func (r *Replica) Name() string {
	if r.id == DirectoryGroup {
		return event.Metadata
	}
	return cmp.Or(r.engine.directory.Groups[r.id].Name, "(deleted)")
}

// LastData returns the last entry of this run that was applied and was not Raft's own, or zero.
func (r *Replica) LastData() raft.Index { return r.lastData }

// ReadStored is Read from the disk, whatever the cache holds.
func (r *Replica) ReadStored(from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	r.readDisk(from, min(through, r.raft.Commit()), maxBytes, done)
}

// HasUnopened reports whether the disk holds logs that the node has yet to take up.
func (e *Engine) HasUnopened() bool { return !e.Ready() && len(e.store.Groups()) > len(e.replicas) }
