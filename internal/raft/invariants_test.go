package raft

import (
	"bytes"
	"slices"
)

// history is what the whole group has ever done, crashed nodes included.
type history struct {
	leaders map[Term]Member
	made    map[Position]madeEntry
	// committed holds the entry at index i+1, and committedIn the term in
	// which the last of them was first seen committed.
	committed   []Entry
	committedIn Term
	// committedConfig is the membership at the last of them.
	committedConfig Config
	reads           []*read
	// waiting are the reads that are neither confirmed nor failed.
	waiting []*read
}

type madeEntry struct {
	entry Entry
	after Term
}

type read struct {
	node  *node
	term  Term
	round uint64
	index Index
	// least is what was committed anywhere when the read began.
	least Index
	state string
}

// A checkpoint is a replica as it was after its last step.
type checkpoint struct {
	term   Term
	commit Index
	end    Position
}

func newHistory() history { return history{leaders: map[Term]Member{}, made: map[Position]madeEntry{}} }

func (n *node) check() {
	r := n.raft
	if r.Term() < n.checked.term || r.Commit() < n.checked.commit {
		n.failf("%v has gone back from term %d, commit %d", n.self, n.checked.term, n.checked.commit)
	}
	if log := r.Log(); r.Commit() > log.Last || r.Commit() < log.Base.Index || r.Durable() > log.Last {
		n.failf("%v has a commit or durable index outside its log", n.self)
	}
	n.checkLeadership()
	n.checkLog()
	n.checkCommitted()
	n.checkDurable()
	n.checkInFlight()
	n.checkReads()
	n.checked = checkpoint{term: r.Term(), commit: r.Commit(), end: r.Log().End()}
}

// checkLeadership: a term has one leader, and it has all that was committed before.
func (n *node) checkLeadership() {
	r := n.raft
	if _, elected := n.leaders[r.Term()]; !elected && r.Role() == Leader {
		n.leaders[r.Term()] = n.self
		if last := len(n.committed); last > 0 && r.Term() > n.committedIn && !covers(r.Log(), n.committed[last-1].Position()) {
			n.failf("%v leads without committed entry %d", n.self, last)
		}
	}
	if leader := r.Leader(); leader != (Member{}) && leader != n.leaders[r.Term()] {
		n.failf("%v takes %v for the leader of term %d, which %v won", n.self, leader, r.Term(), n.leaders[r.Term()])
	}
}

func covers(log *Outline, p Position) bool { return p.Index < log.Base.Index || log.Holds(p) }

// checkLog: only a term's leader makes its entries, terms never fall, and a
// position names the same entry after the same term everywhere. By induction,
// logs that share a position are equal up to it.
func (n *node) checkLog() {
	log := n.raft.Log()
	from := log.Base.Index
	if log.Holds(n.checked.end) {
		from = n.checked.end.Index
	}
	for index := from + 1; index <= log.Last; index++ {
		at, here := Position{Term: log.TermAt(index), Index: index}, madeEntry{n.entry(index), log.TermAt(index - 1)}
		first, known := n.made[at]
		switch {
		case here.entry.Position() != at || at.Term < here.after || at.Term > n.raft.Term():
			n.failf("%v holds %v as %v, after term %d", n.self, here.entry.Position(), at, here.after)
		case !known && n.leaders[at.Term] != n.self:
			n.failf("%v made %v without leading that term", n.self, at)
		case !known:
			n.made[at] = madeEntry{slices.Clone(here.entry), here.after}
		case first.after != here.after || !bytes.Equal(first.entry, here.entry):
			n.failf("%v differs from other logs at or before %v", n.self, at)
		}
	}
}

func (n *node) entry(index Index) Entry {
	if cached := n.raft.Cached(index, index, 0); cached != nil {
		return cached.First()
	}
	if index > n.raft.Durable() {
		n.failf("%v has entry %d neither in memory nor on disk", n.self, index)
	}
	return n.entries[index]
}

