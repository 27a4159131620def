package raft

import (
	"math/rand/v2"
	"time"
)

// Time is a reading of a node's monotonic clock. Only liveness depends on it.
type Time = time.Duration

// Never is the deadline of a replica that needs no tick.
const Never Time = 1<<63 - 1

// A Host does a replica's I/O. No method may block or call back into the replica.
type Host interface {
	// Now returns the time of the present step.
	Now() Time
	// Send sends a message, or drops it.
	Send(Message)
	// Write queues a write. Its completion goes to Raft.Persisted.
	Write(Write) WriteSeq
	// Load reads durable entries for a follower, and passes them to Raft.Loaded.
	Load(to Member, from, through Index, maxBytes int)
	// SendSnapshot starts to copy the latest snapshot to a follower, and
	// returns the base at which the follower's log will start. The copy goes
	// on while Raft.WantsSnapshot holds, and ends in Raft.Install.
	SendSnapshot(to Member) Position
	// Contact tells when m's node was last heard from, in any group, and
	// whether it is thought to be up.
	Contact(m Member) (heard Time, up bool)
	// Delay tells how much later than usual m may answer, for the long turns of
	// its node and of this one. It is zero if m is down.
	Delay(m Member) time.Duration
	// InFlight adds to the entry bytes that a node has yet to acknowledge.
	InFlight(node NodeID, bytes int)
	// Congested reports whether those bytes, summed over all groups, are at
	// their limit. If so the host flushes the replica again when they fall.
	Congested(node NodeID) bool
}

// Timing sets the protocol's pace.
type Timing struct {
	// Heartbeat is the time between a leader's heartbeats.
	Heartbeat time.Duration
	// Election is the least silence after which a follower campaigns.
	Election time.Duration
}

// DefaultTiming suits a network whose round trip is well under 100 ms.
var DefaultTiming = Timing{Heartbeat: 100 * time.Millisecond, Election: time.Second}

// retry is the first pause between pre-votes, and the stagger between ranks.
func (t Timing) retry() time.Duration { return t.Heartbeat / 5 }

// quorumSilence is how long a leader goes on without hearing from a majority.
func (t Timing) quorumSilence() time.Duration { return t.Election * 3 / 2 }

// diskStall is how long a leader goes on while one of its writes hangs.
func (t Timing) diskStall() time.Duration { return t.Election * 5 }

// lag is how far behind a follower may be and still count as in sync.
func (t Timing) lag() time.Duration { return t.Election * 10 }

// Options configure a replica.
type Options struct {
	Self   Member
	Host   Host
	Rand   *rand.Rand
	Timing Timing
	// MaxAppendBytes bounds the entries in one message, which always takes at least one.
	MaxAppendBytes int
	// MaxInFlightBytes bounds what one follower has yet to acknowledge.
	MaxInFlightBytes int
	// EagerCommit tells followers of each commit at once, instead of with the
	// next append or heartbeat. It is for groups whose followers are read.
	EagerCommit bool
}
