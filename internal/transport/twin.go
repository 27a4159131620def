package transport

import (
	"errors"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// Two processes with one id would take turns at each peer's one connection from that id, and
// neither would be heard. So a peer keeps to the process that it is hearing, and turns the other
// away. A node that has restarted is turned away too, but only until its last run falls silent.

const (
	// speakingFor is how long a process keeps its place after its last pulse.
	speakingFor = 2 * pulseInterval
	// twinAfter is how long a node is turned away before it believes that another has its id.
	twinAfter = 2 * speakingFor
)

var errTaken = errors.New("another process with the same id is connected")

// isTaken reports whether another process than the caller is alive under its id. That goes by pulses, which
// are read as they come. Frames prove nothing: a busy node may deliver them long after their sender has died.
func (t *Transport) isTaken(caller hello) bool {
	t.mu.RLock()
	p := t.peers[caller.from]
	t.mu.RUnlock()
	if p == nil || (caller.cluster != 0 && caller.cluster != t.cluster.Load()) {
		return false
	}
	l := p.link.Load()
	return l != nil && l.run != caller.run && time.Since(l.began)-time.Duration(l.pulsedAt.Load()) < speakingFor
}

// A standing is one peer's present series of refusals.
type standing struct {
	// newcomer says that the node was not yet established when it began.
	newcomer bool
	latest   time.Time
	// lasted leaves out pauses, across which one late pulse could account for both refusals.
	lasted time.Duration
}

// judge takes the outcome of a dial, and returns it as it should be reported.
func (s *standing) judge(t *Transport, peer raft.NodeID, err error) error {
	switch {
	case !errors.Is(err, errTaken):
		*s = standing{}
	case s.latest.IsZero():
		s.newcomer, s.latest = !t.established.Load(), time.Now()
	default:
		s.lasted, s.latest = s.lasted+min(time.Since(s.latest), maxBackoff), time.Now()
	}
	if s.lasted > twinAfter {
		err = refuse(faultTwin, "another running node has id %d, and node %d is connected to it: give each node an id of its own", t.cfg.Self, peer)
		if s.newcomer {
			t.cfg.Twin(err)
		}
	}
	return err
}
