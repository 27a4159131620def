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
	// speakingFor is how long a connection keeps its place after its last frame. Nodes send ten a second.
	speakingFor = time.Second
	// twinAfter is how long a node is turned away before it believes that another has its id.
	twinAfter = 3 * speakingFor
)

var errTaken = errors.New("another process with the same id is connected")

// isTaken reports whether another process than the caller is speaking under its id.
func (t *Transport) isTaken(caller hello) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	p := t.peers[caller.from]
	return p != nil && p.inbound != nil && p.inbound.run != caller.run &&
		time.Since(t.started)-time.Duration(p.inbound.spokeAt.Load()) < speakingFor
}

// A standing is how one peer has taken this node's calls.
type standing struct {
	// known is set once it has kept a connection. This node is then not the newcomer.
	known bool
	// turnedAway is when its present series of refusals began.
	turnedAway time.Time
}

// judge takes the outcome of a dial, and returns it as it should be reported.
func (s *standing) judge(t *Transport, peer raft.NodeID, err error) error {
	switch {
	case !errors.Is(err, errTaken):
		s.turnedAway = time.Time{}
	case s.turnedAway.IsZero():
		s.turnedAway = time.Now()
	case time.Since(s.turnedAway) > twinAfter:
		err = refuse(faultTwin, "another running node has id %d, and node %d is connected to it: give each node an id of its own", t.cfg.Self, peer)
		if !s.known {
			t.cfg.Twin(err)
		}
	}
	return err
}
