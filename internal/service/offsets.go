package service

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
)

// confirm proves that what p knows is not old news: a leader still leads, and a follower has caught up.
func (s *Service) confirm(p *partition.Partition, done func(*kerr.Error)) {
	epoch := p.Epoch()
	p.Replica().Barrier(2*s.engine.Timing().Election, func(err error) {
		if err != nil || p.Epoch() != epoch {
			done(kerr.NotLeaderForPartition)
		} else {
			done(nil)
		}
	})
}

func (s *Service) withConfirmedLeader(ref PartitionRef, clientEpoch int32, use func(*partition.Partition, *kerr.Error)) {
	s.whenReadable(ref, func() {
		if p, err := s.lead(ref, clientEpoch); err != nil {
			use(nil, err)
		} else {
			s.confirm(p, func(err *kerr.Error) { use(p, err) })
		}
	})
}

// ListOffsets finds offsets by time. No answer is lower than one given before.
func (s *Service) ListOffsets(_ context.Context, queries []OffsetQuery) error {
	return s.call(func(finish func()) {
		forEach(len(queries), func(i int, done func()) {
			q := &queries[i]
			q.Offset, q.FoundTimestamp, q.FoundEpoch = -1, -1, -1
			s.withConfirmedLeader(q.PartitionRef, q.LeaderEpoch, func(p *partition.Partition, err *kerr.Error) {
				if q.Err = err; err != nil {
					done()
				} else {
					s.listOffset(p, q, done)
				}
			})
		}, finish)
	})
}

func (s *Service) listOffset(p *partition.Partition, q *OffsetQuery, done func()) {
	timestamp := q.Timestamp
	switch timestamp {
	case Latest:
		q.Offset, q.FoundEpoch = int64(p.End()), p.Epoch()
		done()
		return
	case Earliest:
		q.Offset, q.FoundEpoch = int64(p.Start()), p.EpochAt(p.Start())
		done()
		return
	case MaxTimestamp:
		timestamp = p.NewestTimestamp()
	}
	p.FindTime(timestamp, func(b batch.Batch, err error) {
		if err != nil {
			q.Err = readFailure(err)
		}
		if b == nil {
			done()
			return
		}
		// The batch may have to be decompressed, which is no work for the engine's goroutine.
		s.engine.Run(func() {
			if offset, found, ok := b.FirstAtOrAfter(timestamp); ok {
				q.Offset, q.FoundTimestamp, q.FoundEpoch = offset, found, b.LeaderEpoch()
			}
		}, done)
	})
}

// EpochEnds finds where leader epochs end.
func (s *Service) EpochEnds(_ context.Context, queries []EpochQuery) error {
	return s.call(func(finish func()) {
		forEach(len(queries), func(i int, done func()) {
			q := &queries[i]
			q.FoundEpoch, q.EndOffset = -1, -1
			s.withConfirmedLeader(q.PartitionRef, q.LeaderEpoch, func(p *partition.Partition, err *kerr.Error) {
				if q.Err = err; err == nil {
					epoch, end := p.EpochEnd(q.Epoch)
					q.FoundEpoch, q.EndOffset = epoch, int64(end)
				}
				done()
			})
		}, finish)
	})
}
