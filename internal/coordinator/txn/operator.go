package txn

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// Abort is an operator's order to abort the transaction that is open in a partition led here. A marker in that
// one partition would tear it, so its coordinator aborts it whole, unless it has committed. Only a transaction
// that no coordinator knows, as after one was lost for good, is ended by a marker written here.
func (n *Node) Abort(replica *partition.Partition, p Producer, done func(*kerr.Error)) {
	term := replica.Epoch()
	epoch, since, open := replica.OpenTransaction(p.ID)
	switch {
	case term < 0:
		done(kerr.NotLeaderForPartition)
	case !open:
		done(kerr.InvalidTxnState)
	case epoch != p.Epoch:
		done(kerr.InvalidProducerEpoch)
	default:
		n.askEveryCoordinator(question{kind: askRevoke, marker: marker{producer: p}, participant: participant{partition: replica.Replica().ID()}}, func(known bool, err *kerr.Error) {
			switch _, still, open := replica.OpenTransaction(p.ID); {
			case known || err != nil:
				done(err)
			case replica.Epoch() != term:
				done(kerr.NotLeaderForPartition)
			case !open || still != since: // Its own marker has come meanwhile.
				done(kerr.InvalidTxnState)
			default:
				replica.WriteMarker(partition.Marker{ProducerID: p.ID, Epoch: p.Epoch}, done)
			}
		})
	}
}

// askEveryCoordinator reports whether any answered with a serial number.
func (n *Node) askEveryCoordinator(q question, done func(known bool, err *kerr.Error)) {
	e := n.engine
	e.Replica(engine.DirectoryGroup).Barrier(coordinator.Patience(e), func(err error) {
		if err != nil {
			done(false, kerr.CoordinatorNotAvailable)
			return
		}
		var failure *kerr.Error
		known, left, deadline := false, 1, e.Now()+coordinator.Patience(e)
		answered := func(serial int64, err *kerr.Error) {
			if known = known || serial != 0; err != nil {
				failure = err
			}
			if left--; left == 0 {
				done(known, failure)
			}
		}
		for i, name := range coordinator.Transactions {
			if id, exists := n.find(name); exists {
				left, q.index = left+1, i
				n.courier.send(&call{question: q, to: func() (raft.GroupID, bool) { return id, true }, moot: func() bool { return e.Now() >= deadline }, done: answered})
			}
		}
		answered(0, nil)
	})
}

// revoke answers askRevoke with the serial number of the transaction, or zero if it is not this coordinator's.
func (n *Node) revoke(q question, done reply) {
	if q.index < 0 || q.index >= coordinator.Count || n.coordinators[q.index] == nil {
		done(0, kerr.NotCoordinator)
		return
	}
	c := n.coordinators[q.index]
	// The partition's batch was admitted on a committed entry, so the transaction is in the state, if it has not ended everywhere.
	c.replica.Barrier(coordinator.Patience(n.engine), func(err error) {
		busy := c.busy()
		i := slices.IndexFunc(busy, func(a *account) bool {
			return a.verify(q.producer, q.participant) == nil || a.ends(q.producer, q.participant)
		})
		if err != nil || i < 0 {
			done(0, coordinator.Verdict(nil, err))
			return
		}
		var serial int64
		n.serve(&request{id: busy[i].id, afterMarkers: true, answer: func(err *kerr.Error) { done(serial, err) }, decide: func(t *live) *kerr.Error {
			switch ending := t.ends(q.producer, q.participant); {
			case ending && t.marker.commit:
				return kerr.InvalidTxnState
			case ending:
				serial = t.marker.serial
			case t.verify(q.producer, q.participant) == nil:
				serial = t.serial
				return t.revoke()
			}
			return nil
		}})
	})
}

// ends reports whether a producer's transaction has ended, and a participant may lack its marker.
func (a *account) ends(p Producer, member participant) bool {
	if a.marker.raised {
		p.Epoch++
	}
	return a.marker.producer == p && slices.Contains(a.ending, member)
}
