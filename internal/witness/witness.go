package witness

import (
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/wire"
)

// A Witness is an engine.Witness.
type Witness struct {
	engine     *engine.Engine
	controller *controller.Controller
	partition  func(raft.GroupID) *partition.Partition
	// run tells this start of the node from others.
	run uint32

	diary   *engine.Diary
	version uint64
	cluster uint64
	era     int
	marks   map[raft.GroupID]Trail
	// frozen are the marks, from before the latest recovery, of the groups that it may have shortened.
	frozen []operator.Mark

	sharing
	reporting
}

// stored is the content of the note.
type stored struct {
	Cluster uint64 `json:"cluster"`
	Era     int    `json:"era"`
	// Marks and Frozen are lists in the encoding that they have on the wire.
	Marks  []byte `json:"marks"`
	Frozen []byte `json:"frozen"`
}

// A message between witnesses is its kind, the era and a list of marks.
const (
	// news are a leader's latest.
	news uint8 = iota + 1
	// wantAll has none, and is answered with all.
	wantAll
	all
)

// Attach gives an engine that is not yet running its witness. It blocks.
func Attach(e *engine.Engine, c *controller.Controller, find func(raft.GroupID) *partition.Partition) *Witness {
	w := &Witness{
		engine: e, controller: c, partition: find, run: e.Rand().Uint32(),
		marks:     map[raft.GroupID]Trail{},
		sharing:   sharing{unshared: map[raft.GroupID]operator.Mark{}, fetched: map[raft.NodeID]raft.Time{}},
		reporting: reporting{noticed: controller.Losses{}},
	}
	var kept stored
	var found bool
	if w.diary, found = e.OpenDiary(store.MarksNote, &kept); found {
		w.cluster, w.era, w.frozen = kept.Cluster, kept.Era, readMarks(wire.NewReader(kept.Frozen))
		for _, m := range readMarks(wire.NewReader(kept.Marks)) {
			w.marks[m.Group] = append(w.marks[m.Group], m)
		}
	}
	e.Witness = w
	return w
}

func (w *Witness) capture() any {
	return stored{Cluster: w.cluster, Era: w.era, Marks: appendMarks(nil, w.allMarks()), Frozen: appendMarks(nil, w.frozen)}
}

// allMarks also forgets those that are no longer needed.
func (w *Witness) allMarks() (marks []operator.Mark) {
	maps.DeleteFunc(w.marks, func(id raft.GroupID, _ Trail) bool { return w.engine.Directory().IsDeleted(id) })
	for _, id := range slices.Sorted(maps.Keys(w.marks)) {
		w.marks[id] = w.shortened(w.marks[id])
		marks = append(marks, w.marks[id]...)
	}
	return marks
}

// Beat implements engine.Witness.
func (w *Witness) Beat(advanced []*engine.Replica) {
	if !w.followEra() {
		return
	}
	w.fetchMarks()
	for _, r := range advanced {
		w.mark(r)
	}
	w.share()
	w.report()
	w.diary.Keep(w.version, w.engine.Timing().Election, w.capture)
}

// Heard implements engine.Witness.
func (w *Witness) Heard(from raft.NodeID, message []byte) {
	r := wire.NewReader(message)
	kind, era, marks := wire.Int[uint8](r), wire.Int[int](r), readMarks(r)
	if r.Err() != nil || !w.followEra() || era != w.era {
		return
	}
	switch w.learn(marks); kind {
	case wantAll:
		w.engine.TellWitness(from, w.message(all, w.allMarks()))
	case all:
		w.fetched[from], _ = w.engine.UpSince(from)
	}
}

func (w *Witness) message(kind uint8, marks []operator.Mark) []byte {
	return appendMarks(wire.AppendInt([]byte{kind}, w.era), marks)
}

// Closing implements engine.Witness.
func (w *Witness) Closing() { w.diary.Close(w.version, w.capture) }
