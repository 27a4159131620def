package partition

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
)

var errNotAppended = fmt.Errorf("%w: the replica no longer leads", engine.ErrNotCommitted)

// appendedBy lets the latest batch correct an earlier one that a fast clock has dated.
func (p *Partition) appendedBy(a age) int64 { return min(a.appended, p.appended) }

// expiresAt counts from the write too, since a producer's time may be zero, in seconds, or long past.
func (p *Partition) expiresAt(a age) int64 {
	return after(max(a.newest, p.appendedBy(a)), p.settings.RetentionMs)
}

// bytesAfter returns the size of the batches that follow the one at index, whose total is given.
func (p *Partition) bytesAfter(index raft.Index, total int64) int64 {
	if c := p.cleaned; p.compacted() && index <= c.clean.index {
		return c.total - total + p.total - c.clean.total
	}
	return p.total - total
}

// expiryDue returns a wall time before which no batch need be deleted.
func (p *Partition) expiryDue() int64 {
	held := p.total - p.start.total
	if p.start.index < p.cleaned.clean.index {
		held = p.bytesAfter(p.start.index, 0)
	}
	if limit := p.settings.RetentionBytes; limit >= 0 && held > limit && p.total >= p.overlay.sizeDue {
		return 0
	}
	return p.expiresAt(p.overlay.oldest)
}

// weighExpiry deletes, as Kafka does, only as much as leaves RetentionBytes or more.
func (p *Partition) weighExpiry(now int64, done func(*Order)) {
	settings, o, judged := p.settings, p.overlay, p.basis()
	if p.expiresAt(p.age) <= now {
		done(&Order{Reason: Expired, At: now, cut: p.cutAtEnd()})
		return
	}
	// room is how much more can be written before a batch is one too many.
	room := func(entry raft.Entry) int64 {
		if settings.RetentionBytes < 0 {
			return never
		}
		return settings.RetentionBytes - p.bytesAfter(entry.Index(), batchIn(entry).tally().total)
	}
	conclude := func(passed, found raft.Entry, err error) {
		if err != nil || p.basis() != judged {
			done(nil)
			return
		}
		if c := p.cutBetween(passed, found); c.offset > p.start.offset {
			done(&Order{Reason: Expired, At: now, cut: c})
			return
		}
		if found != nil {
			o.oldest, o.sizeDue = batchIn(found).age(), after(p.total, max(room(found), 0))
		}
		done(nil)
	}
	p.searchNear(p.start.index+1, func(entry raft.Entry, e batchEntry) (reached, exact bool) {
		return e.end() > p.start.offset && p.expiresAt(e.tally().age) > now && room(entry) > 0, false
	}, func(passed, found raft.Entry, err error) {
		if found != nil && p.expiresAt(batchIn(found).age()) <= now {
			p.passExpired(found, found.Index()+1, p.replica.Applied(), now, conclude)
		} else {
			conclude(passed, found, err)
		}
	})
}

// passExpired reads on to the first batch that has not expired. It is for when
// the tallies carry the time of a record that has been removed, which may lie
// far ahead.
func (p *Partition) passExpired(passed raft.Entry, from, through raft.Index, now int64, done func(passed, found raft.Entry, err error)) {
	if from > through {
		done(passed, nil, nil)
		return
	}
	passed = headOf(passed)
	p.read(from, through, p.replica.Engine().Limits().BatchBytes, func(entries raft.Entries, err error) {
		if err != nil {
			done(passed, nil, nil)
			return
		}
		for entry := range entries.All() {
			if e := batchIn(entry); e != nil && p.expiresAt(e.age()) > now {
				done(passed, entry, nil)
				return
			} else if e != nil {
				passed = entry
			}
		}
		p.passExpired(passed, entries.Last().Index()+1, through, now, done)
	})
}

// DeleteBefore answers Kafka's DeleteRecords, with the first offset that is
// then kept. An offset of -1 means the end.
func (p *Partition) DeleteBefore(offset Offset, done func(start Offset, err *kerr.Error)) {
	p.WhenReadable(func() {
		o := p.overlay
		if !p.serving() {
			done(-1, kerr.NotLeaderForPartition)
			return
		}
		// A leader that has been deposed knows neither end.
		p.replica.Barrier(p.replica.Engine().Timing().Election, func(err error) {
			if offset == -1 {
				offset = p.end
			}
			switch {
			case err != nil || p.overlay != o || !p.serving():
				done(-1, kerr.NotLeaderForPartition)
			case p.settings.Compact && !p.settings.Delete:
				done(-1, kafkaerr.New(kerr.PolicyViolation, "records can be deleted only if cleanup.policy includes delete"))
			case offset < 0 || offset > p.end:
				done(-1, kerr.OffsetOutOfRange)
			case offset <= p.start.offset:
				done(p.start.offset, nil)
			default:
				p.deleteBefore(offset, done)
			}
		})
	})
}

func (p *Partition) deleteBefore(offset Offset, done func(Offset, *kerr.Error)) {
	order := func(c cut) {
		p.give(Order{Reason: Requested, cut: c}, func(err error) {
			switch {
			case err == nil:
				done(p.start.offset, nil)
			case errors.Is(err, engine.ErrNotCommitted):
				done(-1, kerr.NotLeaderForPartition)
			default:
				done(-1, kerr.RequestTimedOut)
			}
		})
	}
	if offset == p.end {
		order(p.cutAtEnd())
		return
	}
	p.search(func(_ raft.Entry, e batchEntry) (reached, exact bool) { return e.end() > offset, false }, func(passed, found raft.Entry, err error) {
		switch {
		case !p.serving():
			done(-1, kerr.NotLeaderForPartition)
		case err != nil:
			done(-1, kafkaerr.New(kerr.KafkaStorageError, "offset %d cannot be found: %v", offset, err))
		default:
			c := p.cutBetween(passed, found)
			c.offset = offset
			order(c)
		}
	})
}
