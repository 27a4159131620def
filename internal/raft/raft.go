package raft

import (
	"errors"
	"time"
)

// Role is what a replica is doing in its term.
type Role uint8

// The roles. The package comment draws the ways between them.
const (
	Unattached  Role = iota // knows of no leader
	Follower                // knows of a leader, though perhaps only by hearsay
	Prospective             // asks whether it could win, without raising its term
	Candidate
	Leader
	Resigned // led in this term, and leaves the next election to others for a while
)

func (r Role) String() string {
	return [...]string{"unattached", "follower", "prospective", "candidate", "leader", "resigned"}[r]
}

// ErrNotLeader refuses what only a leader may do. Nothing was appended.
var ErrNotLeader = errors.New("this member does not lead the group")

// ErrDiverged stops a replica whose leader lacks what it knows to be
// committed. That takes disks that lied.
var ErrDiverged = errors.New("the leader's log contradicts entries committed here: put this data directory aside, and start with an empty one")

// A Raft is one replica of one group.
type Raft struct {
	options Options
	host    Host
	self    Member

	term   Term
	vote   Member
	floor  Position
	commit Index
	log    log
	disk   disk

	role Role
	// Each role's state is one value, set only in that role, so nothing of
	// one term or role can leak into the next.
	following *following
	campaign  *campaign
	leading   *leading

	// termOver is set once this term's leader is known to have given up.
	termOver bool
	// quiet is set while node heartbeats stand in for the group's own.
	quiet      bool
	abstaining bool
	electionAt Time
	// hurried is set if electionAt waits for nobody's answer, so that no delay puts it off.
	hurried bool
	backoff time.Duration
	rounds  uint64
	err     error
}

// New starts a replica from what it had stored. A founding voter starts from
// a log whose base holds the first membership. Any later member starts from
// nothing, and waits for a leader.
func New(options Options, stored Stored) *Raft {
	r := &Raft{
		options: options,
		host:    options.Host,
		self:    options.Self,
		term:    stored.Hard.Term,
		vote:    stored.Hard.Vote,
		floor:   stored.Hard.Floor,
		commit:  min(max(stored.Hard.Commit, stored.Log.Base.Index, stored.Snapshot.Index), stored.Log.Last),
		log:     log{Outline: stored.Log.Clone()},
		disk:    disk{durable: stored.Log.Last, written: stored.Hard},
		// A reply to a round of an earlier run must not count in this one.
		rounds: options.Rand.Uint64() >> 32,
	}
	r.disk.commit = r.commit
	if stored.Log.Last == 0 {
		// It may be a tombstone that is still on its way to the disk, so its term and vote are written again.
		r.disk.written = HardState{}
	}
	r.awaitLeader(r.host.Now())
	if voters := r.Config().Voters; len(voters) > 0 && voters[0] == r.self {
		r.hurry(0)
	}
	return r
}

// Err returns why the replica must be stopped, if it must.
func (r *Raft) Err() error { return r.err }

// Term returns the replica's term.
func (r *Raft) Term() Term { return r.term }

// Role returns the replica's role.
func (r *Raft) Role() Role { return r.role }

// Commit returns the highest index known here to be committed.
func (r *Raft) Commit() Index { return r.commit }

// Log returns the outline of the log, for reading only.
func (r *Raft) Log() *Outline { return &r.log.Outline }

// Config returns the membership in force: the last in the log, committed or not.
func (r *Raft) Config() Config { return r.log.ConfigAt(r.log.Last).Config }

// Leader returns the leader of the present term, or the zero Member.
func (r *Raft) Leader() Member {
	switch r.role {
	case Leader:
		return r.self
	case Follower:
		return r.following.leader
	default:
		return Member{}
	}
}

// Step takes a message from another replica.
func (r *Raft) Step(m Message) {
	if m.Type == MsgWake {
		r.Wake()
		return
	}
	if m.Type == MsgPreVote || m.Type == MsgVote {
		r.Wake()
	}
	if m.Term < r.term {
		r.refuseStale(m)
		return
	}
	// The term is settled before anything else in the message is read: a
	// deposed leader must not record a position from its successor's log.
	newTerm := m.Term > r.term
	if newTerm {
		r.enterTerm(m.Term)
	}
	switch m.Type {
	case MsgPreVote:
		r.onPreVote(m, newTerm)
	case MsgVote:
		r.onVote(m)
	case MsgPreVoteReply, MsgVoteReply:
		r.onBallot(m, newTerm)
	case MsgAppend:
		r.onAppend(m)
	case MsgAppendReply:
		r.onAppendReply(m)
	case MsgCommit:
		r.onCommit(m)
	case MsgResign:
		r.onResign(m)
	}
}

// refuseStale tells the sender of our term. Were it not told, a long log in a
// low term and a short log in a high one would refuse each other for ever.
func (r *Raft) refuseStale(m Message) {
	if m.Type == MsgPreVote || m.Type == MsgVote || m.Type == MsgAppend {
		r.send(Message{Type: m.Type + 1, To: m.From, Flags: Refused, Leader: r.Leader()})
	}
}

// Deadline returns when Tick is next due.
func (r *Raft) Deadline() Time {
	switch {
	case r.quiet:
		return Never
	case r.role == Leader:
		return r.leading.heartbeatAt
	case r.role == Follower:
		return min(r.electionDue(), r.nudgeDue())
	default:
		return r.electionDue()
	}
}

// Tick does what the time has made due.
func (r *Raft) Tick() {
	now := r.host.Now()
	switch {
	case now < r.Deadline():
	case r.role == Leader:
		r.tickLeader()
	case now >= r.electionDue():
		r.onElectionTimeout()
	default:
		r.nudgeLeader()
	}
}

// Flush hands the host the writes and messages that the steps since the last
// call have made due. Entries proposed in between travel as one batch.
func (r *Raft) Flush() {
	r.persist()
	switch r.role {
	case Leader:
		r.replicate()
	case Follower:
		r.acknowledge()
	}
}

// Stop ends the replica's part in the group. A leader resigns first.
func (r *Raft) Stop() {
	if r.role == Leader {
		r.resign(r.bestSuccessor())
	}
}

func (r *Raft) enterTerm(term Term) {
	r.become(Unattached)
	r.term, r.vote, r.termOver = term, Member{}, false
	r.disk.held = nil
}

// become drops the state of the present role.
func (r *Raft) become(role Role) {
	if r.role == Leader {
		r.stopLeading()
	} else if r.quiet {
		r.awaitLeader(r.host.Now())
	}
	r.role, r.quiet = role, false
	r.following, r.campaign, r.leading = nil, nil, nil
}
