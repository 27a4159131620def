package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/wire"
)

// Damage never shortens a log, so a damaged replica votes as it did before.
// Whatever needs the damaged part waits, while the replica asks each member in
// turn, leader or not: equal terms and indexes mean equal entries, whoever holds
// them. Entries that a member has trimmed are made up for by its snapshot.

// patientRepairElections is how long, in election timeouts, damage lasts before it is called lasting.
const patientRepairElections = 5

type repairer struct {
	damaged, writing bool
	since, askAt     raft.Time
	reportAt         raft.Time
	// turn picks the member to ask, and the damaged span to ask for.
	turn int
	// trimmedBy is the highest base that a member has answered with.
	trimmedBy raft.Index
}

// bePatient puts off the report of lasting damage, for a repair that has just begun or advanced.
func (state *repairer) bePatient(e *Engine) {
	state.reportAt = max(state.reportAt, e.now+patientRepairElections*e.options.Timing.Election)
}

// Damage returns what this replica's disk has lost and not yet got back. The
// store hears of a truncation only at the end of the turn, so the spans may
// reach past the log.
func (r *Replica) Damage() store.Damage { return r.engine.store.Damage(r.id) }

func isDamage(err error) bool {
	var damage *store.DamageError
	return errors.As(err, &damage)
}

func (e *Engine) onDamaged(id raft.GroupID, cause *store.DamageError) {
	if r := e.replicas[id]; r != nil && r.err == nil {
		r.noteDamage("file", cause.File, "problem", cause.Problem)
	}
}

func (r *Replica) noteDamage(details ...any) {
	e, damage := r.engine, r.Damage()
	if r.repair.damaged || (len(damage.Entries) == 0 && !damage.Snapshot) {
		return
	}
	r.repair = repairer{damaged: true, writing: r.repair.writing, since: e.now, askAt: e.now}
	r.repair.bePatient(e)
	r.note(event.Damaged, "", 0)
	r.logger().Warn("stored data is damaged, and will be fetched from a peer: check the disk", details...)
	r.Touch()
}

func (r *Replica) advanceRepair() {
	e, state := r.engine, &r.repair
	if !state.damaged {
		return
	}
	damage := r.Damage()
	// A sole voter has nobody to give way to, and what it holds is as good as committed.
	n := len(damage.Entries)
	r.raft.Abstain(n > 0 && damage.Entries[n-1].Through > r.raft.Commit() && len(r.raft.Config().Voters) > 1)
	if state.writing || e.now < state.askAt {
		return
	}
	state.askAt = e.now + e.options.Timing.Heartbeat
	if n == 0 && !damage.Snapshot {
		state.damaged = false
		e.stats.Repairs++
		r.note(event.Repaired, "", 0)
		r.logger().Info("the damage is repaired")
		return
	}
	if e.now >= state.reportAt {
		state.reportAt = e.now + time.Minute
		r.reportLastingDamage(damage)
	}
	peers := slices.DeleteFunc(r.raft.Config().Members(), func(m raft.Member) bool {
		_, up := (*raftHost)(r).Contact(m)
		return !up
	})
	if leader, _ := r.Route(); leader != 0 && leader != e.self.Node {
		peers = append(peers, e.link(leader).member()) // a newcomer may know of no other member
	}
	var peer *link
	if len(peers) > 0 {
		peer = e.link(peers[state.turn%len(peers)].Node)
	}
	if damage.Snapshot {
		r.repairSnapshot(peer)
	}
	if len(damage.Entries) > 0 {
		r.repairEntries(peer, damage.Entries[state.turn/max(len(peers), 1)%len(damage.Entries)], damage.Snapshot)
	}
	state.turn++
}

func (r *Replica) repairSnapshot(peer *link) {
	e, base := r.engine, r.raft.Log().Base.Index
	switch {
	case r.machine != nil && r.applied >= r.snapshot.Index && !r.rewrites():
		r.taker.needed = true
		r.Touch()
	case base == 0 && !r.busy && (r.machineOptions.Inline || e.now-r.repair.since > patientRepairElections*e.options.Timing.Election):
		// The whole log is here to replay. That is the last resort for a user's
		// machine, which a failed Restore may have left half changed.
		r.snapshot, r.taker.recent = raft.Snapshot{}, []raft.Index{0}
		r.raft.Compact(&raft.Snapshot{}, 0)
		r.Touch()
	default:
		r.borrowSnapshot(peer, max(r.leastSubstitute(), 1))
	}
}

