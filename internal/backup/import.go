package backup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/internal/operator"
)

// importers is how many partitions are written at a time, so that small ones share the disks' syncs.
const importers = 8

// A piece is some of a partition's batches or, if it has none, the start to trim that partition to, or else the producers that it had forgotten.
type piece struct {
	topic     operator.Topic
	partition int32
	batches   []byte
	start     int64
	forgotten operator.Forgotten
}

func (r *restoration) importRecords(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	var queues [importers]chan piece
	for i := range queues {
		queues[i] = make(chan piece)
		running.Go(func() error { return r.importPieces(ctx, queues[i]) })
	}
	partitions, sent := 0, int64(0)
	send := func(p piece) error {
		select {
		case queues[partitions%importers] <- p:
			sent += int64(len(p.batches))
			r.Progress(p.topic.Name, sent)
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	_, err := scan(ctx, r.path, visitor{
		batches: func(topic string, partition int32, joined []byte) error {
			return send(piece{topic: r.created[topic], partition: partition, batches: bytes.Clone(joined)})
		},
		bounds: func(topic string, partition int32, b bounds) (err error) {
			if b.Start > 0 {
				err = send(piece{topic: r.created[topic], partition: partition, start: b.Start})
			}
			if err == nil && b.Forgotten != (operator.Forgotten{}) {
				err = send(piece{topic: r.created[topic], partition: partition, forgotten: b.Forgotten})
			}
			partitions++
			return err
		},
	})
	for _, queue := range queues {
		close(queue)
	}
	return cmp.Or(running.Wait(), err)
}

// importPieces has a client of its own, since a node takes one connection's imports in turn.
func (r *restoration) importPieces(ctx context.Context, pieces <-chan piece) error {
	target, err := connect(r.Options)
	if err != nil {
		return err
	}
	defer target.client.Close()
	for p := range pieces {
		partition := operator.Partition{TopicID: p.topic.ID, Index: p.partition}
		if err := target.onLeader(ctx, partition, func(ctx context.Context, leader *kgo.Broker) error {
			if p.start > 0 {
				return p.trim(ctx, leader)
			}
			_, err := operator.ImportBatches.AskWith(ctx, leader, operator.Import{Partition: partition, Forgotten: p.forgotten}, p.batches)
			return err
		}); err != nil {
			return fmt.Errorf("partition %d of topic %q: %w", p.partition, p.topic.Name, err)
		}
	}
	return nil
}

func (p piece) trim(ctx context.Context, leader *kgo.Broker) error {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: p.topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.partition, Offset: p.start}}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}
