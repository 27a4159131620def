package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/operator"
)

// A churningPartition is written to, compacted and trimmed between requests.
// Each batch has one record, whose value is its key, and then "-" for a tombstone.
type churningPartition struct {
	random  *rand.Rand
	changes int
	operator.Extent
	// written has every record that there ever was, and kept those that remain.
	written []string
	kept    map[int64]string
}

func (p *churningPartition) write() {
	value := fmt.Sprint(p.random.IntN(6)) + strings.Repeat("-", p.random.IntN(2))
	p.written, p.kept[p.End], p.End = append(p.written, value), value, p.End+1
}

func (p *churningPartition) churn() {
	for ; p.changes > 0 && p.random.IntN(2) == 0; p.changes-- {
		switch p.random.IntN(6) {
		case 0:
			p.Start += p.random.Int64N(p.End-p.Start+1) / 2
		case 1:
			p.CompactedBefore = p.End
		case 2:
			p.TombstonesBefore = p.CompactedBefore
		default:
			p.write()
		}
		maps.DeleteFunc(p.kept, func(offset int64, value string) bool {
			later := p.written[offset+1 : max(p.CompactedBefore, offset+1)]
			return offset < p.Start || (offset < p.TombstonesBefore && len(value) > 1) ||
				slices.ContainsFunc(later, func(other string) bool { return other[0] == value[0] })
		})
	}
}

func (p *churningPartition) extent(context.Context) (operator.Extent, error) {
	p.churn()
	return p.Extent, nil
}

func (p *churningPartition) fetch(_ context.Context, offset int64) ([]batch.Batch, error) {
	if p.churn(); offset < p.Start {
		return nil, nil
	}
	for ; offset < p.End; offset++ {
		if value, kept := p.kept[offset]; kept {
			b := batchtest.New(-1, -1, -1, 1, []byte(value))
			b.Stamp(offset, 1)
			return []batch.Batch{b}, nil
		}
	}
	return []batch.Batch{batch.Empty(p.End-1, -1, -1, -1, -1)}, nil
}

// liveKeys returns the offset of each key's last record between two offsets, unless that is a tombstone.
func liveKeys(records map[int64]string, b bounds) map[byte]int64 {
	live := map[byte]int64{}
	for offset := b.Start; offset < b.End; offset++ {
		if value := records[offset]; len(value) == 1 {
			live[value[0]] = offset
		} else if value != "" {
			delete(live, value[0])
		}
	}
	return live
}

func writeBackup(t *testing.T, file *os.File, from source) {
	t.Helper()
	_, err := file.Seek(0, io.SeekStart)
	w := newFrameWriter(file)
	if err := errors.Join(err, file.Truncate(0),
		w.writeJSON(kindCluster, origin{}), w.writeJSON(kindTopic, operator.Topic{Name: "t", Partitions: 1}),
		copyPartition(t.Context(), from, w, func() {}), w.writeJSON(kindEnd, ending{}), w.output.Flush(),
	); err != nil {
		t.Fatal(err)
	}
}

func newFile(t *testing.T) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "backup"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func newChurningPartition(seed uint64, records, changes int) *churningPartition {
	p := &churningPartition{random: rand.New(rand.NewPCG(seed, 0)), changes: changes, kept: map[int64]string{}}
	for range records {
		p.write()
	}
	return p
}

func TestACopyHasEachKeyAsItWasAtItsEndWhateverIsRemovedMeanwhile(t *testing.T) {
	file := newFile(t)
	for seed := range uint64(500) {
		p := newChurningPartition(seed, 12, 15)
		writeBackup(t, file, p)
		copied := map[int64]string{}
		var got bounds
		if _, err := scan(t.Context(), file.Name(), visitor{
			batches: func(_ string, _ int32, joined []byte) error {
				batches, _ := batch.Split(joined)
				for _, b := range batches {
					for record := range b.Records() {
						copied[record.Offset] = string(record.Value)
					}
				}
				return nil
			},
			bounds: func(_ string, _ int32, b bounds) error { got = b; return nil },
		}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		all := map[int64]string{}
		for offset, value := range p.written {
			all[int64(offset)] = value
		}
		if have, want := liveKeys(copied, got), liveKeys(all, got); got.End < 12 || !maps.Equal(have, want) {
			t.Fatalf("seed %d: offsets %v have the keys %v, want %v", seed, got, have, want)
		}
	}
}

func TestEveryTruncationAndEveryChangedByteIsRefused(t *testing.T) {
	file := newFile(t)
	writeBackup(t, file, newChurningPartition(1, 2, 0))
	sound, _ := os.ReadFile(file.Name())
	if summary, err := Verify(t.Context(), file.Name()); err != nil || summary.Records != 2 || summary.Bytes != int64(len(sound)) {
		t.Fatalf("got %+v, %v", summary, err)
	}
	refused := func(content []byte, want string) {
		t.Helper()
		if _, err := file.WriteAt(content, 0); errors.Join(err, file.Truncate(int64(len(content)))) != nil {
			t.Fatal(err)
		}
		if _, err := Verify(t.Context(), file.Name()); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("want an error with %q, got %v for %q", want, err, content)
		}
	}
	for i := range sound {
		refused(sound[:i], "truncated")
		changed := slices.Clone(sound)
		changed[i] ^= 0x10
		refused(changed, "damaged")
	}
	refused(append(slices.Clone(sound), 0), "more follows")
}

// A compactingPartition has one committed transaction, whose marker compaction takes after the first fetch.
// It may have been ordered before that.
type compactingPartition struct{ ordered, fetched bool }

func (p *compactingPartition) extent(context.Context) (operator.Extent, error) {
	if p.ordered || p.fetched {
		return operator.Extent{End: 3, CompactedBefore: 3}, nil
	}
	return operator.Extent{End: 3}, nil
}

func (p *compactingPartition) fetch(_ context.Context, offset int64) ([]batch.Batch, error) {
	b := batchtest.Encode(kmsg.RecordBatch{Magic: 2, Attributes: batchtest.Transactional, ProducerID: 7, NumRecords: 1, Records: batchtest.EncodeRecords(kmsg.Record{})})
	if offset > 0 {
		b = batch.Empty(2, -1, -1, -1, -1)
	} else if p.fetched {
		b = b.Settled()
	}
	p.fetched = true
	return []batch.Batch{b}, nil
}

func TestACommittedTransactionIsNotAbortedForLackOfItsMarker(t *testing.T) {
	file := newFile(t)
	for _, ordered := range []bool{false, true} {
		writeBackup(t, file, &compactingPartition{ordered: ordered})
		summary, err := scan(t.Context(), file.Name(), visitor{batches: func(_ string, _ int32, joined []byte) error {
			if batches, _ := batch.Split(joined); slices.ContainsFunc(batches, batch.Batch.Transactional) {
				return errors.New("a transaction is in the backup")
			}
			return nil
		}})
		if err != nil || summary.Records != 1 {
			t.Errorf("ordered beforehand %t: got %+v, %v", ordered, summary, err)
		}
	}
}
