package partition

import (
	"encoding/binary"
	"io"
	"sort"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// Offset numbers a partition's records, from 0.
type Offset int64

// NoTimestamp is the time of a partition that has no record.
const NoTimestamp = batch.NoTimestamp

// state is what the committed entries add up to.
type state struct {
	end Offset
	// tally is the last batch's.
	tally
	bounds
	epochs    []epochStart
	producers producers
	transactions
}

// An epochStart is the first offset of a term. Terms with no records are
// dropped, but for the last.
type epochStart struct {
	epoch int32
	start Offset
}

func newState() state {
	return state{tally: tally{age: age{newest: NoTimestamp}}, producers: producers{byID: map[int64]producer{}}}
}

// apply checks no sequence: the leader did, and a replica that judged for
// itself could disagree.
func (s *state) apply(entry raft.Entry, maxProducers int) error {
	if epoch, n := int32(entry.Term()), len(s.epochs); n == 0 || s.epochs[n-1].epoch != epoch {
		if n > 0 && s.epochs[n-1].start == s.end {
			s.epochs = s.epochs[:n-1]
		}
		s.epochs = append(s.epochs, epochStart{epoch: epoch, start: s.end})
	}
	if entry.Kind() != raft.KindData {
		return nil
	}
	e := batchIn(entry)
	if e == nil && IsPage(entry) {
		g, err := pageIn(entry)
		if err == nil {
			s.aborts.applyPage(g, entry.Index())
		}
		return err
	}
	if e == nil {
		order, err := OrderIn(entry)
		if err == nil {
			s.applyOrder(order, entry.Index())
		}
		return err
	}
	for _, c := range [...]*cut{&s.start, &s.clean} {
		if c.offset == s.end {
			c.next = e.age()
		}
	}
	s.record(entry.Index(), e)
	s.end, s.tally = e.end(), e.tally()
	s.producers.shed(maxProducers)
	return nil
}

// forgetEpochs drops the epochs that end at or before the start.
func (s *state) forgetEpochs() {
	for len(s.epochs) > 1 && s.epochs[1].start <= s.start.offset {
		s.epochs = s.epochs[1:]
	}
	s.epochs[0].start = s.start.offset
}

// EpochAt returns the epoch in which offset was, or will be, written. It is for a leader.
func (s *state) EpochAt(offset Offset) int32 {
	n := sort.Search(len(s.epochs), func(i int) bool { return s.epochs[i].start > offset })
	return s.epochs[max(n-1, 0)].epoch
}

// EpochEnd answers Kafka's OffsetForLeaderEpoch, on a leader: the latest epoch that is
// not after the one asked for, and where it ends. Both are -1 for one that has not begun.
func (s *state) EpochEnd(epoch int32) (int32, Offset) {
	n := sort.Search(len(s.epochs), func(i int) bool { return s.epochs[i].epoch > epoch })
	switch {
	case epoch < 0 || (n == len(s.epochs) && s.epochs[n-1].epoch != epoch):
		return -1, -1
	case n == len(s.epochs):
		return epoch, s.end
	case n == 0:
		return epoch, s.epochs[0].start
	default:
		return s.epochs[n-1].epoch, s.epochs[n].start
	}
}

// encode returns the head of a snapshot. Equal states give equal bytes.
func (s *state) encode() []byte {
	fields := s.encodeFields()
	return append(binary.LittleEndian.AppendUint32([]byte{snapshotVersion}, uint32(len(fields))), fields...)
}

func (s *state) encodeFields() []byte {
	b := wire.AppendInt(wire.AppendInt(nil, s.end), s.newest)
	b = appendBounds(wire.AppendInt(wire.AppendInt(b, s.appended), s.total), s.bounds)
	b = wire.AppendList(b, s.epochs, func(b []byte, e epochStart) []byte {
		return wire.AppendInt(wire.AppendInt(b, e.epoch), e.start)
	})
	return appendTransactions(appendProducers(b, s.producers), s.transactions)
}

func decodeState(snapshot io.Reader) (state, error) {
	var head [1 + sizeBytes]byte
	if _, err := io.ReadFull(snapshot, head[:]); err != nil {
		return state{}, err
	}
	if head[0] != snapshotVersion {
		return state{}, wire.Unknown("version %d of a partition's snapshot", head[0])
	}
	encoded, err := io.ReadAll(io.LimitReader(snapshot, int64(binary.LittleEndian.Uint32(head[1:]))))
	if err != nil {
		return state{}, err
	}
	r, s := wire.NewReader(encoded), newState()
	s.end, s.newest = wire.Int[Offset](r), wire.Int[int64](r)
	s.appended, s.total, s.bounds = wire.Int[int64](r), wire.Int[int64](r), readBounds(r)
	s.epochs = wire.List(r, func(r *wire.Reader) epochStart {
		return epochStart{epoch: wire.Int[int32](r), start: wire.Int[Offset](r)}
	})
	s.producers = readProducers(r)
	s.transactions = readTransactions(r)
	return s, r.End("a partition's snapshot")
}
