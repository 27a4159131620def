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
	// open counts the open transactions, and openings are those about to be. If stalled, some wait for the disk.
	open     int
	openings map[int64]*opening
	stalled  bool
	planner
}

func newOverlay(term raft.Term, committed *state) *overlay {
	return &overlay{
		term: term, end: committed.end, tally: committed.tally, producers: map[int64]producer{},
		open: len(committed.open), openings: map[int64]*opening{},
	}
}

// committed drops a producer once the state beneath has caught up with it.
func (o *overlay) committed(b batch.Batch) {
	if o != nil && o.producers[b.ProducerID()].last == Offset(b.BaseOffset()) {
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
// A producer's batches enter in the order of the calls. Unless the write is held, its batch
// is not read again.
func (p *Partition) Produce(w Write) (held bool) {
	if len(p.held) == 0 && p.settled() {
		return p.produce(w)
	}
	p.hold(func() { p.produce(w) }, w)
	return true
}

func (p *Partition) produce(w Write) (held bool) {
	b := w.Batch()
	if b == nil {
		return false
	}
	if !p.serving() {
		p.Missed(SentAs(b))
		w.Written(-1, kerr.NotLeaderForPartition)
		return false
	}
	id := b.ProducerID()
	if id < 0 {
		p.append(w, b, producer{}, 0)
		return false
	}
	if waiting := p.overlay.openings[id]; waiting != nil {
		p.join(waiting, w)
		return true
	}
	sender, _ := p.sender(id)
	if sender.opens(b) {
		p.begin(w, id, b.ProducerEpoch())
		return true
	}
	if !p.screen(w, b, sender) {
		p.append(w, b, sender, 0)
	}
	return false
}

// sender returns a producer as it will be once all that the leader has appended is applied.
func (p *Partition) sender(id int64) (sender producer, known bool) {
	if sender, known = p.overlay.producers[id]; !known {
		sender, known = p.producers.byID[id]
	}
	return sender, known
}

// screen answers a write that repeats a batch or is not its producer's next, and reports whether it was one.
func (p *Partition) screen(w Write, b batch.Batch, sender producer) (answered bool) {
	if sent, repeated := sender.repeats(b); repeated {
		p.replica.Await(&appended{write: w, offset: sent.offset, appendTime: sent.appendTime, repeated: true})
		return true
	}
	startsAtZero := false
	if b.Transactional() {
		verifiable, is := w.(TransactionalWrite)
		if !is {
			w.Written(-1, kerr.InvalidTxnState)
			return true
		}
		startsAtZero = verifiable.EpochPerTransaction()
	}
	refusal := sender.admit(b, !startsAtZero)
	if refusal == nil && sender.count == 0 {
		_, known := p.sender(b.ProducerID())
		refusal = p.admitStranger(w, SentAs(b), known)
	}
	if refusal != nil {
		p.refuse(refusal, func(refusal *kerr.Error) { w.Written(-1, refusal) })
	}
	return refusal != nil
}

// append takes a serial only for the first batch of a transaction.
func (p *Partition) append(w Write, b batch.Batch, sender producer, serial uint64) {
	o := p.overlay
	b.Stamp(int64(o.end), int32(o.term))
	now := p.replica.StampMilli()
	if p.settings.LogAppendTime {
		b.StampTime(now)
	}
	tally := o.with(b, p.appendTime(now))
	plain := tally.prefix()
	prefix := plain[:]
	if serial != 0 {
		prefix = tally.serialPrefix(serial)
	}
	if _, err := p.replica.Append(prefix, b); err != nil {
		w.Written(-1, refusalFor(err))
		return
	}
	p.replica.Await(&appended{write: w, offset: o.end, appendTime: b.AppendTime()})
	o.end, o.tally = o.end+Offset(b.Count()), tally
	if id := b.ProducerID(); id >= 0 {
		if sender.opens(b) {
			o.open++
		}
		o.producers[id] = sender.after(b, serial, tally.appended)
	}
}

// appendTime returns the time for the next entry. An earlier one than the last would age every batch before it.
func (p *Partition) appendTime(now int64) int64 {
	if last := p.overlay.appended; now < last && !p.replica.Disproves(last) {
		return last
	}
	return now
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
func (p *Partition) refuse(refusal *kerr.Error, done func(*kerr.Error)) {
	term := p.overlay.term
	answer := func(err error) {
		if err != nil || p.replica.Leading() != term {
			refusal = kerr.NotLeaderForPartition
		}
		done(refusal)
	}
	p.replica.Await(engine.OutcomeFunc(func(err error) {
		if err != nil {
			answer(err)
		} else {
			p.replica.Barrier(p.replica.Engine().Timing().Election, answer)
		}
	}))
}