// checkCommitted: a committed entry is on a majority of disks, and never changes.
func (n *node) checkCommitted() {
	r, log := n.raft, n.raft.Log()
	for index := Index(len(n.committed)) + 1; index <= r.Commit(); index++ {
		entry, config := n.entry(index), r.Config()
		if !n.storedByMajority(config.Voters, entry.Position()) || !n.storedByMajority(config.Outgoing, entry.Position()) {
			n.failf("%v committed %v, which a majority has not stored", n.self, entry.Position())
		}
		n.committed, n.committedIn, n.committedConfig = append(n.committed, entry), r.Term(), log.ConfigAt(index).Config
	}
	if index := r.Commit(); index > 0 && !log.Holds(n.committed[index-1].Position()) {
		n.failf("%v has committed another entry than %v", n.self, n.committed[index-1].Position())
	}
}

func (n *node) storedByMajority(voters []Member, p Position) bool {
	have := 0
	for _, m := range voters {
		if v := n.node(m.Node); v.self == m && (covers(&v.stored.Log, p) || !v.stored.Hard.Floor.Before(p)) {
			have++
		}
	}
	return len(voters) == 0 || have > len(voters)/2
}

// checkDurable: what a replica calls durable survives a crash now, or after
// any of the writes that are queued.
func (n *node) checkDurable() {
	log, durable := n.raft.Log(), n.raft.Durable()
	if durable < log.Base.Index {
		return // an install is under way
	}
	at, future := log.BaseAt(durable).Position, Stored{Log: n.stored.Log.Clone()}
	for i := 0; covers(&future.Log, at); i++ {
		if i == len(n.queue) {
			return
		}
		future.Apply(n.queue[i].Write)
	}
	n.failf("%v calls %v durable, but a crash could lose it", n.self, at)
}

// checkInFlight: the host has been charged for just what is outstanding.
func (n *node) checkInFlight() {
	var outstanding [maxNodes + 1]int
	if l := n.raft.leading; l != nil {
		for _, p := range l.followers {
			for _, sent := range p.inFlight {
				outstanding[p.member.Node] += sent.bytes
			}
			if p.next <= p.match || p.next > n.raft.Log().Last+1 || (len(p.inFlight) == 0 && p.inFlightBytes != 0) {
				n.failf("%v has a wrong progress: %+v", n.self, *p)
			}
		}
	}
	for id, p := range n.peers {
		if p.inFlight != outstanding[id] {
			n.failf("%v has charged %d bytes to node %d, but %d are in flight", n.self, p.inFlight, id, outstanding[id])
		}
	}
}

func (n *node) beginRead() (err error) {
	n.do(func(r *Raft) {
		begun := &read{node: n, term: r.Term(), least: Index(len(n.committed)), state: "waiting"}
		if begun.round, begun.index, err = r.BeginRead(); err == nil {
			n.reads, n.waiting = append(n.reads, begun), append(n.waiting, begun)
		}
	})
	return err
}

// checkReads: a confirmed read sees all that was committed before it began.
func (n *node) checkReads() {
	n.waiting = slices.DeleteFunc(n.waiting, func(w *read) bool {
		switch {
		case w.node != n:
		case w.term != n.raft.Term() || n.raft.Role() != Leader:
			w.state = "failed"
		case n.raft.ReadConfirmed(w.round):
			if w.state = "confirmed"; w.index < w.least {
				n.failf("%v reads at %d, though %d was committed before", n.self, w.index, w.least)
			}
		}
		return w.state != "waiting"
	})
}

// checkSend: no term, vote or acknowledgement leaves before it is durable.
func (n *node) checkSend(m Message) {
	hard, yes := n.stored.Hard, !m.has(Refused)
	switch {
	case m.Type == MsgWake:
	case m.Term != hard.Term,
		m.Type == MsgVote && hard.Vote != n.self,
		m.Type == MsgVoteReply && yes && hard.Vote != m.To,
		m.Type == MsgAppendReply && yes && m.At.Index > n.stored.Log.Last:
		n.failf("%v is sent before it is durable", m)
	}
}

// checkWrite: on disk, a term never falls, a vote never changes, and the
// commit hint is true.
func (n *node) checkWrite(w Write) {
	was := n.stored.Hard
	if w.Hard.Term < was.Term || (w.Hard.Term == was.Term && was.Vote != Member{} && w.Hard.Vote != was.Vote) ||
		w.Hard.Commit > Index(len(n.committed)) {
		n.failf("%v stores %+v over %+v", n.self, w.Hard, was)
	}
}
