package service

import (
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
)

const (
	// maxReadAheadCursors is how far a fetch looks ahead.
	maxReadAheadCursors = 16
	// readAheadLease is how long a piece waits for its consumer.
	readAheadLease = 5 * time.Second
)

// readAhead holds records that were read from the disk before a consumer asked
// for them. So the disk works while a response is on its way, and for several
// partitions at once.
type readAhead struct {
	engine            *engine.Engine
	pieces            map[position]*piece
	bytes, limitBytes int
	lender            lender
}

type position struct {
	partition *partition.Partition
	offset    partition.Offset
	// tombstonesBefore outdates a piece that may hold a value whose tombstone has since gone.
	tombstonesBefore partition.Offset
	committed        bool
}

func (f *fetching) positionIn(p *partition.Partition, offset partition.Offset) position {
	return position{partition: p, offset: offset, tombstonesBefore: p.TombstonesBefore(), committed: f.Committed}
}

func (at position) fetch(maxBytes int, atLeastOne bool, lent *loan, done func([][]byte, error)) {
	wanted := partition.Wanted{Offset: at.offset, MaxBytes: maxBytes, AtLeastOne: atLeastOne, Stable: at.committed}
	if lent != nil {
		wanted.Loan = &lent.Loan
	}
	at.partition.Fetch(wanted, done)
}

// A piece is the batches at a position. It has none while they are being read.
type piece struct {
	batches [][]byte
	loan    *loan
	bytes   int
	expiry  *engine.Timer
	// waiting are the reads that have come for it meanwhile.
	waiting []func(error)
}

// start reads up to maxBytes at a position, if there is room for them.
func (a *readAhead) start(at position, maxBytes int) {
	if a.pieces[at] != nil || a.bytes+maxBytes > a.limitBytes {
		return
	}
	reading, lent := &piece{bytes: maxBytes}, a.lender.lend()
	a.pieces[at], a.bytes = reading, a.bytes+maxBytes
	at.fetch(maxBytes, true, lent, func(batches [][]byte, err error) {
		if a.drop(at); lent != nil && lent.Drawn() {
			a.keep(at, batches, lent)
		} else {
			a.keep(at, batches, nil)
		}
		lent.release()
		for _, resume := range reading.waiting {
			resume(err)
		}
	})
}

// keep checks the bound again, since a first batch may be larger than the room that was set aside for it.
func (a *readAhead) keep(at position, batches [][]byte, lent *loan) {
	if len(batches) > 0 && a.pieces[at] == nil && a.bytes < a.limitBytes && a.engine.Err() == nil {
		kept := &piece{batches: batches, loan: lent.hold(), bytes: totalBytes(batches), expiry: a.engine.After(readAheadLease, func() { a.drop(at) })}
		a.pieces[at], a.bytes = kept, a.bytes+kept.bytes
	}
}

func (a *readAhead) drop(at position) {
	dropped := a.pieces[at]
	dropped.expiry.Stop()
	dropped.loan.release()
	a.bytes -= dropped.bytes
	delete(a.pieces, at)
}

// dropAll is for a node that has stopped, since the buffers outlive it. A piece that is being read is dropped when that ends.
func (a *readAhead) dropAll() {
	for at, p := range a.pieces {
		if p.batches != nil {
			a.drop(at)
		}
	}
}

// fetch is Partition.Fetch for a request, from a piece if there is one. It reports whether there was.
func (a *readAhead) fetch(request *Fetch, at position, maxBytes int, atLeastOne bool, done func([][]byte, error)) bool {
	found := a.pieces[at]
	switch {
	case found == nil || (maxBytes <= 0 && !atLeastOne):
		at.fetch(maxBytes, atLeastOne, nil, done)
		return false
	case found.batches == nil:
		found.waiting = append(found.waiting, func(err error) {
			if err != nil {
				done(nil, err)
			} else {
				a.fetch(request, at, maxBytes, atLeastOne, done)
			}
		})
	default:
		done(a.take(request, at, maxBytes, atLeastOne), nil)
	}
	return true
}

// take returns what fits of a piece, and keeps the rest for the next fetch.
func (a *readAhead) take(request *Fetch, at position, room int, atLeastOne bool) [][]byte {
	batches, lent, count := a.pieces[at].batches, a.pieces[at].loan, 0
	for count < len(batches) && (len(batches[count]) <= room || (count == 0 && atLeastOne)) {
		room, count = room-len(batches[count]), count+1
	}
	if count > 0 {
		if lent != nil {
			request.loans = append(request.loans, lent.hold())
		}
		a.drop(at)
		at.offset = partition.Offset(offsetAfter(batches[:count]))
		a.keep(at, slices.Clone(batches[count:]), lent)
	}
	return batches[:count:count]
}

// readAhead starts the reads that a pass over cursors would make, as far as they fit in room.
func (f *fetching) readAhead(cursors []*cursor, room int) {
	for _, c := range cursors[:min(len(cursors), maxReadAheadCursors)] {
		if room <= 0 {
			return
		}
		p, err := f.source(&c.Read)
		offset := partition.Offset(c.nextOffset())
		if err == nil && !c.forgotten && p.Start() <= offset && offset < readableEnd(p, f.Committed) && f.nearerReplica(p) == 0 {
			f.service.readAhead.start(f.positionIn(p, offset), min(c.MaxBytes, f.maxBytes()))
			room -= c.MaxBytes
		}
	}
}
