package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/wire"
)

// origin is the first frame.
type origin struct {
	ClusterID string    `json:"cluster_id"`
	Began     time.Time `json:"began"`
	// Configs are those set for the whole cluster.
	Configs map[string]string `json:"configs,omitempty"`
}

// offsets are some of a group's, in one topic.
type offsets struct {
	Group      []byte      `json:"group"`
	Topic      string      `json:"topic"`
	Partitions []committed `json:"partitions"`
}

type committed struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Metadata  []byte `json:"metadata,omitempty"`
}

// bounds end a partition. Its batches may begin before Start, and end at End.
type bounds struct {
	Start     int64              `json:"start"`
	End       int64              `json:"end"`
	Forgotten operator.Forgotten `json:"forgotten,omitzero"`
}

// ending is the last frame.
type ending struct {
	operator.ProducerIDs
	Ended time.Time `json:"ended"`
	Torn  bool      `json:"torn,omitempty"`
}

// A Summary describes a backup.
type Summary struct {
	ClusterID string `json:"cluster_id"`
	// Began and Ended are by the clock of the machine that took it.
	Began      time.Time `json:"began"`
	Ended      time.Time `json:"ended"`
	Topics     int       `json:"topics"`
	Partitions int       `json:"partitions"`
	Groups     int       `json:"groups"`
	Records    int64     `json:"records"`
	Bytes      int64     `json:"bytes"`
	// Torn says that it may hold only part of some transactions.
	Torn bool `json:"torn"`
}

// A visitor is told of a backup's frames in order. Any of its functions may be nil.
type visitor struct {
	origin  func(origin) error
	offsets func(offsets) error
	topic   func(operator.Topic) error
	// batches must not keep its bytes.
	batches func(topic string, partition int32, joined []byte) error
	bounds  func(topic string, partition int32, b bounds) error
	ending  func(ending) error
}

// Verify reads a whole backup, and checks every checksum and the order of all that is in it.
func Verify(ctx context.Context, path string) (Summary, error) { return scan(ctx, path, visitor{}) }

// A scanner walks the frames, and refuses any that is out of place.
type scanner struct {
	*frameReader
	visit   visitor
	summary Summary
	group   *string
	topic   operator.Topic
	// partition is the one being read, and end the offset after its batches so far.
	partition int32
	end       int64
}

func scan(ctx context.Context, path string, visit visitor) (Summary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	return scanFrom(ctx, path, file, visit)
}

func scanFrom(ctx context.Context, name string, file io.Reader, visit visitor) (_ Summary, err error) {
	s := scanner{visit: visit}
	if s.frameReader, err = newFrameReader(name, file); err != nil {
		return Summary{}, err
	}
	for first := true; ctx.Err() == nil; first = false {
		kind, payload, err := s.next()
		inTopic := s.partition < s.topic.Partitions
		switch {
		case err != nil:
		case !slices.Contains(kinds, kind):
			err = wire.Unknown("%s: a frame of kind %q", s.name, kind)
		case first != (kind == kindCluster), inTopic != (kind == kindBatches || kind == kindBounds), kind == kindOffsets && s.summary.Topics > 0:
			err = s.damaged("is out of place")
		default:
			err = s.take(kind, payload)
		}
		if err != nil || kind == kindEnd {
			return s.summary, err
		}
	}
	return s.summary, ctx.Err()
}

func (s *scanner) take(kind byte, payload []byte) error {
	switch kind {
	case kindCluster:
		return decode(s, payload, s.visit.origin, func(o origin) { s.summary.ClusterID, s.summary.Began = o.ClusterID, o.Began })
	case kindOffsets:
		return decode(s, payload, s.visit.offsets, func(o offsets) {
			if s.group == nil || *s.group != string(o.Group) {
				s.group, s.summary.Groups = new(string(o.Group)), s.summary.Groups+1
			}
		})
	case kindTopic:
		return decode(s, payload, s.visit.topic, func(t operator.Topic) { s.topic, s.partition, s.summary.Topics = t, 0, s.summary.Topics+1 })
	case kindBatches:
		return s.takeBatches(payload)
	case kindBounds:
		return decode(s, payload, s.takeBounds, func(bounds) { s.summary.Partitions++ })
	default: // kindEnd
		if _, err := s.input.ReadByte(); !errors.Is(err, io.EOF) {
			return errors.Join(err, s.damaged("is the last, yet more follows it"))
		}
		return decode(s, payload, s.visit.ending, func(e ending) { s.summary.Ended, s.summary.Bytes, s.summary.Torn = e.Ended, s.at, e.Torn })
	}
}

func decode[T any](s *scanner, payload []byte, visit func(T) error, note func(T)) error {
	var value T
	if err := wire.DecodeJSON(payload, &value); err != nil {
		return fmt.Errorf("%s: the frame at byte %d: %w", s.name, s.frameAt, err)
	}
	if note(value); visit == nil {
		return nil
	}
	return visit(value)
}

func (s *scanner) takeBatches(joined []byte) error {
	batches, err := batch.Split(joined)
	if err != nil {
		return s.damaged("has a bad batch: " + err.Description)
	}
	for _, b := range batches {
		if b.BaseOffset() < s.end || b.LastOffset() < b.BaseOffset() || b.LastOffset() == math.MaxInt64 || b.Count() < 0 {
			return s.damaged("has a batch out of order")
		}
		if s.end = b.LastOffset() + 1; !b.Control() {
			s.summary.Records += int64(b.Count())
		}
	}
	if s.visit.batches == nil {
		return nil
	}
	return s.visit.batches(s.topic.Name, s.partition, joined)
}

func (s *scanner) takeBounds(b bounds) (err error) {
	if b.End != s.end || b.Start < 0 || b.Start > b.End {
		return s.damaged("disagrees with the batches before it")
	}
	if s.visit.bounds != nil {
		err = s.visit.bounds(s.topic.Name, s.partition, b)
	}
	s.partition, s.end = s.partition+1, 0
	return err
}
