package partition

import (
	"io"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Reckoning works out a partition's offsets from a stopped node's snapshot and then its log,
// committed or not. Unlike a replica, it can go on past entries that are damaged.
type Reckoning struct {
	Start, End Offset
	// Next is where the records of the log's next entry begin, as far as is known.
	Next Offset
}

// Restore takes in the snapshot.
func (r *Reckoning) Restore(snapshot io.Reader) error {
	s, err := decodeState(snapshot)
	if err == nil {
		r.Start, r.End, r.Next = s.start.offset, s.end, s.dirty().offset
	}
	return err
}

// Add takes in an entry, and returns the offset of its first record if it has a batch.
func (r *Reckoning) Add(entry raft.Entry) (first Offset, hasBatch bool) {
	if e := batchIn(entry); e != nil {
		r.Next, r.End = e.end(), max(r.End, e.end())
		return Offset(e.batch().BaseOffset()), true
	}
	if entry.Kind() != raft.KindData || IsPage(entry) {
		return 0, false
	}
	if order, err := OrderIn(entry); err == nil && (order.Reason == Requested || order.Reason == Expired) {
		r.Start, r.End = max(r.Start, order.Before()), max(r.End, order.Before())
	}
	return 0, false
}
