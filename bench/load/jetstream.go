package load

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// Streams is one connection to NATS, and the JetStream streams that stand for partitions. Each takes the subject that is its name.
type Streams struct {
	connection *nats.Conn
	js         jetstream.JetStream
	streams    []jetstream.Stream
}

// CreateStreams makes streams on disk, with a replica on each server. The caller must close them.
func CreateStreams(ctx context.Context, servers []string, count int) (*Streams, error) {
	connection, err := nats.Connect(strings.Join(servers, ","))
	if err != nil {
		return nil, err
	}
	s := &Streams{connection: connection, streams: make([]jetstream.Stream, count)}
	s.js, err = jetstream.New(connection, jetstream.WithPublishAsyncMaxPending(1<<20), // The window is the bound.
		jetstream.WithPublishAsyncTimeout(ackTimeout))
	for i := 0; i < count && err == nil; i++ {
		s.streams[i], err = s.js.CreateStream(ctx, jetstream.StreamConfig{Name: streamName(i), Replicas: len(servers), Storage: jetstream.FileStorage})
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("create streams: %w", err)
	}
	return s, nil
}

func streamName(i int) string { return "s" + strconv.Itoa(i) }

// Close closes the connection.
func (s *Streams) Close() { s.connection.Close() }

// Publish is Produce for JetStream, as a closed loop. Each record is a message with its own acknowledgement.
func (s *Streams) Publish(ctx context.Context, spec Spec, measure func(context.Context) error) (*Result, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	type message struct {
		future    jetstream.PubAckFuture
		stream    int
		submitted time.Time
	}
	result := &Result{payloads: newPayloads(spec.RecordBytes, false), partitions: make([]tally, len(s.streams))}
	measured := spec.measuredFromNow()
	window := make(chan message, spec.WindowBytes/spec.RecordBytes)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return measured.await(ctx, measure) })
	group.Go(func() error {
		defer close(window)
		for i := 0; ; i++ {
			m := message{stream: i / spec.recordsPerBatch() % len(s.streams), submitted: time.Now()}
			if !m.submitted.Before(measured.until) {
				return nil
			}
			var err error
			if m.future, err = s.js.PublishAsync(streamName(m.stream), result.payloads.value(i%result.payloads.count)); err != nil {
				return err
			}
			select {
			case window <- m:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error {
		for m := range window {
			select {
			case ack := <-m.future.Ok():
				result.partitions[m.stream].add(int64(ack.Sequence), idOf(m.future.Msg().Data))
				result.Records++
				if now := time.Now(); measured.holds(now) {
					result.Latencies = append(result.Latencies, now.Sub(m.submitted))
				}
			case err := <-m.future.Err():
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("publish: %w", err)
	}
	result.PerSecond = float64(len(result.Latencies)) / spec.Duration.Seconds()
	return result, nil
}

// Verify checks that each stream holds each acknowledged value at its acknowledged sequence number, and nothing else.
func (s *Streams) Verify(ctx context.Context, written *Result) error {
	for i, stream := range s.streams {
		read, err := readStream(ctx, stream, written.payloads)
		if err == nil && read != written.partitions[i] {
			err = errors.New("it does not hold what was acknowledged")
		}
		if err != nil {
			return fmt.Errorf("read back stream %d: %w", i, err)
		}
	}
	return nil
}

func readStream(ctx context.Context, stream jetstream.Stream, values payloads) (read tally, err error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return read, err
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return read, err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return read, err
	}
	defer messages.Stop()
	for range info.State.Msgs {
		message, err := messages.Next(jetstream.NextMaxWait(fetchTimeout))
		if err != nil {
			return read, err
		}
		metadata, err := message.Metadata()
		if err != nil {
			return read, err
		}
		if !values.contains(message.Data()) {
			return read, fmt.Errorf("message %d holds a value that was never written", metadata.Sequence.Stream)
		}
		read.add(int64(metadata.Sequence.Stream), idOf(message.Data()))
	}
	return read, nil
}
