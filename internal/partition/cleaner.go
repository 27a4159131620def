package partition

import (
	"cmp"
	"io"
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

const minChunkBytes = 8 << 10

// A cleaner builds a snapshot from the one before and the log. It reads a chunk
// at a time on the engine's goroutine, and looks into it on a worker.
//
// If the keys of the dirty records fit in memory, one pass finds the last offset
// of each and a second writes. Otherwise every key goes through a sieve.
type cleaner struct {
	replica *engine.Replica
	source  *cleaned
	file    *store.SnapshotReader
	start   cut
	out     cleanedWriter
	done    func(error)
	err     error
	// The keys are in the table or, once that has overflowed, in the sieve.
	keys  *keyTable
	sieve *sieve
	// aborts are the partition's, and aborted those of them that reach into the chunk, by producer.
	aborts  aborts
	aborted map[int64][]Aborted
}

// Rewrite implements engine.Keeper.
func (p *Partition) Rewrite(to io.Writer, done func(error)) {
	head := p.encode()
	c := &cleaner{
		replica: p.replica, file: p.replica.OpenSnapshot(), start: p.start, keys: newKeyTable(), aborts: slices.Clone(p.aborts),
		out: cleanedWriter{to: to, cleaned: cleaned{
			clean: p.clean, tombstonesBefore: p.tombstonesBefore, firstTombstone: noTombstone, begin: int64(len(head)),
		}},
	}
	c.done = func(err error) {
		if err == nil {
			p.noteFinished(c.source.clean.offset, c.out.clean.offset)
		}
		done(err)
	}
	c.work(func() {
		if c.source, c.err = readCleaned(c.file, c.file.Snapshot().Bytes); c.err == nil {
			_, c.err = to.Write(head)
		}
	}, c.begin)
}

// work calls job on a worker, and then next unless the cleaning has failed.
func (c *cleaner) work(job, next func()) {
	c.replica.Engine().Run(func() {
		if job(); c.sieve != nil {
			c.err = cmp.Or(c.err, c.sieve.scratch.Err())
		}
	}, func() {
		switch {
		case c.err != nil:
			c.end(c.err)
		case c.replica.Err() != nil:
			c.end(c.replica.Err())
		case c.replica.LatestSnapshot() != c.file.Snapshot(): // a leader has sent another
			c.end(store.ErrTrimmed)
		default:
			next()
		}
	})
}

func (c *cleaner) end(err error) {
	if c.file.Close(); c.sieve == nil {
		c.done(err)
	} else {
		c.replica.Engine().Run(c.sieve.scratch.Remove, func() { c.done(err) })
	}
}

func (c *cleaner) begin() {
	firstDirty := max(c.source.clean.index, c.start.index) + 1
	c.scan(firstDirty, c.remember, func(next raft.Index) {
		if next > c.out.clean.index {
			c.writeAll()
			return
		}
		c.keys, c.sieve = nil, newSieve(c.replica.NewScratch(), c.replica.Engine().Limits().RewriteBytes)
		c.scan(c.start.index+1, c.deal, func(raft.Index) { c.judgeFrom(0) })
	})
}

func (c *cleaner) judgeFrom(pile int) {
	if pile == len(c.sieve.piles) {
		c.writeAll()
		return
	}
	c.work(func() { c.sieve.judge(&c.sieve.piles[pile]) }, func() { c.judgeFrom(pile + 1) })
}

func (c *cleaner) writeAll() {
	c.scan(c.start.index+1, c.write, func(raft.Index) {
		c.work(func() { c.err = c.out.finish() }, func() { c.end(nil) })
	})
}

// scan has a worker visit the batches that are kept, until visit returns false.
// Then it calls done with the first index that it has not visited.
func (c *cleaner) scan(from raft.Index, visit func(raft.Entry, batchEntry) bool, done func(next raft.Index)) {
	through := c.out.clean.index
	if from > through {
		done(from)
		return
	}
	chunkBytes, more := max(c.replica.Engine().Limits().BatchBytes, minChunkBytes), true
	visitAll := func(entries raft.Entries) {
		for entry := range entries.All() {
			if from = min(entry.Index(), through) + 1; entry.Index() > through {
				return
			}
			if e := batchIn(entry); e != nil && e.end() > c.start.offset {
				if more = visit(entry, e); !more {
					return
				}
			}
		}
	}
	next := func() {
		if more {
			c.scan(from, visit, done)
		} else {
			done(from)
		}
	}
	if from <= c.source.clean.index {
		c.work(func() {
			var entries raft.Entries
			entries, c.err = c.source.read(c.file, from, chunkBytes)
			visitAll(entries)
		}, next)
		return
	}
	c.replica.Read(from, through, chunkBytes, func(entries raft.Entries, err error) {
		c.err = err
		c.findAborted(entries, func() {
			if c.err != nil {
				c.end(c.err)
			} else {
				c.work(func() { visitAll(entries) }, next)
			}
		})
	})
}

// findAborted is due for each chunk of the log. A snapshot has no batch that is still part of a transaction.
func (c *cleaner) findAborted(entries raft.Entries, done func()) {
	from, last := Offset(-1), Offset(-1)
	for entry := range entries.All() {
		if e := batchIn(entry); e != nil && e.end() > c.start.offset && inTransaction(e.batch()) {
			if last = e.end() - 1; from < 0 {
				from = last
			}
		}
	}
	if from < 0 {
		done()
		return
	}
	c.aborts.find(c.replica, from, last, func(found []Aborted, err error) {
		c.aborted, c.err = map[int64][]Aborted{}, err
		for _, a := range found {
			c.aborted[a.ProducerID] = append(c.aborted[a.ProducerID], a)
		}
		done()
	})
}

// void reports whether a batch has no records that count: it is a marker, or was aborted.
func (c *cleaner) void(b batch.Batch) bool {
	if !inTransaction(b) {
		return b.Control()
	}
	its, offset := c.aborted[b.ProducerID()], Offset(b.BaseOffset())
	next := sort.Search(len(its), func(i int) bool { return its[i].Last > offset })
	return next < len(its) && its[next].First <= offset
}

func (c *cleaner) remember(_ raft.Entry, e batchEntry) (more bool) {
	if c.void(e.batch()) {
		return true
	}
	for record := range e.batch().Records() {
		if record.Key != nil {
			c.keys.put(record.Key, record.Offset)
		}
	}
	return c.keys.bytes() < c.replica.Engine().Limits().RewriteBytes
}

func (c *cleaner) deal(_ raft.Entry, e batchEntry) (more bool) {
	if c.void(e.batch()) {
		return true
	}
	for record := range e.batch().Records() {
		if record.Key != nil {
			c.sieve.add(record.Key)
		}
	}
	return true
}

// write keeps the last batch even if it is emptied, since a consumer moves on
// only past batches that it is given, and must be able to reach the end.
//
// What it keeps of a transaction is committed, and is written as part of none.
// So no reader of the snapshot needs a marker, or to know what was aborted.
func (c *cleaner) write(entry raft.Entry, e batchEntry) (more bool) {
	kept, last := e.batch(), e.end() == c.out.clean.offset
	switch void := c.void(kept); {
	case void && !last:
		return true
	case kept.Control():
	case void:
		kept, c.err = kept.Settled().Filter(func(batch.Record) bool { return false })
	default:
		kept, c.err = kept.Settled().Filter(c.keeps)
	}
	if c.err == nil && (kept.Count() > 0 || last) {
		c.err = c.out.writeBatch(entry.Position(), e.tally().age, kept)
	}
	return c.err == nil
}

// keeps spares records with no key, which were written before the topic was compacted.
func (c *cleaner) keeps(record batch.Record) bool {
	if record.Key == nil {
		return true
	}
	if c.superseded(record) {
		return false
	}
	if record.Value != nil {
		return true
	}
	if Offset(record.Offset) < c.out.tombstonesBefore {
		return false
	}
	if c.out.firstTombstone == noTombstone {
		c.out.firstTombstone = Offset(record.Offset)
	}
	return true
}

func (c *cleaner) superseded(record batch.Record) bool {
	if c.sieve != nil {
		return c.sieve.comesAgain(record.Key)
	}
	return c.keys.last(record.Key) > record.Offset
}