func (r *Replica) repairEntries(peer *link, span store.Span, snapshotDamaged bool) {
	log := r.raft.Log()
	if cached := r.raft.Cached(span.From, span.Through, r.engine.limits.BatchBytes); cached != nil {
		r.writeRepair(cached)
		return
	}
	if trimmed := min(span.Through, r.repair.trimmedBy); trimmed >= span.From && !snapshotDamaged {
		if r.Trim(r.trimmable(trimmed)); min(r.snapshot.Index, r.trimmable(trimmed)) < trimmed {
			r.borrowSnapshot(peer, max(trimmed, r.snapshot.Index+1))
		}
	}
	span.From, span.Through = max(span.From, log.Base.Index+1), min(span.Through, log.Last)
	if peer != nil && span.From <= span.Through {
		term, through := log.TermAt(span.From), span.Through
		if i := slices.IndexFunc(log.Terms, func(start raft.Position) bool { return start.Index > span.From }); i >= 0 {
			through = min(through, log.Terms[i].Index-1)
		}
		request := raft.AppendPosition(nil, raft.Position{Term: term, Index: span.From})
		peer.sendBytes(itemRepairRequest, r.id, wire.AppendInt(request, through))
	}
}

// onRepairRequest gives the first entries that are sound here, of a run in one term.
func (r *Replica) onRepairRequest(l *link, body *wire.Reader) {
	at, through, log := raft.ReadPosition(body), wire.Int[raft.Index](body), r.raft.Log()
	answer := func(entries raft.Entries, _ error) {
		if r.err == nil {
			l.sendBytes(itemRepairReply, r.id, append(wire.AppendInt(nil, log.Base.Index), entries...))
		}
	}
	at.Index = max(at.Index, log.Base.Index+1)
	for _, own := range r.Damage().Entries {
		if own.From <= at.Index && at.Index <= own.Through {
			at.Index = own.Through + 1
		}
	}
	limit := r.engine.limits.BatchBytes
	switch cached := r.raft.Cached(at.Index, through, limit); {
	case at.Index > through || !log.Holds(at):
		answer(nil, nil)
	case cached != nil:
		answer(cached, nil)
	case len(r.engine.disk.waitingReads) < maxConcurrentReads: // else it will ask again
		r.readDisk(at.Index, through, limit, answer)
	}
}

func (r *Replica) onRepairReply(body *wire.Reader) {
	base := wire.Int[raft.Index](body)
	entries, err := raft.Verify(body.Rest())
	if err != nil || body.Err() != nil || !r.repair.damaged {
		return
	}
	r.repair.trimmedBy = max(r.repair.trimmedBy, base)
	if len(entries) > 0 && !r.repair.writing {
		r.writeRepair(entries)
	}
}

func (r *Replica) writeRepair(entries raft.Entries) {
	before := r.Damage().Entries
	before, r.repair.writing = slices.Clone(before), true
	r.engine.store.Repair(r.id, entries, func(error) {
		// After a success, the same member is asked for more at once.
		if r.repair.writing = false; !slices.Equal(before, r.Damage().Entries) {
			r.repair.askAt, r.repair.turn = r.engine.now, max(r.repair.turn-1, 0)
			r.repair.bePatient(r.engine)
		}
		r.Touch()
	})
}

func (r *Replica) reportLastingDamage(damage store.Damage) {
	const advice = "no member that is up has a sound copy: bring the others back"
	if damage.Snapshot {
		r.logger().Error("the snapshot is damaged, and " + advice)
	}
	for _, span := range damage.Entries[:min(len(damage.Entries), 8)] {
		report := func(what string) { r.logger().Error(what + " are damaged, and " + advice) }
		if r.NameEntries == nil {
			report(fmt.Sprintf("entries %d to %d", span.From, span.Through))
		} else {
			r.NameEntries(span, report)
		}
	}
}
