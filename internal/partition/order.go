package partition

import (
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A cut is a place between two batches.
type cut struct {
	// offset is the first after the cut. Only DeleteRecords puts it inside a batch.
	offset Offset
	// index is an entry through which the log has nothing at or after offset.
	index raft.Index
	// total is the tally at index, or less.
	total int64
	// next is the age of the batch after the cut, or older.
	next age
}

func appendCut(b []byte, c cut) []byte {
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, c.offset), c.index), c.total)
	return wire.AppendInt(wire.AppendInt(b, c.next.newest), c.next.appended)
}

func readCut(r *wire.Reader) cut {
	return cut{
		offset: wire.Int[Offset](r), index: wire.Int[raft.Index](r), total: wire.Int[int64](r),
		next: age{newest: wire.Int[int64](r), appended: wire.Int[int64](r)},
	}
}

// A Reason says what an order does, and why.
type Reason uint8

// The reasons.
const (
	// Requested deletes the records before the cut, as a client asked.
	Requested Reason = 1
	// Expired deletes the records before the cut, for their age or the partition's size.
	Expired Reason = 2
	// Compaction removes each record before the cut that has a later one of its key there.
	Compaction Reason = 3
	// Idle forgets the producers that have written nothing after the cut.
	Idle Reason = 4
	// Crowded does the same, for a node that is short of memory.
	Crowded Reason = 5
)

// An Order is a leader's decision to remove records, or to forget producers.
type Order struct {
	Reason Reason
	// At is the wall time by which the leader judged.
	At int64
	// TombstonesBefore is the offset before which a Compaction removes tombstones too.
	TombstonesBefore Offset
	// forgottenBelow carries Forgotten.Below over from a backup.
	forgottenBelow int64
	cut            cut
}

// Before returns the first offset that the order leaves alone.
func (o Order) Before() Offset { return o.cut.offset }

func (o Order) encode() []byte {
	b := appendCut(wire.AppendInt(wire.AppendInt([]byte{typeOrder, byte(o.Reason)}, o.At), o.TombstonesBefore), o.cut)
	return wire.AppendInt(b, o.forgottenBelow)
}

// OrderIn returns the order in a data entry that holds no batch or page.
func OrderIn(entry raft.Entry) (Order, error) {
	r := wire.NewReader(entry.Payload())
	if kind := wire.Int[uint8](r); kind != typeOrder {
		return Order{}, wire.Unknown("an entry of type %d", kind)
	}
	o := Order{Reason: wire.Enum(r, Requested, Crowded), At: wire.Int[int64](r), TombstonesBefore: wire.Int[Offset](r), cut: readCut(r)}
	o.forgottenBelow = wire.Int[int64](r)
	return o, r.End("an order")
}
