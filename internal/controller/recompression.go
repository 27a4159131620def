package controller

import (
	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/batch"
)

// A Recompression is how a topic stores batches whatever their producers' codecs.
type Recompression struct {
	batch.Compression
	MaxBatchBytes int
}

// Compression reports false if batches keep their producers' codecs.
func (s *Settings) Compression() (batch.Compression, bool) {
	level := s.gzipLevel
	switch s.codec {
	case "lz4":
		level = s.lz4Level
	case "zstd":
		level = s.zstdLevel
	}
	return batch.CompressionOf(s.codec, level)
}

// Recompression is that of the topic with id if that is set, else of the one with name. It reports false
// if there is no such topic, or it has none. Any goroutine may call it.
func (c *Controller) Recompression(name string, id uuid.UUID) (r Recompression, has bool) {
	var found any
	if id != uuid.Nil {
		found, _ = c.recompressions.Load(id)
	} else {
		found, _ = c.recompressions.Load(name)
	}
	r, has = found.(Recompression)
	return r, has
}

// publish shows other goroutines what they need of a topic.
func (c *Controller) publish(topic *Topic) {
	c.names.Store(topic.ID, topic.Name)
	compression, has := topic.Settings.Compression()
	for _, key := range []any{topic.ID, topic.Name} {
		if has {
			c.recompressions.Store(key, Recompression{compression, topic.Settings.MaxBatchBytes})
		} else {
			c.recompressions.Delete(key)
		}
	}
}

// withdraw undoes publish, once the topic is gone. A namesake may have taken its place.
func (c *Controller) withdraw(topic *Topic) {
	c.names.Delete(topic.ID)
	if c.recompressions.Delete(topic.ID); c.byName[topic.Name] == nil {
		c.recompressions.Delete(topic.Name)
	}
}
