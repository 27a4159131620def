package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/pause"
)

const (
	tableKeys       = 2000
	changesPerWrite = 40
	replayInterval  = 10 * time.Second
	// tombstoneLife also bounds a replay: a slower one may miss the tombstone of a value that it has read.
	tombstoneLife = 15 * time.Second
	// overdue is the age by which a tombstone must be gone, whatever the outages.
	overdue = tombstoneLife + 2*patience
)

var tableConfigs = map[string]any{
	"cleanup.policy": "compact", "max.compaction.lag.ms": 5000, "delete.retention.ms": tombstoneLife.Milliseconds(),
}

// A table is what a compacted topic amounts to: the latest record of each key that is not deleted.
type table map[string]row

type row struct {
	partition int32
	offset    int64
	value     string
}

func (t table) apply(r *kgo.Record) {
	if r.Value == nil {
		delete(t, string(r.Key))
	} else {
		t[string(r.Key)] = row{r.Partition, r.Offset, string(r.Value)}
	}
}

func (t table) compare(replayed table) error {
	for key, want := range t {
		if got, found := replayed[key]; !found {
			return fmt.Errorf("%s: key %s, of offset %d in partition %d", Lost, key, want.offset, want.partition)
		} else if got != want {
			return fmt.Errorf("%s: key %s has %+v, and should have %+v", Changed, key, got, want)
		}
	}
	for key, got := range replayed {
		if _, found := t[key]; !found {
			return fmt.Errorf("%s: key %s, at offset %d of partition %d", Undeleted, key, got.offset, got.partition)
		}
	}
	return nil
}

// keepTable changes and deletes keys, and now and then replays the topic. No deleted
// key is used again, so the topic stays small only if its tombstones go too.
func (l *soakLoad) keepTable(ctx, stopping context.Context, random *rand.Rand) error {
	client, err := l.client(kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer client.Close()
	model, replayed := table{}, time.Now()
	var deletions [tableKeys]int
	var ends positions
	for pause.For(stopping, pollInterval) == nil {
		var changes []*kgo.Record
		for range changesPerWrite {
			// The last keys change seldom, so their values must outlast many compactions.
			slot := random.IntN(1 + random.IntN(tableKeys))
			change := &kgo.Record{Topic: tableTopic, Partition: int32(slot % partitions), Key: fmt.Appendf(nil, "%d.%d", slot, deletions[slot])}
			if random.IntN(4) == 0 {
				deletions[slot]++
			} else {
				change.Value = fmt.Appendf(nil, "%0200d", random.Uint64())
			}
			changes = append(changes, change)
		}
		// A replay knows its end by each partition's last record, which must therefore be no tombstone.
		for partition := range int32(partitions) {
			changes = append(changes, &kgo.Record{Topic: tableTopic, Partition: partition, Key: fmt.Append(nil, "end of ", partition), Value: []byte("end")})
		}
		if err := client.ProduceSync(ctx, changes...).FirstErr(); err != nil {
			return err
		}
		for _, r := range changes {
			if r.Offset != int64(ends[r.Partition]) {
				return fmt.Errorf("%s: record %d of partition %d was acknowledged at offset %d", Moved, ends[r.Partition], r.Partition, r.Offset)
			}
			ends[r.Partition]++
			model.apply(r)
		}
		l.count(tableWrites)
		if time.Since(replayed) > replayInterval {
			if err := l.checkTable(ctx, model, ends); err != nil {
				return err
			}
			replayed = time.Now()
		}
	}
	return l.checkTable(ctx, model, ends)
}

func (l *soakLoad) checkTable(ctx context.Context, model table, ends positions) error {
	return within(ctx, "replaying", func(ctx context.Context) error {
		replayed, err := l.replay(ctx, ends)
		for errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			l.note("a replay starts afresh: %v", err)
			replayed, err = l.replay(ctx, ends)
		}
		if err == nil {
			err = model.compare(replayed)
		}
		if err == nil {
			l.count(replays)
		}
		return err
	})
}

// replay reads the table as a new consumer would, while nothing is written.
func (l *soakLoad) replay(ctx context.Context, ends positions) (table, error) {
	ctx, cancel := context.WithTimeout(ctx, tombstoneLife)
	defer cancel()
	client, err := l.client(kgo.ConsumeTopics(tableTopic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	replayed := table{}
	for next := (positions{}); next != ends; {
		records, err := l.poll(ctx, client)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("at %v of %v: %w", next, ends, err)
		}
		for _, r := range records {
			if age := time.Since(r.Timestamp); r.Value == nil && age > overdue {
				return nil, fmt.Errorf("the tombstone at offset %d of partition %d is still there after %v", r.Offset, r.Partition, age)
			}
			next[r.Partition] = int32(r.Offset) + 1
			replayed.apply(r)
		}
	}
	return replayed, nil
}
