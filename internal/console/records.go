package console

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	// A record is shown up to these bounds, so a page is small whatever the topic holds.
	shownValueBytes, shownKeyBytes, shownHeaders = 8 << 10, 512, 16

	browseFetchBytes = 256 << 10
	// maxBrowsedBytes ends a page of large records early.
	maxBrowsedBytes = 64 << 20
)

// A browsing asks a partition's leader for a page of records: from a time, else from an offset, else the newest. Each is -1 if absent.
type browsing struct {
	service.PartitionRef
	Offset, UnixMilli int64
}

// Offsets are strings, since JavaScript's numbers are exact only to 2^53.
type recordsPage struct {
	Partitions int   `json:"partitions"`
	Start      int64 `json:"start,string"`
	End        int64 `json:"end,string"`
	// The page covers the offsets in [From, Next), and the one before it begins at Previous.
	Previous int64       `json:"previous,string"`
	From     int64       `json:"from,string"`
	Next     int64       `json:"next,string"`
	Records  []recordRow `json:"records"`
}

type recordRow struct {
	Offset      int64       `json:"offset,string"`
	UnixMilli   int64       `json:"unix_milli"`
	Key         *field      `json:"key"`
	Value       *field      `json:"value"`
	Headers     [][2]*field `json:"headers"`
	MoreHeaders bool        `json:"more_headers"`
	// Fate is "aborted", "pending" for one that committed readers cannot see yet, "commit marker", "abort marker" or empty.
	Fate string `json:"fate"`
}

// A field is the start of some bytes: as they are if they are text, and otherwise in hexadecimal. A null one is nil.
type field struct {
	Text    string `json:"text"`
	Bytes   int    `json:"bytes"`
	Binary  bool   `json:"binary"`
	Clipped bool   `json:"clipped"`
}

func newField(whole []byte, limit int) *field {
	if whole == nil {
		return nil
	}
	cut := min(len(whole), limit)
	for cut < len(whole) && cut > limit-utf8.UTFMax && !utf8.RuneStart(whole[cut]) {
		cut--
	}
	f := &field{Text: string(whole[:cut]), Bytes: len(whole), Clipped: cut < len(whole)}
	invisible := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	if f.Binary = !utf8.ValidString(f.Text) || strings.ContainsFunc(f.Text, invisible); f.Binary {
		f.Text = hex.EncodeToString(whole[:cut])
	}
	return f
}

func (v *views) browse(ctx context.Context, who viewer, query url.Values) (any, error) {
	name := query.Get("topic")
	if err := who.need(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name); err != nil {
		return nil, err
	}
	index, badIndex := number(query, "partition", 0)
	offset, badOffset := number(query, "offset", -1)
	unixMilli, badTime := number(query, "time", -1)
	topic, err := v.findTopic(ctx, name)
	if err = cmp.Or(badIndex, badOffset, badTime, err); err != nil {
		return nil, err
	}
	if index >= int64(topic.Partitions) {
		return nil, refuse(http.StatusNotFound, "the topic's partitions are 0 to %d", topic.Partitions-1)
	}
	leader := topic.placement.Partitions[index].Leader
	if leader < 0 {
		return nil, fmt.Errorf("partition %d has no leader: check that a majority of its replicas is up", index)
	}
	ref := service.PartitionRef{Topic: topic.placement.TopicRef, Partition: int32(index)}
	shown, err := recordsQuery.Ask(ctx, v.node, leader, browsing{PartitionRef: ref, Offset: offset, UnixMilli: unixMilli})
	shown.Partitions = topic.Partitions
	return shown, err
}

var recordsQuery = service.NewQuery("console-records", readPage)

