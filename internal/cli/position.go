package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/pause"
)

const positionForms = "start, end, a number, -N for the last N, a time such as 2027-03-01T09:00:00Z, or an age such as 90m"

// A span is the offsets from start up to, but not including, end.
type span struct{ start, end int64 }

// A position is somewhere in each of a topic's partitions.
type position struct {
	flag, text string
	// in finds it in a partition that holds a span. It is nil for a time.
	in   func(span) int64
	time time.Time
	// uncommitted puts the end after the open transactions.
	uncommitted bool
}

func parsePosition(flag, text string, now time.Time) (position, error) {
	p := position{flag: flag, text: text}
	n, notNumber := strconv.ParseInt(text, 10, 64)
	age, notAge := time.ParseDuration(text)
	switch {
	case text == "start":
		p.in = func(s span) int64 { return s.start }
	case text == "end", text == "-0":
		p.in = func(s span) int64 { return s.end }
	case notNumber == nil && n < 0:
		p.in = func(s span) int64 { return s.end + n }
	case notNumber == nil:
		p.in = func(span) int64 { return n }
	case notAge == nil:
		p.time = now.Add(-age.Abs())
	default:
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
			var err error
			if p.time, err = time.ParseInLocation(layout, text, now.Location()); err == nil {
				return p, nil
			}
		}
		return p, fmt.Errorf("%s: %q is not %s", flag, text, positionForms)
	}
	return p, nil
}

// spans returns what each chosen partition now holds from the position on.
func (p position) spans(ctx context.Context, admin *kadm.Client, topic string, only *int32) (map[int32]span, error) {
	spans, err := heldOffsets(ctx, admin, topic, only, p.uncommitted)
	if err != nil {
		return nil, err
	}
	var atTime kadm.ListedOffsets
	if p.in == nil { // A negative time would have a meaning of its own.
		atTime, err = admin.ListOffsetsAfterMilli(ctx, max(p.time.UnixMilli(), 0), topic)
	}
	highest, overshoot := int64(0), int64(math.MaxInt64)
	for partition, s := range spans {
		var begin int64
		if p.in != nil {
			begin = p.in(s)
		} else if found, ok := atTime.Lookup(topic, partition); ok && found.Err == nil && found.Offset >= 0 {
			begin = min(found.Offset, s.end)
		} else {
			return nil, fmt.Errorf("partition %d cannot be searched by time: %w", partition, cmp.Or(found.Err, err, error(missingTopicError(topic))))
		}
		highest, overshoot = max(highest, s.end), min(overshoot, begin-s.end)
		spans[partition] = span{min(max(begin, s.start), s.end), s.end}
	}
	if overshoot > 0 {
		return nil, fmt.Errorf("%s %s is past the end: the next record will have offset %d", p.flag, p.text, highest)
	}
	return spans, nil
}

// heldOffsets returns what each chosen partition holds now.
func heldOffsets(ctx context.Context, admin *kadm.Client, topic string, only *int32, uncommitted bool) (map[int32]span, error) {
	detail, err := lookUpTopic(ctx, admin, topic)
	if err != nil {
		return nil, err
	}
	partitions := detail.Partitions.Numbers()
	if only != nil {
		if err := checkPartition(topic, *only, len(partitions)); err != nil {
			return nil, err
		}
		partitions = []int32{*only}
	}
	// An election may be under way, as it is for a while after a restart.
	held, err := listSpans(ctx, admin, topic, partitions, uncommitted)
	for kerr.IsRetriable(err) && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		if pause.For(ctx, electionPause) != nil {
			return nil, err
		}
		again, failure := listSpans(ctx, admin, topic, partitions, uncommitted)
		if failure != nil && ctx.Err() != nil {
			return nil, err // it names the partition that is the cause
		}
		held, err = again, failure
	}
	return held, err
}

func listSpans(ctx context.Context, admin *kadm.Client, topic string, partitions []int32, uncommitted bool) (map[int32]span, error) {
	// An error matters only if it kept back a partition that is wanted.
	starts, startsErr := admin.ListStartOffsets(ctx, topic)
	listEnds := admin.ListCommittedOffsets
	if uncommitted {
		listEnds = admin.ListEndOffsets
	}
	ends, endsErr := listEnds(ctx, topic)
	held := map[int32]span{}
	for _, partition := range partitions {
		start, hasStart := starts.Lookup(topic, partition)
		end, hasEnd := ends.Lookup(topic, partition)
		if !hasStart || !hasEnd || start.Err != nil || end.Err != nil {
			cause := cmp.Or(start.Err, end.Err, startsErr, endsErr, error(missingTopicError(topic)))
			return nil, fmt.Errorf("partition %d cannot be read, so check that a majority of its replicas is up: %w", partition, cause)
		}
		held[partition] = span{start.Offset, end.Offset}
	}
	return held, nil
}
