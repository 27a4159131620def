package engine

import (
	"cmp"
	"slices"
	"time"
)

// Leave is Shutdown, put off for as long as it would cost some group its majority.
// Till then the node serves as before. Its packets say that it is leaving, so that
// two nodes do not each count on the other, and so that a whole cluster can stop.
func (e *Engine) Leave() {
	if e.err != nil || e.handover != nil || e.leaving {
		return
	}
	e.leaving = true
	for _, l := range e.links {
		l.emit()
		l.ping()
	}
	warnAt := e.now + e.options.Timing.Election
	var consider func()
	consider = func() {
		if e.err != nil || e.handover != nil {
			return
		}
		i := slices.IndexFunc(e.ordered, (*Replica).upholdsMajority)
		if i < 0 || !slices.ContainsFunc(e.links, func(l *link) bool { return l.present() && !l.leaving && !l.stopping }) {
			e.Shutdown()
			return
		}
		if r := e.ordered[i]; e.now >= warnAt {
			warnAt = e.now + time.Minute
			e.logger.Warn("this node goes on serving, since a group would have no majority without it: bring back the nodes that are down or behind",
				"group", cmp.Or(e.directory.Groups[r.id].Name, "metadata"), "in_sync", e.Leadership(r.id).InSync)
		}
		e.After(2*e.options.Timing.Heartbeat, consider)
	}
	// By then a node that set out before it heard of this one has said so.
	e.After(2*e.options.Timing.Heartbeat, consider)
}

// awaitReturn keeps a leaving node from taking a peer's pause or quick restart, or its own, for
// a majority that is lost anyway. It would stop for good, and the peer would come back to a minority.
func (l *link) awaitReturn() {
	if e := l.engine; e.leaving {
		l.awaitedUntil = e.now + tendedHandoverElections*e.options.Timing.Election
	}
}

// present reports whether the peer is up, or may be again in a moment.
func (l *link) present() bool { return l.up || (!l.stopping && l.engine.now < l.awaitedUntil) }

// upholdsMajority reports whether the group can serve with this replica, and not without.
// With one or two voters it never could do without, so waiting would not help.
func (r *Replica) upholdsMajority() bool {
	e, voters := r.engine, r.raft.Config().Voters
	if r.err != nil || len(voters) < 3 || !slices.Contains(voters, e.self) {
		return false
	}
	known := e.Leadership(r.id)
	up, dependable := 1, 0
	for _, m := range voters {
		l := e.findLink(m.Node)
		if l == nil || !l.present() || l.member() != m {
			continue
		}
		up++
		// One that has just lost power still seems up. Of two that are leaving, the lower waits for the higher.
		stays := l.up && e.now-l.heard < 2*e.options.Timing.Heartbeat && !l.stopping && (!l.leaving || m.Node < e.self.Node)
		if stays && (known.Leader == 0 || slices.Contains(known.InSync, m.Node)) {
			dependable++
		}
	}
	return 2*up > len(voters) && 2*dependable <= len(voters)
}
