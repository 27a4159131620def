package txn

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/partition"
)

// Abort is an operator's order to abort the transaction that is open in a partition led here. A marker in that
// one partition would tear it, so its coordinator aborts it whole, unless it has committed. Only a transaction
// that no coordinator knows, as after a recovery, is ended by a marker written here.
func (n *Node) Abort(replica *partition.Partition, p Producer, done func(*kerr.Error)) {
	term := replica.Epoch()
	switch epoch, since, open := replica.OpenTransaction(p.ID); {
	case term < 0:
		done(kerr.NotLeaderForPartition)
	case !open:
		done(kerr.InvalidTxnState)
	case epoch != p.Epoch:
		done(kerr.InvalidProducerEpoch)
	default:
		h := heldIn(replica, p, since)
		n.askEveryCoordinator(h.question(askRevoke), func(serial int64, err *kerr.Error) {
			switch {
			case serial != 0 || err != nil:
				done(err)
			case replica.Epoch() != term:
				done(kerr.NotLeaderForPartition)
			case !h.isOpen(): // Its own marker has come meanwhile.
				done(kerr.InvalidTxnState)
			default:
				h.abort(done)
			}
		})
	}
}

// revoke answers askRevoke with the serial number of the transaction, or zero if it is not this coordinator's.
func (n *Node) revoke(q question, done reply) {
	n.findHolder(q, func(holder *live) {
		var serial int64
		n.serve(&request{id: holder.id, afterMarkers: true, answer: func(err *kerr.Error) { done(serial, err) }, decide: func(t *live) *kerr.Error {
			switch ending := t.ends(q.producer, q.participant); {
			case ending && t.marker.commit:
				return kerr.InvalidTxnState
			case ending:
				serial = t.marker.serial
			case t.producer == q.producer && t.includes(q.participant):
				serial = t.serial
				return t.revoke()
			}
			return nil
		}})
	}, done)
}

// ends reports whether a producer's transaction has ended, and a participant may lack its marker.
func (a *account) ends(p Producer, member participant) bool {
	if a.marker.raised {
		p.Epoch++
	}
	return a.marker.producer == p && slices.Contains(a.ending, member)
}
