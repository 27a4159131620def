package raft

// disk tracks how far the host's writes lag behind the state in memory.
type disk struct {
	// durable is how far the log in memory is also on disk.
	durable Index
	// commit is the commit index that a restart would find.
	commit Index
	writes []pendingWrite
	// written is the hard state in the latest write.
	written HardState
	// ballotSeq is the write that holds the present term and vote, until it is durable.
	ballotSeq WriteSeq
	// held are the messages that wait for that write.
	held []Message
	// runs is reused from one write to the next.
	runs []Entries
}

type pendingWrite struct {
	seq          WriteSeq
	last, commit Index
	queued       Time
}

const maxHeldMessages = 64

// overwrite notes that the entries after last have been replaced in memory,
// so that no write queued before now can vouch for them.
func (d *disk) overwrite(last Index) {
	d.durable = min(d.durable, last)
	for i := range d.writes {
		d.writes[i].last = min(d.writes[i].last, last)
	}
}

// Durable returns how far the log is on this replica's disk.
func (r *Raft) Durable() Index { return r.disk.durable }

func (r *Raft) ballotChanged() bool {
	return r.term != r.disk.written.Term || r.vote != r.disk.written.Vote
}

func (r *Raft) ballotDurable() bool { return r.disk.ballotSeq == 0 && !r.ballotChanged() }

// send holds a message back until the term and vote that it implies are
// durable. A leader's always are, so it replicates while it writes.
func (r *Raft) send(m Message) {
	m.From, m.Term = r.self, r.term
	if m.Type == MsgWake || r.ballotDurable() {
		r.host.Send(m)
	} else if len(r.disk.held) < maxHeldMessages {
		r.disk.held = append(r.disk.held, m)
	}
}

func (r *Raft) persist() {
	if r.log.unwritten > 0 || r.ballotChanged() {
		r.write(Write{})
	}
}

// SaveCommit writes the commit index, which otherwise only travels with other writes.
func (r *Raft) SaveCommit() {
	if r.commit > r.disk.written.Commit {
		r.write(Write{})
	}
}

// SavedCommit returns how much of the log this replica would still know to be committed after a crash.
func (r *Raft) SavedCommit() Index { return r.disk.commit }

// write queues w, with the hard state and every unwritten entry.
func (r *Raft) write(w Write) {
	d, l := &r.disk, &r.log
	for _, unwritten := range l.runs[len(l.runs)-l.unwritten:] {
		d.runs = append(d.runs, unwritten.entries)
	}
	l.unwritten, l.growing = 0, false
	if !l.End().Before(r.floor) {
		r.floor = Position{}
	}
	w.Hard, w.Entries = HardState{Term: r.term, Vote: r.vote, Commit: r.commit, Floor: r.floor}, d.runs
	seq := r.host.Write(w)
	if r.ballotChanged() {
		d.ballotSeq = seq
	}
	clear(d.runs)
	d.written, d.runs = w.Hard, d.runs[:0]
	d.writes = append(d.writes, pendingWrite{seq: seq, last: l.Last, commit: r.commit, queued: r.host.Now()})
}

// Persisted reports that every write up to seq is durable.
func (r *Raft) Persisted(seq WriteSeq) {
	d := &r.disk
	done := 0
	for ; done < len(d.writes) && d.writes[done].seq <= seq; done++ {
		d.durable, d.commit = max(d.durable, d.writes[done].last), d.writes[done].commit
	}
	d.writes = append(d.writes[:0], d.writes[done:]...)
	if d.ballotSeq <= seq {
		d.ballotSeq = 0
	}
	if r.ballotDurable() {
		for _, m := range d.held {
			r.host.Send(m)
		}
		d.held = nil
	}
	switch r.role {
	case Candidate:
		r.tally()
	case Leader:
		r.advanceCommit()
	}
}

func (r *Raft) diskHung() bool {
	return len(r.disk.writes) > 0 && r.overdue(r.self, r.disk.writes[0].queued, r.options.Timing.diskStall())
}

// Retire stops a replica that has left its group, and returns the write that
// replaces it with a tombstone. The member may be added again, and another
// that missed its removal may still ask for its vote; so it keeps its term, its
// vote and how much it had acknowledged.
func (r *Raft) Retire() Write {
	r.Stop()
	return Write{
		Hard:     HardState{Term: r.term, Vote: r.vote, Floor: r.vouchedEnd()},
		Snapshot: &Snapshot{},
		Reset:    &Base{},
	}
}
