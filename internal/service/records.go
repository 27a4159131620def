package service

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/partition"
)

// A Trim deletes a partition's records before an offset, or with -1 all of them.
type Trim struct {
	PartitionRef
	Offset int64

	Err         *kerr.Error
	StartOffset int64
}

// DeleteRecords fills in each trim's outcome. One that is not committed by
// ctx's deadline gets REQUEST_TIMED_OUT, and may yet take effect.
func (s *Service) DeleteRecords(ctx context.Context, trims []Trim) error {
	return s.call(func(finish func()) {
		over := false
		end := func() {
			if !over {
				over = true
				finish()
			}
		}
		timer := s.engine.After(adminTimeout(ctx), end)
		forEach(len(trims), func(i int, done func()) {
			trims[i].Err, trims[i].StartOffset = kerr.RequestTimedOut, -1
			s.trim(trims[i].PartitionRef, partition.Offset(trims[i].Offset), func(start partition.Offset, err *kerr.Error) {
				if !over {
					trims[i].Err, trims[i].StartOffset = err, int64(start)
				}
				done()
			})
		}, func() {
			timer.Stop()
			end()
		})
	})
}

func (s *Service) trim(ref PartitionRef, offset partition.Offset, done func(partition.Offset, *kerr.Error)) {
	s.whenReadable(ref, func() {
		if p, err := s.lead(ref, -1); err != nil {
			done(-1, err)
		} else {
			p.DeleteBefore(offset, done)
		}
	})
}

// A LogDir is the node's data directory, and the replicas in it by topic and partition.
type LogDir struct {
	Path string
	// TotalBytes and FreeBytes are the disk's, or -1 if it does not say.
	TotalBytes, FreeBytes int64
	Replicas              []StoredReplica
}

// A StoredReplica is a partition's log on this node.
type StoredReplica struct {
	Topic     string
	Partition int32
	Bytes     int64
}

// DescribeLogDir describes what this node stores.
func (s *Service) DescribeLogDir(context.Context) (dir LogDir, err error) {
	err = s.call(func(finish func()) {
		dir = LogDir{Path: s.dir, TotalBytes: -1, FreeBytes: -1}
		if space := s.engine.Space(); space.TotalBytes > 0 {
			dir.TotalBytes, dir.FreeBytes = space.TotalBytes, space.FreeBytes
		}
		for _, topic := range s.controller.Topics() {
			for i, group := range topic.Groups {
				if p := s.partitions[group]; p != nil {
					dir.Replicas = append(dir.Replicas, StoredReplica{Topic: topic.Name, Partition: int32(i), Bytes: p.Bytes()})
				}
			}
		}
		finish()
	})
	return dir, err
}
