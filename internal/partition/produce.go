package partition

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// An overlay is what a leader has decided and not yet applied. It lies above
// the committed state and dies with the term, so a truncated log leaves
// nothing to roll back.
type overlay struct {
	term raft.Term
	end  Offset
	tally
	producers map[int64]producer
	planner
}

func newOverlay(term raft.Term, committed *state) *overlay {
	return &overlay{term: term, end: committed.end, tally: committed.tally, producers: map[int64]producer{}}
}

// committed drops a producer once the state beneath has caught up with it.
func (o *overlay) committed(b batch.Batch) {
	if o != nil && o.producers[b.ProducerID()].recent[0].offset == Offset(b.BaseOffset()) {
		delete(o.producers, b.ProducerID())
	}
}

// A Write is one batch on its way into a partition.
type Write interface {
	// Batch returns the valid batch, or nil if its sender has given up.
	Batch() batch.Batch
	// Written gives the outcome. REQUEST_TIMED_OUT means that it is unknown,
	// and any other error that this attempt is certainly not in the log.
	Written(base Offset, err *kerr.Error)
}

// A StampedWrite is given its batch's LogAppendTime, if it has one, just before Written.
type StampedWrite interface {
	Write
	Stamped(appendTime int64)
}

// Produce appends a batch, unless it repeats one of its producer's last five.
// Batches enter in the order of the calls. Unless the write is held, its batch
// is not read again.
func (p *Partition) Produce(w Write) (held bool) {
	if len(p.held) == 0 && p.settled() {
		p.produce(w)
		return false
	}
	p.hold(func() { p.produce(w) }, w)
	return true
}

func (p *Partition) produce(w Write) {
	b := w.Batch()
	if b == nil {
		return
	}
	if !p.serving() {
		w.Written(-1, kerr.NotLeaderForPartition)
		return
	}
	o, id := p.overlay, b.ProducerID()
	sender, inFlight := o.producers[id]
	if id >= 0 {
		if !inFlight {
			sender = p.producers.byID[id]
		}
		if sent, repeated := sender.repeats(b); repeated {
			p.replica.Await(&appended{write: w, offset: sent.offset, appendTime: sent.appendTime, repeated: true})
			return
		}
		if refusal := sender.admit(b, p.producers.forgetful); refusal != nil {
			p.refuse(w, refusal)
			return
		}
	}
	b.Stamp(int64(o.end), int32(o.term))
	now := p.replica.StampMilli()
	if p.settings.LogAppendTime {
		b.StampTime(now)
	}
	// An earlier time here would age every batch before this one.
	if now < o.appended && !p.replica.Disproves(o.appended) {
		now = o.appended
	}
	tally := o.with(b, now)
	prefix := tally.prefix()
	if _, err := p.replica.Append(prefix[:], b); err != nil {
		w.Written(-1, refusalFor(err))
		return
	}
	p.replica.Await(&appended{write: w, offset: o.end, appendTime: b.AppendTime()})
	o.end, o.tally = o.end+Offset(b.Count()), tally
	if id >= 0 {
		o.producers[id] = sender.with(b)
	}
}

func refusalFor(err error) *kerr.Error {
	switch {
	case errors.Is(err, engine.ErrBusy):
		return kerr.NotEnoughReplicas
	case errors.Is(err, engine.ErrDiskFull):
		full := *kerr.KafkaStorageError
		full.Description = err.Error()
		return &full
	default:
		return kerr.NotLeaderForPartition
	}
}

type appended struct {
	write      Write
	offset     Offset
	appendTime int64
	repeated   bool
}

func (a *appended) Ended(err error) {
	switch {
	case err == nil:
		if w, wanted := a.write.(StampedWrite); wanted && a.appendTime != NoTimestamp {
			w.Stamped(a.appendTime)
		}
		a.write.Written(a.offset, nil)
	case errors.Is(err, engine.ErrNotCommitted) && !a.repeated:
		a.write.Written(-1, kerr.NotLeaderForPartition)
	default: // a repeat waits for the newest entry, whose loss says nothing of the original
		a.write.Written(-1, kerr.RequestTimedOut)
	}
}

// refuse holds a sequence error back until the state that it was judged on is
// known to be committed and current, since clients may treat one as fatal.
func (p *Partition) refuse(w Write, refusal *kerr.Error) {
	term := p.overlay.term
	answer := func(err error) {
		if err != nil || p.replica.Leading() != term {
			refusal = kerr.NotLeaderForPartition
		}
		w.Written(-1, refusal)
	}
	p.replica.Await(engine.OutcomeFunc(func(err error) {
		if err != nil {
			answer(err)
		} else {
			p.replica.Barrier(p.replica.Engine().Timing().Election, answer)
		}
	}))
}
