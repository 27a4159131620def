package sim

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// A history is all that any replica of a group has been seen to do.
type history struct {
	id      raft.GroupID
	leaders map[raft.Term]raft.Member
	entries map[raft.Position]entryFact
	// committed holds the term of each committed index, from 1; zero if it was never seen.
	committed []raft.Term
	// newest is the last committed entry, and newestTerm a term by which it was.
	newest     raft.Position
	newestTerm raft.Term
	states     map[raft.Index]uint32
	promises   map[raft.Member]*promise
	// reached is the highest index that each member has ever acknowledged.
	reached map[raft.Member]raft.Index
	// configs is the membership that each member last had in force.
	configs map[raft.Member]raft.Config
	// acknowledged is an index that a read must now reach.
	acknowledged raft.Index

	// shrinkable is set once an operator has given an order that may leave fewer voters.
	shrinkable bool
	electedAt  time.Duration

	// topic is set for a partition.
	topic     uuid.UUID
	removals  removalHistory
	records   recordHistory
	commands  commandHistory
	consumers groupHistory
}

type entryFact struct {
	checksum uint32
	previous raft.Term
}

func (w *World) history(id raft.GroupID) *history {
	h := w.groups[id]
	if h == nil {
		h = &history{
			id: id, leaders: map[raft.Term]raft.Member{}, entries: map[raft.Position]entryFact{}, states: map[raft.Index]uint32{},
			promises: map[raft.Member]*promise{}, configs: map[raft.Member]raft.Config{}, reached: map[raft.Member]raft.Index{},
		}
		w.groups[id] = h
	}
	return h
}

// A watchedReplica is a replica, and how it was when last checked.
type watchedReplica struct {
	process     *process
	replica     *engine.Replica
	history     *history
	partition   *partition.Partition
	commands    *command.Replica
	user        UserMachine
	coordinator *coordinatorReplica

	term             raft.Term
	role             raft.Role
	quiet, truncated bool
	base, end        raft.Position
	commit           raft.Index
}

func (p *process) watch(r *engine.Replica) *watchedReplica {
	w, log := p.node.world, r.Raft().Log()
	watched := &watchedReplica{process: p, replica: r, history: w.history(r.ID()), base: log.Base.Position, end: log.End()}
	p.watched = append(p.watched, watched)
	told, self := watched.history.promises[p.engine.Self()], p.engine.Self()
	if told != nil && len(r.Raft().Config().Voters) == 0 {
		told.holds = raft.Position{} // it may be a tombstone
	}
	if term := r.Raft().Term(); told != nil && (term < told.term || (term == told.term && told.holds.Index > log.Base.Index && !log.Holds(told.holds))) {
		w.violate("what was promised is durable", "group %d: %v had told of term %d and entry %v, and restarts in term %d with its log at %v",
			r.ID(), self, told.term, told.holds, term, log.End())
	}
	return watched
}

func (w *World) checkProcess(p *process) {
	if !p.alive() {
		return
	}
	if directory := p.engine.Replica(engine.DirectoryGroup); directory != nil && directory.Err() == nil && p.find(engine.DirectoryGroup) == nil {
		watched := p.watch(directory)
		directory.Intercept(func(m engine.Machine) engine.Machine { return &checkedMachine{Machine: m, watched: watched} })
	}
	p.watched = slices.DeleteFunc(p.watched, func(watched *watchedReplica) bool {
		watched.check()
		return watched.stopped()
	})
	// A user empties the machine of a group that the node has left, even one that this run never opened.
	maps.DeleteFunc(p.node.states, func(id raft.GroupID, _ *chain) bool {
		if p.engine.Replica(id) != nil {
			return false
		}
		g, known := p.engine.Directory().Groups[id]
		return known && !g.Hosts(p.node.ID)
	})
	if w.Steps%16 == 0 {
		stats, limits := p.engine.Stats(), p.engine.Limits()
		if stats.CacheBytes > limits.CacheBytes || stats.BacklogBytes > 5*limits.BacklogBytes+2*max(maxWriteBytes, w.largestWrite)+limits.BatchBytes {
			w.violate("bounded memory", "node %d caches %d bytes, and has %d to write", p.node.ID, stats.CacheBytes, stats.BacklogBytes)
		}
	}
}

func (r *watchedReplica) stopped() bool {
	n, err := r.process.node, r.replica.Err()
	switch {
	case err == nil:
		return false
	case errors.Is(err, engine.ErrRemoved) || errors.Is(err, engine.ErrDeleted):
		n.world.Reached["replica removed"]++
		delete(n.states, r.history.id)
		delete(r.history.promises, r.process.engine.Self())
		delete(r.history.configs, r.process.engine.Self())
	case r.process.engine.Err() != nil:
	case n.mayStop:
		n.world.After(0, n.Shutdown) // as an operator would, to restart it
	default:
		n.world.violate("a healthy node keeps running", "group %d on node %d: %v", r.replica.ID(), n.ID, err)
	}
	return true
}

func (r *watchedReplica) check() {
	w, protocol := r.process.node.world, r.replica.Raft()
	if quiet := protocol.IsQuiet(); quiet != r.quiet {
		if r.quiet = quiet; !quiet {
			w.Reached["quiet group woken"]++
		}
	}
	if log := protocol.Log(); log.End() != r.end || log.Base.Position != r.base {
		r.checkLog(log)
	}
	if protocol.Commit() != r.commit {
		r.checkCommit()
	}
	if term, role := protocol.Term(), protocol.Role(); term != r.term || role != r.role {
		r.term, r.role = term, role
		r.history.configs[r.process.engine.Self()] = protocol.Config()
		switch role {
		case raft.Leader:
			r.checkLeader()
		case raft.Resigned:
			w.Reached["resignation"]++
		}
	}
}

