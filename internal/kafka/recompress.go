package kafka

// A topic's compression.type is honoured on the connection's goroutine, so the engine's never waits for a codec.

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

// A recompression is the work that a request's topics ask for. Its memory is reserved beforehand, for the worst case:
// requests that waited for more part way, with their frames in hand, could wait for each other for ever.
type recompression struct {
	// topics is nil if every batch is stored as it is.
	topics map[service.TopicRef]controller.Recompression
	// roomBytes is reserved for the new batches, and usedBytes is what they have taken.
	roomBytes, usedBytes int
}

func (c *connection) planRecompression(writes []service.Write) (r recompression) {
	var topic controller.Recompression
	var asks bool
	for i := range writes {
		write := &writes[i]
		if i == 0 || write.Topic != writes[i-1].Topic {
			topic, asks = c.backend.Recompression(write.Topic)
		}
		if !asks || write.Err != nil {
			continue
		}
		if bound := batch.Batch(write.Batch).RecompressedBound(topic.Compression); bound > 0 {
			if r.topics == nil {
				r.topics = map[service.TopicRef]controller.Recompression{}
			}
			r.topics[write.Topic] = topic
			r.roomBytes = min(r.roomBytes+min(bound, topic.MaxBatchBytes), c.server.maxRequestBytes)
		}
	}
	return r
}

// run replaces the batches of valid writes, or refuses them. Like validation, it gives up when ctx ends.
func (r *recompression) run(ctx context.Context, writes []service.Write) error {
	for i := 0; r.topics != nil && i < len(writes); i++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		write := &writes[i]
		topic, asks := r.topics[write.Topic]
		if sent := batch.Batch(write.Batch); asks && write.Err == nil && sent.RecompressedBound(topic.Compression) > 0 {
			if write.Err = service.CheckSize(len(sent), topic.MaxBatchBytes); write.Err == nil {
				write.Err = r.replace(write, topic)
			}
		}
	}
	return nil
}

func (r *recompression) replace(write *service.Write, topic controller.Recompression) *kerr.Error {
	maxBytes := min(topic.MaxBatchBytes, r.roomBytes-r.usedBytes)
	stored, err := batch.Batch(write.Batch).Recompress(topic.Compression, maxBytes)
	switch {
	case err == nil:
		write.Batch, r.usedBytes = stored, r.usedBytes+len(stored)
		return nil
	case !errors.Is(err, batch.ErrTooLarge):
		return kafkaerr.New(kerr.UnknownServerError, "the batch cannot be given the topic's compression.type: %v", err)
	case maxBytes == topic.MaxBatchBytes:
		return kafkaerr.New(kerr.MessageTooLarge, "in the topic's compression.type the batch is above its limit of %d bytes: send smaller batches", maxBytes)
	case r.usedBytes == 0:
		return kafkaerr.New(kerr.MessageTooLarge,
			"in the topic's compression.type the batch is above the %d bytes that the node has for a request: send smaller batches, or raise --memory", maxBytes)
	default:
		return errRequestFull
	}
}
