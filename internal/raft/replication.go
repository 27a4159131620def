package raft

import "slices"

// appendOverheadBytes is charged for each append in flight, so that the byte
// budget bounds their number too.
const appendOverheadBytes = 256

func (r *Raft) replicate() {
	l := r.leading
	for _, p := range l.followers {
		if p.mode != snapshotting && p.next <= r.log.Base.Index {
			r.fallBehindBase(p)
		}
		r.stream(p)
		if l.heartbeatDue || p.probeDue {
			p.probeDue = false
			r.sendAppend(p, nil)
		}
		if r.options.EagerCommit {
			r.sendCommit(p)
		}
	}
	l.heartbeatDue = false
	r.continueTransfer()
}

// fallBehindBase handles a follower whose next entry has been trimmed. A probe
// at the base finds out whether it is there, and really lacks that entry.
func (r *Raft) fallBehindBase(p *progress) { r.setMode(p, probing, r.log.Base.Index+1) }

func (r *Raft) stream(p *progress) {
	for p.mode == streaming && !p.loading && p.next <= r.log.Last &&
		p.inFlightBytes < r.options.MaxInFlightBytes && !r.host.Congested(p.member.Node) {
		entries, last := r.log.cached(p.next, r.log.Last, r.options.MaxAppendBytes)
		if entries == nil {
			p.loading = true
			r.host.Load(p.member, p.next, r.log.firstCached()-1, r.options.MaxAppendBytes)
			return
		}
		r.sendEntries(p, entries, last)
	}
}

// Loaded answers Host.Load, with nil if the entries have been trimmed since.
func (r *Raft) Loaded(to Member, entries Entries) {
	if r.role != Leader {
		return
	}
	p := r.leading.follower(to)
	if p == nil {
		return
	}
	p.loading = false
	if p.mode != streaming || len(entries) == 0 || entries.First().Index() != p.next || p.next <= r.log.Base.Index {
		return
	}
	// The read may date from an earlier term, and the log may have changed since.
	if last := entries.Last().Position(); r.log.Holds(last) {
		r.sendEntries(p, entries, last.Index)
	}
}

func (r *Raft) sendEntries(p *progress, entries Entries, last Index) {
	r.sendAppend(p, entries)
	bytes := len(entries) + appendOverheadBytes
	p.next, p.inFlightBytes = last+1, p.inFlightBytes+bytes
	p.inFlight = append(p.inFlight, sentAppend{last: last, bytes: bytes})
	r.host.InFlight(p.member.Node, bytes)
}

// sendAppend continues from the last entry sent, so the follower's refusal of
// even a heartbeat reveals that an append was lost.
func (r *Raft) sendAppend(p *progress, entries Entries) {
	l := r.leading
	l.seq++
	m := Message{Type: MsgAppend, To: p.member, Seq: l.seq, At: p.snapshotBase, Commit: r.commit, Entries: entries}
	if p.mode != snapshotting {
		m.At = Position{Term: r.log.TermAt(p.next - 1), Index: p.next - 1}
	}
	if l.quietSince != 0 {
		m.Flags = Quiet
	}
	p.sentCommit = r.commit
	r.send(m)
}

// OwesCommit reports whether the replica leads, and ShareCommit would have news for a follower.
func (r *Raft) OwesCommit() bool {
	return r.role == Leader && slices.ContainsFunc(r.leading.followers, r.owesCommit)
}

// ShareCommit tells followers of the commit, which otherwise waits for the next append or heartbeat.
func (r *Raft) ShareCommit() {
	if r.role == Leader {
		for _, p := range r.leading.followers {
			r.sendCommit(p)
		}
	}
}

func (r *Raft) owesCommit(p *progress) bool { return p.mode == streaming && p.sentCommit < r.commit }

func (r *Raft) sendCommit(p *progress) {
	if r.owesCommit(p) {
		p.sentCommit = r.commit
		if index := min(r.commit, p.next-1); index >= r.log.Base.Index {
			r.send(Message{Type: MsgCommit, To: p.member, At: Position{Term: r.log.TermAt(index), Index: index}})
		}
	}
}

func (r *Raft) onAppendReply(m Message) {
	if r.role != Leader {
		return
	}
	p := r.leading.follower(m.From)
	if p == nil || m.Seq < p.joined || m.Seq > r.leading.seq {
		return
	}
	p.heard, p.answered = r.host.Now(), max(p.answered, m.Seq)
	switch {
	case m.has(Refused):
		r.onRefusal(p, m)
	case m.At.Index <= r.log.Last:
		r.onAcceptance(p, m)
	}
}

func (r *Raft) onAcceptance(p *progress, m Message) {
	advanced := m.At.Index > p.match
	if advanced {
		p.match, p.matchSeq = m.At.Index, r.leading.seq
		r.releaseInFlight(p, p.match)
	}
	switch {
	case p.mode == snapshotting && p.match >= p.snapshotBase.Index:
		r.setMode(p, streaming, p.match+1)
	case p.mode == probing && m.Seq >= p.since:
		r.setMode(p, streaming, p.next)
	}
	p.next = max(p.next, p.match+1)
	r.noteCaughtUp(p)
	if m.has(Quiet) {
		r.onQuietAccepted(p, m)
	}
	if advanced {
		r.advanceCommit()
	}
}

// onRefusal backs up to the last entry at which the two logs can agree,
// passing over a whole term at a time.
func (r *Raft) onRefusal(p *progress, m Message) {
	if m.Seq < p.since || p.mode == snapshotting {
		return
	}
	if m.At.Index < p.match {
		if m.Seq <= p.matchSeq {
			// The refusal was overtaken by the acknowledgement of a later match.
			r.setMode(p, probing, p.match+1)
			return
		}
		// The follower has lost entries that it acknowledged.
		p.match = 0
	}
	r.Wake()
	p.inSync = p.inSync && m.At.Index >= r.commit
	switch base := r.log.Base; {
	case m.At.Index < base.Index || m.At.Term < base.Term:
		r.setMode(p, snapshotting, base.Index+1)
		p.snapshotBase = r.host.SendSnapshot(p.member)
	case r.log.Holds(m.At):
		r.setMode(p, streaming, m.At.Index+1)
	default:
		r.setMode(p, probing, r.log.lastAtMost(m.At).Index+1)
	}
}