func (r *watchedReplica) checkLeader() {
	w, h, self, log := r.process.node.world, r.history, r.process.engine.Self(), r.replica.Raft().Log()
	w.Reached["election"]++
	if other, led := h.leaders[r.term]; led {
		w.violate("one leader a term", "group %d: %v and %v both won term %d", h.id, other, self, r.term)
	}
	h.leaders[r.term], h.electedAt = self, w.now
	if w.onElection != nil {
		w.onElection(r.process.node, h.id)
	}
	if r.term > h.newestTerm && h.newest.Index >= log.Base.Index && !log.Holds(h.newest) {
		w.violate("acknowledged stays", "group %d: %v leads term %d without the committed entry %v", h.id, self, r.term, h.newest)
	}
}

func (r *watchedReplica) checkLog(log *raft.Outline) {
	w, h, protocol := r.process.node.world, r.history, r.replica.Raft()
	from := r.end.Index + 1
	switch {
	case log.Base.Index > r.commit && r.process.engine.Stats().SnapshotsInstalled > 0 && (log.Base.Index > r.end.Index || !log.Holds(r.end)):
		r.countInstall(log)
		from = 0
	case log.Base.Index > r.end.Index:
	case !log.Holds(r.end):
		w.Reached["truncation"]++
		r.truncated = true
		from = r.commit + 1
	case log.Base.Position != r.base:
		w.Reached["trim"]++
	}
	r.base, r.end, h.configs[r.process.engine.Self()] = log.Base.Position, log.End(), protocol.Config()
	for from = max(from, log.Base.Index+1); from <= log.Last; from++ {
		for entry := range protocol.Cached(from, log.Last, 1<<30).All() {
			from = entry.Index()
			fact := entryFact{checksum: binary.LittleEndian.Uint32(entry), previous: log.TermAt(from - 1)}
			known, seen := h.entries[entry.Position()]
			if seen && known != fact {
				w.violate("matching logs", "group %d: two different entries or histories at %v", h.id, entry.Position())
			}
			switch h.entries[entry.Position()] = fact; {
			case seen:
			case entry.Kind() == raft.KindConfig && log.ConfigAt(from).Config.IsJoint():
				w.Reached["joint change"]++
				r.checkChangeOfVoters(log.ConfigAt(from).Config)
			case entry.Kind() == raft.KindData && h.id == engine.DirectoryGroup:
				r.checkFencing(entry)
			}
		}
	}
}

func (r *watchedReplica) countInstall(log *raft.Outline) {
	reached, committed := r.process.node.world.Reached, r.history.committed
	reached["snapshot installed"]++
	if r.replica.LatestSnapshot().Index > log.Base.Index {
		reached["snapshot installed ahead of its retained log"]++
	}
	if last := r.end.Index; last > 0 && (int(last) > len(committed) || (committed[last-1] != 0 && committed[last-1] != r.end.Term)) {
		reached["snapshot over a conflict"]++
	}
}

func (r *watchedReplica) checkCommit() {
	h, protocol := r.history, r.replica.Raft()
	if protocol.Commit() < r.commit {
		r.process.node.world.violate("acknowledged stays", "group %d: commit falls from %d to %d", h.id, r.commit, protocol.Commit())
	}
	log := protocol.Log()
	// The loss that this prevents takes a rare run of elections to show, so the rule itself is checked.
	if led := r.role == raft.Leader && r.term == protocol.Term(); led && protocol.Commit() < protocol.TermStart() {
		r.process.node.world.violate("a leader commits only by its own term", "group %d: term %d commits index %d, before its start at %d",
			h.id, r.term, protocol.Commit(), protocol.TermStart())
	}
	for index := max(r.commit+1, log.Base.Index); index <= protocol.Commit(); index++ {
		r.noteCommitted(raft.Position{Term: log.TermAt(index), Index: index})
	}
	r.commit = protocol.Commit()
}

func (r *watchedReplica) noteCommitted(at raft.Position) {
	h := r.history
	if at.Index > h.newest.Index {
		h.committed = append(h.committed, make([]raft.Term, at.Index-h.newest.Index)...)
		h.newest, h.newestTerm = at, max(h.newestTerm, r.replica.Raft().Term())
	}
	if known := h.committed[at.Index-1]; known != 0 && known != at.Term {
		r.process.node.world.violate("acknowledged stays", "group %d: index %d is committed with terms %d and %d", h.id, at.Index, known, at.Term)
	}
	h.committed[at.Index-1] = at.Term
}

// readBack checks what the replica holds of the committed log, from an index on.
func (r *watchedReplica) readBack(from raft.Index, done func()) {
	r.replica.Read(from, r.replica.Raft().Commit(), 64<<10, func(entries raft.Entries, err error) {
		w, h := r.process.node.world, r.history
		if r.replica.Err() != nil || errors.Is(err, store.ErrPastEnd) || errors.Is(err, store.ErrTrimmed) {
			done()
			return
		}
		if damage := (*store.DamageError)(nil); errors.As(err, &damage) && r.process.node.damaged {
			r.process.after(time.Second, func() { r.readBack(from, done) })
			return
		}
		if err != nil {
			w.violate("acknowledged stays", "group %d on node %d: %v", h.id, r.process.node.ID, err)
		}
		for entry := range entries.All() {
			r.noteCommitted(entry.Position())
			if fact, seen := h.entries[entry.Position()]; seen && fact.checksum != binary.LittleEndian.Uint32(entry) {
				w.violate("matching logs", "group %d: node %d stores other bytes at %v", h.id, r.process.node.ID, entry.Position())
			}
		}
		r.readBack(entries.Last().Index()+1, done)
	})
}
