package engine

import (
	"errors"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// ErrUnanswered ends a query to a node that is down, or that took too long.
var ErrUnanswered = errors.New("the node did not answer")

type pendingQuery struct {
	node  raft.NodeID
	timer *Timer
	done  func([]byte, error)
}

// Query puts a question to another node's Queried, once. It needs no leader. The question's bytes must never change.
func (e *Engine) Query(node raft.NodeID, question []byte, timeout time.Duration, done func(answer []byte, err error)) {
	l := e.findLink(node)
	if l == nil || !l.up || e.err != nil {
		done(nil, ErrUnanswered)
		return
	}
	id := e.nextID()
	e.queries[id] = pendingQuery{node: node, done: done, timer: e.After(timeout, func() {
		delete(e.queries, id)
		done(nil, ErrUnanswered)
	})}
	l.sendBytes(itemQuery, 0, append(wire.AppendInt(nil, id), question...))
}

func (e *Engine) onQuery(l *link, body *wire.Reader) {
	if id := wire.Int[uint64](body); body.Err() == nil && e.Queried != nil {
		e.Queried(body.Rest(), func(answer []byte) {
			if e.err == nil {
				l.sendBytes(itemAnswer, 0, append(wire.AppendInt(nil, id), answer...))
			}
		})
	}
}

func (e *Engine) onAnswer(l *link, body *wire.Reader) {
	id := wire.Int[uint64](body)
	if q, waiting := e.queries[id]; waiting && q.node == l.node && body.Err() == nil {
		delete(e.queries, id)
		q.timer.Stop()
		q.done(body.Rest(), nil)
	}
}
