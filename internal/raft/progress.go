package raft

// A mode is how a leader is feeding one follower.
type mode uint8

const (
	streaming    mode = iota // sending entries ahead of their acknowledgements
	probing                  // looking, with empty appends, for where the logs agree
	snapshotting             // waiting for a snapshot to be installed
)

// progress is a leader's knowledge of one follower.
type progress struct {
	member Member
	mode   mode
	// match is durable on the follower, and next is the next entry to send.
	match, next Index
	// since is the first append sent in the present mode. A refusal of an
	// earlier one says nothing new.
	since uint64
	// matchSeq is the last append that was sent before match was learned.
	matchSeq uint64
	// joined is the first append sent since the member was added.
	joined uint64
	// answered is the newest append that the follower has answered.
	answered uint64
	heard    Time
	// The latest heartbeat fell due at beatAt, and is numbered beatSeq or later.
	beatSeq uint64
	beatAt  Time

	probeDue, loading bool
	snapshotBase      Position
	inFlight          []sentAppend
	inFlightBytes     int
	sentCommit        Index
	quiet             bool

	// A follower is in sync if it reaches mark, the leader's end at markedAt, in good time.
	inSync   bool
	mark     Index
	markedAt Time
}

type sentAppend struct {
	last  Index
	bytes int
}

func (r *Raft) setMode(p *progress, m mode, next Index) {
	r.forgetInFlight(p)
	p.mode, p.next, p.since, p.probeDue = m, next, r.leading.seq+1, m == probing
}

// forgetInFlight returns the follower's whole budget: what was in flight will
// be sent again, and must not be charged twice.
func (r *Raft) forgetInFlight(p *progress) { r.releaseInFlight(p, ^Index(0)) }

func (r *Raft) releaseInFlight(p *progress, through Index) {
	done, bytes := 0, 0
	for ; done < len(p.inFlight) && p.inFlight[done].last <= through; done++ {
		bytes += p.inFlight[done].bytes
	}
	if done > 0 {
		p.inFlight, p.inFlightBytes = append(p.inFlight[:0], p.inFlight[done:]...), p.inFlightBytes-bytes
		r.host.InFlight(p.member.Node, -bytes)
	}
}

func (r *Raft) noteCaughtUp(p *progress) {
	if p.match >= p.mark {
		now := r.host.Now()
		p.inSync = p.inSync || p.match >= r.commit || now-p.markedAt < r.options.Timing.Election
		p.mark, p.markedAt = r.log.Last, now
	}
}

func (r *Raft) checkLag(p *progress) {
	timing := r.options.Timing
	if r.overdue(p.member, p.heard, timing.Election) {
		r.loseFollower(p)
	} else if p.match < p.mark && r.overdue(p.member, p.markedAt, timing.lag()) {
		p.inSync = false
	}
}

// loseFollower stops sending entries to a follower until it answers a heartbeat.
func (r *Raft) loseFollower(p *progress) {
	p.inSync, p.quiet = false, false
	if p.mode != probing {
		r.setMode(p, probing, max(p.next, r.log.Base.Index+1))
	}
}

// A MemberStatus is what a leader knows of a member, itself included.
type MemberStatus struct {
	Member
	// Match is how much of the leader's log is durable on the member.
	Match  Index
	InSync bool
	Heard  Time
}

// AppendMembers appends the status of each member, if the replica leads.
func (r *Raft) AppendMembers(members []MemberStatus) []MemberStatus {
	if r.role != Leader {
		return members
	}
	members = append(members, MemberStatus{Member: r.self, Match: r.disk.durable, InSync: true, Heard: r.host.Now()})
	for _, p := range r.leading.followers {
		status := MemberStatus{Member: p.member, Match: p.match, InSync: p.inSync, Heard: p.heard}
		if p.quiet {
			status.Heard, _ = r.host.Contact(p.member)
		}
		members = append(members, status)
	}
	return members
}
