package partition

import (
	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// Found is a record that was looked up by its time. Every field is -1 if there is none.
type Found struct {
	Offset, Timestamp int64
	Epoch             int32
}

var notFound = Found{Offset: -1, Timestamp: NoTimestamp, Epoch: -1}

// OffsetAt calls done, perhaps at once, with the first record that is kept and
// whose time is timestamp or later.
func (p *Partition) OffsetAt(timestamp int64, done func(Found, error)) {
	if p.end == p.start.offset || timestamp > p.newest {
		done(notFound, nil)
		return
	}
	p.searchTime(timestamp, func(_, found raft.Entry, err error) {
		if found == nil {
			done(notFound, err)
			return
		}
		// The record that raised the tally may have been removed since, so the lookup reads on.
		l := &lookup{partition: p, through: p.replica.Applied(), least: timestamp, found: notFound, done: done}
		if len(found) < found.Size() {
			l.readFrom(found.Index())
		} else {
			l.examine(raft.Entries(found))
		}
	})
}

// NewestOffset calls done, perhaps at once, with the first of the records that have the greatest timestamp.
func (p *Partition) NewestOffset(done func(Found, error)) {
	p.OffsetAt(max(p.newest, 0), func(found Found, err error) {
		if err != nil || found != notFound {
			done(found, err)
			return
		}
		l := &lookup{partition: p, through: p.replica.Applied(), greatest: true, found: notFound, done: done}
		l.readFrom(0)
	})
}

// A lookup reads on to the first record whose time is least or later, or else to the greatest.
type lookup struct {
	partition *Partition
	through   raft.Index
	least     int64
	greatest  bool
	found     Found
	chunk     int
	done      func(Found, error)
}

func (l *lookup) over() bool { return l.found != notFound && !l.greatest }

func (l *lookup) readFrom(index raft.Index) {
	p := l.partition
	if index = max(index, p.start.index+1); index > l.through || l.over() {
		l.done(l.found, nil)
		return
	}
	l.chunk = min(4*l.chunk+probeBytes, p.replica.Engine().Limits().BatchBytes)
	p.read(index, l.through, l.chunk, func(entries raft.Entries, err error) {
		if err != nil {
			l.done(notFound, err)
		} else {
			l.examine(entries)
		}
	})
}

func (l *lookup) examine(entries raft.Entries) {
	start := int64(l.partition.start.offset)
	// A batch may have to be decompressed, which is no work for the engine's goroutine.
	l.partition.replica.Engine().Run(func() {
		for entry := range entries.All() {
			if b := BatchIn(entry); b != nil && b.MaxTimestamp() >= l.least && !l.over() {
				l.consider(b, start)
			}
		}
	}, func() { l.readFrom(entries.Last().Index() + 1) })
}

func (l *lookup) consider(b batch.Batch, start int64) {
	for record := range b.Records() {
		if record.Offset >= start && record.Timestamp >= l.least && !l.over() {
			l.found, l.least = Found{Offset: record.Offset, Timestamp: record.Timestamp, Epoch: b.LeaderEpoch()}, record.Timestamp+1
		}
	}
}