func readPage(s *service.Service, ctx context.Context, b browsing) (recordsPage, error) { //nolint:revive // a query's handler has this form
	ask := func(timestamp int64, committed bool) service.OffsetQuery {
		return service.OffsetQuery{PartitionRef: b.PartitionRef, LeaderEpoch: -1, Timestamp: timestamp, Committed: committed}
	}
	bounds := []service.OffsetQuery{ask(service.Earliest, false), ask(service.Latest, true), ask(service.Latest, false)}
	if b.UnixMilli >= 0 {
		bounds = append(bounds, ask(b.UnixMilli, false))
	}
	if err := s.ListOffsets(ctx, bounds); err != nil {
		return recordsPage{}, err
	}
	for _, bound := range bounds {
		if bound.Err != nil {
			return recordsPage{}, unreadable(bound.Err)
		}
	}
	p, stable := recordsPage{Start: bounds[0].Offset, End: bounds[2].Offset, Records: []recordRow{}}, bounds[1].Offset
	switch {
	case b.UnixMilli >= 0 && bounds[3].Offset < 0:
		p.From = p.End
	case b.UnixMilli >= 0:
		p.From = bounds[3].Offset
	case b.Offset >= 0:
		p.From = b.Offset
	default:
		p.From = p.End - pageRows
	}
	p.From = min(max(p.From, p.Start), p.End)
	p.Previous, p.Next = max(p.From-pageRows, p.Start), p.From
	err := p.fill(ctx, s, b.PartitionRef, stable)
	return p, err
}

func (p *recordsPage) fill(ctx context.Context, s *service.Service, ref service.PartitionRef, stable int64) error {
	for bytes := 0; p.Next < p.End && len(p.Records) < pageRows && bytes < maxBrowsedBytes; {
		fetch := &service.Fetch{
			Reads:    []service.Read{{PartitionRef: ref, LeaderEpoch: -1, Offset: p.Next, MaxBytes: browseFetchBytes}},
			MaxBytes: browseFetchBytes, Committed: p.Next < stable,
		}
		defer fetch.Release() // the page has copies by then
		if err := cmp.Or(ctx.Err(), s.Fetch(ctx, fetch)); err != nil {
			return err
		}
		read := fetch.Reads[0]
		if read.Err != nil {
			return unreadable(read.Err)
		}
		if len(read.Batches) == 0 {
			break
		}
		for _, b := range read.Batches {
			if bytes += len(b); len(p.Records) < pageRows {
				p.add(b, fateOf(b, fetch.Committed, read.Aborted))
			}
		}
	}
	p.End = max(p.End, p.Next)
	return nil
}

func (p *recordsPage) add(b batch.Batch, fate string) {
	for record, headers := range b.RecordsWithHeaders() {
		if record.Offset < p.Next {
			continue
		}
		if len(p.Records) == pageRows {
			return
		}
		row := recordRow{Offset: record.Offset, UnixMilli: record.Timestamp, Headers: [][2]*field{}, Fate: fate}
		if !b.Control() {
			row.Key, row.Value = newField(record.Key, shownKeyBytes), newField(record.Value, shownValueBytes)
		}
		for key, value := range headers {
			if row.MoreHeaders = len(row.Headers) == shownHeaders; row.MoreHeaders {
				break
			}
			row.Headers = append(row.Headers, [2]*field{newField(key, shownKeyBytes), newField(value, shownKeyBytes)})
		}
		p.Records, p.Next = append(p.Records, row), record.Offset+1
	}
	p.Next = max(p.Next, b.LastOffset()+1)
}

func fateOf(b batch.Batch, stable bool, aborted []partition.Aborted) string {
	at := partition.Offset(b.BaseOffset())
	switch {
	case b.Control():
		if commit, _ := b.Verdict(); commit {
			return "commit marker"
		}
		return "abort marker"
	case !b.Transactional():
		return ""
	case !stable:
		return "pending"
	case slices.ContainsFunc(aborted, func(a partition.Aborted) bool {
		return a.ProducerID == b.ProducerID() && a.First <= at && at <= a.Last
	}):
		return "aborted"
	default:
		return ""
	}
}

func unreadable(err *kerr.Error) error {
	return fmt.Errorf("the partition cannot be read just now (%s): try again", err.Message)
}
