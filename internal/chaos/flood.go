//go:build unix

package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const floodRecordBytes = 1 << 10

// A flood is a producer that writes 1 KiB records to a topic as fast as they are acknowledged.
type flood struct {
	client *kgo.Client
	stop   context.CancelFunc
	ended  chan struct{}
	bytes  atomic.Int64
}

func startFlood(topic Topic) (*flood, error) {
	client, err := NewClient(topic.Addrs, kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(16<<10))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	f, value := &flood{client: client, stop: stop, ended: make(chan struct{})}, make([]byte, floodRecordBytes)
	rand.Read(value)
	count := func(_ *kgo.Record, err error) {
		if err == nil {
			f.bytes.Add(floodRecordBytes)
		}
	}
	go func() {
		defer close(f.ended)
		for ctx.Err() == nil {
			client.Produce(ctx, &kgo.Record{Value: value}, count)
		}
	}()
	return f, nil
}

func (f *flood) close() {
	f.stop()
	<-f.ended
	f.client.Close()
}

// flooding writes about so many bytes to a topic.
func (s *stage) flooding(topic *Topic, bytes int64) step {
	return func(ctx context.Context) error {
		f, err := startFlood(*topic)
		if err != nil {
			return err
		}
		defer f.close()
		return s.awaiting(fmt.Sprintf("writing %d MiB", bytes>>20), func(context.Context, *kgo.Client) error {
			if written := f.bytes.Load(); written < bytes {
				return fmt.Errorf("%d bytes are written", written)
			}
			return nil
		})(ctx)
	}
}
