package backup

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/operator"
)

const (
	// frameBytes is about how much is fetched, and imported, at a time.
	frameBytes = 2 << 20
	// maxRounds bounds the pursuit of a partition that retention or compaction keeps changing.
	maxRounds = 20
	noGap     = math.MaxInt64
)

var errOutrun = errors.New("retention or compaction removes its records faster than they can be copied: lengthen retention.ms, retention.bytes or delete.retention.ms for the backup")

// A source is a partition that goes on changing while it is copied.
type source interface {
	extent(context.Context) (operator.Extent, error)
	// fetch returns nothing if the offset is out of range.
	fetch(ctx context.Context, offset int64) ([]batch.Batch, error)
}

// copyPartition writes the records that make up one extent of a partition.
// What is removed during the copy forces a later extent:
//
//   - Retention may overtake the copy.
//   - Compaction may drop a record for the sake of one past the extent's end,
//     and its key would then be missing.
//   - A tombstone may go after the value that it deletes was copied, and its key
//     would then come back. Only a new start mends that.
//   - So it is if compaction takes a marker after some of its transaction was copied,
//     even one that was ordered before the copy began.
//
// A transaction that is open at the extent's end is aborted there, since no
// coordinator of the restored cluster would end it.
func copyPartition(ctx context.Context, from source, w *frameWriter, progress func()) error {
	extent, err := from.extent(ctx)
	if err != nil {
		return err
	}
	begin, c := w.place, &partitionCopy{frames: w, progress: progress, open: map[int64]openTransaction{}, gap: noGap}
	for range maxRounds {
		whole, err := c.copyThrough(ctx, from, extent)
		if err != nil {
			return err
		}
		now := extent
		if extent.End > 0 { // Nothing can have disturbed the copy of a partition that never had a record.
			now, err = from.extent(ctx)
		}
		switch {
		case err != nil:
			return err
		case now.TombstonesBefore != extent.TombstonesBefore, c.gap < now.CompactedBefore:
			if err := w.rewind(begin); err != nil {
				return err
			}
			c.end, c.gap = 0, noGap
			clear(c.open)
		case whole && now.CompactedBefore <= extent.End:
			if err := c.abortOpen(); err != nil {
				return err
			}
			progress()
			return w.writeJSON(kindBounds, bounds{Start: extent.Start, End: c.end, Forgotten: extent.Forgotten})
		}
		extent = now
	}
	return errOutrun
}

type partitionCopy struct {
	frames   *frameWriter
	progress func()
	// end is the offset after the batches so far, of which pending are not yet written.
	end     int64
	pending []byte
	// standIns are those of the extent that may yet be needed.
	standIns []batch.Batch
	// open are the transactions that the batches so far leave open, by producer.
	open map[int64]openTransaction
	// gap is the first offset that was missing while one was open, and so may have been its marker's.
	gap int64
}

type openTransaction struct {
	epoch     int16
	timestamp int64
}

// copyThrough reports whether it got to the extent's end.
func (c *partitionCopy) copyThrough(ctx context.Context, from source, extent operator.Extent) (whole bool, _ error) {
	var malformed *kerr.Error
	if c.standIns, malformed = batch.Split(extent.StandIns); malformed != nil {
		return false, malformed
	}
	for next := max(c.end, extent.Start); next < extent.End; {
		batches, err := from.fetch(ctx, next)
		if err != nil || len(batches) == 0 {
			return false, err
		}
		for _, b := range batches {
			if next = b.LastOffset() + 1; b.BaseOffset() < extent.End {
				c.standInBefore(b.BaseOffset())
				c.add(b)
			}
		}
		if err := c.flush(); err != nil {
			return false, err
		}
	}
	if c.standInBefore(extent.End); c.end < extent.End {
		c.add(batch.Empty(extent.End-1, -1, -1, -1, -1))
	}
	return true, c.flush()
}

// standInBefore adds a stand-in for each remembered batch before offset that the partition no longer has.
func (c *partitionCopy) standInBefore(offset int64) {
	for ; len(c.standIns) > 0 && c.standIns[0].BaseOffset() < offset; c.standIns = c.standIns[1:] {
		if c.standIns[0].BaseOffset() >= c.end {
			c.add(c.standIns[0])
		}
	}
}

func (c *partitionCopy) add(b batch.Batch) {
	if len(c.open) > 0 && (b.BaseOffset() > c.end || b.Count() == 0) {
		c.gap = min(c.gap, c.end)
	}
	c.pending, c.end = append(c.pending, b...), b.LastOffset()+1
	switch {
	case b.Control():
		delete(c.open, b.ProducerID())
	case b.Transactional():
		c.open[b.ProducerID()] = openTransaction{epoch: b.ProducerEpoch(), timestamp: b.MaxTimestamp()}
	}
}

func (c *partitionCopy) abortOpen() error {
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		marker := batch.NewMarker(id, c.open[id].epoch, false, c.open[id].timestamp)
		marker.Stamp(c.end, -1)
		c.add(marker)
	}
	return c.flush()
}

func (c *partitionCopy) flush() error {
	joined := c.pending
	if c.pending = c.pending[:0]; len(joined) == 0 {
		return nil
	}
	defer c.progress()
	return c.frames.write(kindBatches, joined)
}

// A remotePartition is a source in a running cluster.
type remotePartition struct {
	*cluster
	operator.Partition
}

func (p *remotePartition) extent(ctx context.Context) (extent operator.Extent, err error) {
	err = p.onLeader(ctx, p.Partition, func(ctx context.Context, leader *kgo.Broker) error {
		extent, err = operator.ExportPartition.Ask(ctx, leader, p.Partition)
		return err
	})
	return extent, err
}

func (p *remotePartition) fetch(ctx context.Context, offset int64) (batches []batch.Batch, _ error) {
	read := kmsg.NewFetchRequestTopicPartition()
	read.Partition, read.FetchOffset, read.PartitionMaxBytes = p.Index, offset, frameBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.Topics = frameBytes, []kmsg.FetchRequestTopic{{TopicID: p.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{read}}}
	err := p.onLeader(ctx, p.Partition, func(ctx context.Context, leader *kgo.Broker) error {
		response, err := request.RequestWith(ctx, leader)
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errors.New("a fetch was not answered")
		}
		switch answer := response.Topics[0].Partitions[0]; {
		case answer.ErrorCode == kerr.OffsetOutOfRange.Code:
			return nil
		case answer.ErrorCode != 0:
			return kerr.ErrorForCode(answer.ErrorCode)
		case len(answer.RecordBatches) == 0:
			return errors.New("a fetch gave no records")
		default:
			var malformed *kerr.Error
			if batches, malformed = batch.Split(answer.RecordBatches); malformed != nil {
				return malformed
			}
			return nil
		}
	})
	return batches, err
}
