package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// A producer behaves as a Kafka client does: it keeps up to five batches in
// flight, and after a failure or a silence sends them all again.
type producer struct {
	run   *run
	group raft.GroupID
	id    int64
	// sequence began at origin.
	sequence, origin int32
	// keys is how many different ones it writes.
	keys   int
	window []*pendingBatch
	target *Node
	// connection counts the times that it has started over.
	connection int
	resending  bool
	heard      time.Duration
}

type pendingBatch struct {
	Batch
	acknowledged bool
}

func (r *run) startProducers(group raft.GroupID) {
	for range 1 + r.rand.IntN(2) {
		p := &producer{run: r, group: group, id: r.newProducerID(), keys: pick(r.World, 3, 10, 50), target: pick(r.World, r.nodes...)}
		if r.rand.IntN(4) == 0 {
			p.id = -1
		} else if p.id%3 == 0 { // It has outlived a topic of this name.
			p.sequence, p.origin = 1000, 1000
		}
		r.producers = append(r.producers, p)
		r.repeat(r.pace, p.offer)
	}
}

// offer adds a batch, if there is room.
func (p *producer) offer() {
	r := p.run
	if len(p.window) > 0 && r.now-p.heard > time.Second {
		p.startOver()
	}
	if len(p.window) == 5 || r.resting() {
		return
	}
	b := &pendingBatch{Batch: r.drawBatch(p.id, p.sequence, p.keys)}
	if b.Origin = p.origin; len(p.window) == 0 {
		p.heard = r.now
	}
	p.sequence += int32(b.Records)
	if p.window = append(p.window, b); !p.resending {
		p.send(b)
	}
}

func (r *run) drawBatch(producer int64, sequence int32, keys int) Batch {
	b := Batch{Producer: producer, Sequence: sequence, Records: 1 + r.rand.IntN(3), Padding: r.padding()}
	for range min(b.Records, r.rand.IntN(16)) {
		b.Keys = append(b.Keys, fmt.Sprint(pick(r.World, "", "", "", "-"), "k", r.rand.IntN(keys)))
	}
	if r.rand.IntN(20) == 0 {
		b.Timestamp = pick(r.World, batch.NoTimestamp, 1, r.UnixMilli()-2000)
	}
	return b
}

func (r *run) padding() int {
	if r.rand.IntN(8) == 0 {
		return r.rand.IntN(maxWriteBytes - 200)
	}
	return r.rand.IntN(40)
}

func (p *producer) send(b *pendingBatch) {
	r, connection, oldest := p.run, p.connection, b == p.window[0]
	p.target.produce(p.group, b.Batch, func(a *Attempt) {
		// The answer takes time, and is lost if the client has hung up.
		r.After(r.latency(), func() {
			switch {
			case connection != p.connection:
			case a.Err == nil:
				b.acknowledged, p.heard = true, r.now
				for len(p.window) > 0 && p.window[0].acknowledged {
					p.window = p.window[1:]
				}
			case p.id >= 0 && p.id < a.history.records.forgottenBelow && errors.Is(a.Err, kerr.OutOfOrderSequenceNumber):
				p.renew()
			case oldest && !b.acknowledged && errors.Is(a.Err, kerr.OutOfOrderSequenceNumber):
				r.violate("each producer batch once, in order", "group %d: producer %d is told that its oldest batch, %d, is out of order", p.group, p.id, b.Sequence)
			default:
				p.startOver()
			}
		})
	})
}

// renew gives up the batches of a producer that the partition has forgotten, and takes a new id.
func (p *producer) renew() {
	p.id, p.sequence, p.origin, p.window, p.connection = p.run.newProducerID(), 0, 0, nil, p.connection+1
}

// newProducerID gives none that a coordinator might.
func (r *run) newProducerID() int64 {
	r.producerIDs++
	return 1<<40 + r.producerIDs
}

func (p *producer) startOver() {
	r := p.run
	if p.resending {
		return
	}
	p.connection, p.resending = p.connection+1, true
	r.After(r.between(5*time.Millisecond, 200*time.Millisecond), func() {
		p.target, p.resending, p.heard = r.guessLeader(p.group), false, r.now
		for _, b := range p.window {
			p.send(b)
		}
	})
}

// guessLeader asks some node, as a client asks for metadata.
func (r *run) guessLeader(group raft.GroupID) *Node {
	asked := pick(r.World, r.nodes...)
	if asked.Up() {
		if leader := asked.Engine().Leadership(group).Leader; leader != 0 {
			return r.Node(leader)
		}
	}
	return asked
}
