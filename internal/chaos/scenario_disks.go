//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

const (
	smallDiskBytes = 128 << 20
	// fullFor is how long writes must be refused to show that no more room will come by itself.
	fullFor = time.Second
)

func (s *stage) fillEveryDisk(ctx context.Context) error {
	for _, id := range s.cluster.IDs() {
		if err := s.cluster.LimitDisk(ctx, id, smallDiskBytes); err != nil {
			return err
		}
	}
	var first, second Topic
	return steps(ctx,
		s.starting(1, 2, 3), s.writing("t", 4), s.creating(&first, "first", 1), s.creating(&second, "second", 1),
		s.filling(&first),
		s.stopping(1), s.starting(1), s.killing(1, 2, 3), s.starting(1, 2, 3),
		s.filling(&first), s.reading(&first), s.reading(&s.topic), s.commit, s.stillCommitted,
		s.command("topic", "delete", "first"), s.whole(3),
		s.filling(&second), s.command("topic", "alter", "second", "--config", "retention.bytes=1000000"), s.whole(3),
	)
}

// filling writes to a topic until it is refused for good, and every disk is into its reserve.
func (s *stage) filling(topic *Topic) step {
	var takenAt time.Time
	return s.awaiting("filling every disk", func(ctx context.Context, client *kgo.Client) error {
		leaders, err := topic.Leaders(ctx, client, 0)
		if takenAt.IsZero() {
			takenAt = time.Now()
		}
		for err == nil {
			if err = writeBallast(ctx, client.Broker(leaders[0]), *topic); err == nil {
				takenAt = time.Now()
			}
		}
		if !errors.Is(err, kerr.KafkaStorageError) || time.Since(takenAt) < fullFor {
			return err
		}
		return s.checkFull(ctx, client)
	})
}

func writeBallast(ctx context.Context, leader *kgo.Broker, topic Topic) error {
	records := batchtest.New(-1, -1, -1, time.Now().UnixMilli(), make([]byte, 256<<10))
	request := kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{TopicID: topic.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (s *stage) checkFull(ctx context.Context, client *kgo.Client) error {
	var free []int64
	for _, node := range client.SeedBrokers() {
		response, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, node)
		if err != nil {
			return err
		}
		// The reserve is an eighth, and a disk that is already full stays so until it has a quarter more.
		if free = append(free, response.Dirs[0].UsableBytes>>20); response.Dirs[0].UsableBytes > smallDiskBytes/8*5/4 {
			return fmt.Errorf("writes are refused, though the disks have %v MiB free", free)
		}
	}
	s.note("writes are refused, with %v MiB free of %d", free, smallDiskBytes>>20)
	return nil
}

func (s *stage) reading(topic *Topic) step {
	return s.awaiting("reading a whole topic", func(ctx context.Context, _ *kgo.Client) error {
		log, err := topic.ReadAll(ctx)
		if err == nil && len(log[0]) == 0 {
			err = fmt.Errorf("topic %s is empty", topic.Name)
		}
		return err
	})
}
