package txn

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A question is what one node asks of another. Its kind says which fields count.
type question struct {
	kind questionKind
	// id is a transactional id, and index a coordinator's.
	id    string
	index int
	marker
	participant
}

type questionKind uint8

const (
	// answerKind marks the message that is no question.
	answerKind questionKind = iota
	askVerify
	askEnlist
	askMark
	askRevoke
	askKnown
	// askForget has an offset in place of a serial.
	askForget
	askCount
	askPause
	askResume
)

// A reply takes a question's answer: a transaction's serial number, if that was asked for, or an error.
type reply func(serial int64, err *kerr.Error)

// A courier takes questions to a Raft group's leader, on this node or another.
type courier struct {
	engine *engine.Engine
	serve  func(question, reply)
	calls  map[uint64]*call
	lastID uint64
	// timer is set while there are calls. Only those that go wrong wait for it.
	timer *engine.Timer
}

// A call is a question that is repeated until it has an answer that is not retriable.
type call struct {
	question
	// to returns the Raft group, if this node knows of it.
	to func() (raft.GroupID, bool)
	// moot is looked at now and then. Once it holds, done is given COORDINATOR_NOT_AVAILABLE.
	moot func() bool
	done reply

	sentTerm raft.Term
	resendAt raft.Time
}

const (
	retryInterval = 20 * time.Millisecond
	// resendHeartbeats is how long a silence is taken for a loss.
	resendHeartbeats = 3
)

// send never calls done before it returns, unless this node's own answer is final and immediate.
func (c *courier) send(call *call) {
	if c.lastID == 0 {
		c.lastID = c.engine.Rand().Uint64() >> 16 // so that no answer to an earlier run matches
	}
	c.lastID++
	if c.calls[c.lastID] = call; c.timer == nil {
		c.timer = c.engine.After(retryInterval, c.tick)
	}
	c.try(c.lastID, call)
}

func (c *courier) try(id uint64, call *call) {
	e := c.engine
	group, known := call.to()
	leadership := e.Leadership(group)
	if !known || leadership.Leader == 0 || (leadership.Term == call.sentTerm && e.Now() < call.resendAt) {
		return
	}
	call.sentTerm, call.resendAt = leadership.Term, e.Now()+resendHeartbeats*e.Timing().Heartbeat
	if leadership.Leader == e.Self().Node {
		c.serve(call.question, func(serial int64, err *kerr.Error) { c.answered(id, serial, err) })
		return
	}
	message := wire.AppendBytes(wire.AppendInt(append(make([]byte, 0, 48+len(call.id)+len(call.group)), byte(call.kind)), id), call.id)
	e.Tell(leadership.Leader, appendParticipant(appendMarker(wire.AppendInt(message, call.index), call.marker), call.participant))
}

func (c *courier) tick() {
	for _, id := range slices.Sorted(maps.Keys(c.calls)) {
		switch call := c.calls[id]; {
		case call == nil:
		case call.moot():
			delete(c.calls, id)
			call.done(0, kerr.CoordinatorNotAvailable)
		default:
			c.try(id, call)
		}
	}
	if c.timer = nil; len(c.calls) > 0 {
		c.timer = c.engine.After(retryInterval, c.tick)
	}
}

func (c *courier) receive(from raft.NodeID, message []byte) {
	r := wire.NewReader(message)
	kind, id := wire.Int[questionKind](r), wire.Int[uint64](r)
	if kind == answerKind {
		if serial, errorCode := wire.Int[int64](r), wire.Int[int16](r); r.Err() == nil {
			c.answered(id, serial, kerr.TypedErrorForCode(errorCode))
		}
		return
	}
	q := question{kind: kind, id: string(r.Bytes()), index: wire.Int[int](r), marker: readMarker(r), participant: readParticipant(r)}
	if r.Err() == nil {
		c.serve(q, func(serial int64, err *kerr.Error) {
			c.engine.Tell(from, wire.AppendInt(wire.AppendInt(wire.AppendInt(append(make([]byte, 0, 16), byte(answerKind)), id), serial), kafkaerr.Code(err)))
		})
	}
}

func (c *courier) answered(id uint64, serial int64, err *kerr.Error) {
	switch call := c.calls[id]; {
	case call == nil:
	case err != nil && (err.Retriable || err.Code == kerr.ConcurrentTransactions.Code || call.kind == askMark):
		call.resendAt = 0
	default:
		delete(c.calls, id)
		call.done(serial, err)
	}
}
