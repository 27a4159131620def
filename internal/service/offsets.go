package service

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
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
					listOffset(p, q, done)
				}
			})
		}, finish)
	})
}

func readableEnd(p *partition.Partition, committed bool) partition.Offset {
	if committed {
		return p.Stable()
	}
	return p.End()
}

func listOffset(p *partition.Partition, q *OffsetQuery, done func()) {
	answer := func(found partition.Found, err error) {
		if q.Offset, q.FoundTimestamp, q.FoundEpoch = found.Offset, found.Timestamp, found.Epoch; err != nil {
			q.Err = readFailure(err)
		}
		done()
	}
	answerIfReadable := func(found partition.Found, err error) {
		if found.Offset >= int64(readableEnd(p, q.Committed)) {
			found = partition.Found{Offset: -1, Timestamp: -1, Epoch: -1}
		}
		answer(found, err)
	}
	switch q.Timestamp {
	case Latest:
		end := readableEnd(p, q.Committed)
		answer(partition.Found{Offset: int64(end), Timestamp: -1, Epoch: p.EpochAt(end)}, nil)
	case Earliest, EarliestLocal:
		answer(partition.Found{Offset: int64(p.Start()), Timestamp: -1, Epoch: p.EpochAt(p.Start())}, nil)
	case LatestTiered, EarliestToUpload: // There is no tiered storage.
		done()
	case MaxTimestamp:
		p.NewestOffset(answerIfReadable)
	default:
		p.OffsetAt(q.Timestamp, answerIfReadable)
	}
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

// A ProducersQuery asks for the producers that a partition remembers.
type ProducersQuery struct {
	PartitionRef

	Err       *kerr.Error
	Producers []partition.Producer
}

// DescribeProducers fills in each query's outcome. Any replica answers, since Kafka's tools ask one node about all that it holds.
func (s *Service) DescribeProducers(_ context.Context, queries []ProducersQuery) error {
	return s.call(func(finish func()) {
		forEach(len(queries), func(i int, done func()) {
			q := &queries[i]
			found, refusal := s.locate(q.PartitionRef)
			if q.Err = cmp.Or(controller.CheckName(q.Topic.Name), refusal, kerr.NotLeaderForPartition); found.replica == nil {
				done()
				return
			}
			found.replica.Replica().Barrier(2*s.engine.Timing().Election, func(err error) {
				if err == nil {
					q.Err, q.Producers = nil, found.replica.Producers()
				}
				done()
			})
		}, finish)
	})
}
