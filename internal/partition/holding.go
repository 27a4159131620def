package partition

import (
	"errors"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

type heldRequest struct {
	until  raft.Time
	resume func()
	// write is nil for a read.
	write Write
}

// settled reports whether a write would now be taken, or sent to a known leader.
func (p *Partition) settled() bool {
	r := p.replica
	if p.serving() {
		err := r.Accepting()
		return err == nil || errors.Is(err, engine.ErrDiskFull)
	}
	leader := r.Engine().Leadership(r.ID()).Leader
	return r.Err() != nil || (leader != 0 && leader != r.Engine().Self().Node)
}

// WhenReadable calls resume at once, unless the replica has just been elected
// and is about to serve.
func (p *Partition) WhenReadable(resume func()) {
	if p.serving() || p.replica.Raft().Role() != raft.Leader {
		resume()
	} else {
		p.hold(resume, nil)
	}
}

// hold waits out an election, since some clients give up sooner than one can end.
func (p *Partition) hold(resume func(), write Write) {
	e := p.replica.Engine()
	p.held = append(p.held, heldRequest{until: e.Now() + 2*e.Timing().Election, resume: resume, write: write})
	p.replica.Touch()
}

// waitsForDisk keeps a leader's write for as long as its sender does. Were it
// refused for a slow disk, the ones behind it would overtake its retry.
func (p *Partition) waitsForDisk(h heldRequest) bool {
	return h.write != nil && p.serving() && h.write.Batch() != nil
}

func (p *Partition) release() {
	if len(p.held) == 0 {
		return
	}
	e := p.replica.Engine()
	for len(p.held) > 0 && (p.settled() || (p.held[0].until <= e.Now() && !p.waitsForDisk(p.held[0]))) {
		resume := p.held[0].resume
		p.held[0], p.held = heldRequest{}, p.held[1:]
		resume()
	}
	if p.holdTimer.Stop(); len(p.held) > 0 {
		p.holdTimer = e.After(max(p.held[0].until-e.Now(), e.Timing().Heartbeat), p.replica.Touch)
	}
}
