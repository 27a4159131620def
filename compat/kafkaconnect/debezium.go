package kafkaconnect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	snapshotRows = 5000
	changesTopic = "shop.public.items"

	// With the full identity, an event has the row as it was before.
	createTable = `CREATE TABLE items (id serial PRIMARY KEY, version int NOT NULL DEFAULT 1, note text NOT NULL DEFAULT 'naïve ☕ ' || md5(random()::text));
		ALTER TABLE items REPLICA IDENTITY FULL;
		INSERT INTO items (version) SELECT 1 FROM generate_series(1, %d);`
	changeRows = `INSERT INTO items (version) SELECT 1 FROM generate_series(1, 10);
		UPDATE items SET version = version + 1, note = md5(note) WHERE id IN (SELECT id FROM items ORDER BY random() LIMIT 20);
		DELETE FROM items WHERE id IN (SELECT id FROM items ORDER BY random() LIMIT 5);`
)

// Debezium streams a table's changes into a topic, and from there into a file, while each node and then the worker
// with the task is killed. The topic must have each change once, and the file each at least once.
func (c *Checks) Debezium(ctx context.Context, brokers *cluster.Cluster) (seen string, err error) {
	s, err := c.newStage()
	if err != nil {
		return "", err
	}
	defer s.close(&err)
	d := &capture{brokers: brokers, sinkPath: filepath.Join(s.dir, "sink.txt")}
	if d.workers, err = startWorkers(s, brokers.Brokers); err != nil {
		return "", err
	}
	if d.db, err = startPostgres(ctx, s); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, d.db.close()) }()
	if err := d.begin(ctx); err != nil {
		return "", err
	}
	if err := whileRepeating(ctx, d.change, d.suffer); err != nil {
		return "", err
	}
	replayed, err := d.awaitTable(ctx)
	if err != nil {
		return "", err
	}
	repeated, err := d.awaitSink(ctx)
	return fmt.Sprintf("%d rows, %d inserts, %d updates and %d deletes, each once, through kills of every node and a worker; the sink repeated %d",
		replayed.counts["r"], replayed.counts["c"], replayed.counts["u"], replayed.counts["d"], repeated), err
}

// capture is a table whose changes are being captured.
type capture struct {
	*workers
	brokers  *cluster.Cluster
	db       *postgres
	sinkPath string
}

// begin starts both connectors, and waits for the snapshot.
func (d *capture) begin(ctx context.Context) error {
	if _, err := d.db.run(ctx, fmt.Sprintf(createTable, snapshotRows)); err != nil {
		return err
	}
	err := d.add(ctx, "source", map[string]string{
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": d.db.host, "database.port": d.db.port, "database.user": "postgres", "database.dbname": "postgres",
		"plugin.name": "pgoutput", "topic.prefix": "shop",
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "-1",
		"exactly.once.support": "required",
		// A transaction is then open nearly always, for a kill to interrupt.
		"transaction.boundary": "interval", "transaction.boundary.interval.ms": "1000",
	})
	if err != nil {
		return err
	}
	if _, err := d.awaitTable(ctx); err != nil {
		return err
	}
	return d.add(ctx, "sink", map[string]string{
		"connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector", "topics": changesTopic, "file": d.sinkPath,
		"value.converter": "org.apache.kafka.connect.storage.StringConverter", "consumer.override.isolation.level": "read_committed",
	})
}

func (d *capture) change(ctx context.Context) error {
	_, err := d.db.run(ctx, changeRows)
	return err
}

// suffer does the kills, and after each waits until more changes have been committed.
func (d *capture) suffer(ctx context.Context) error {
	progress := func() error {
		newest, err := d.db.run(ctx, "SELECT max(id) FROM items")
		if err != nil {
			return err
		}
		var id int
		if _, err := fmt.Sscan(newest, &id); err != nil {
			return err
		}
		return d.await(ctx, "more changes", func(ctx context.Context) error {
			replayed, err := d.replay(ctx)
			if err == nil && replayed.counts["r"]+replayed.counts["c"] <= id {
				err = fmt.Errorf("no row after %d has come", id)
			}
			return err
		})
	}
	if err := progress(); err != nil {
		return err
	}
	if err := killEachNode(ctx, d.brokers, progress); err != nil {
		return err
	}
	if err := d.killOwner(ctx, "source"); err != nil {
		return err
	}
	return progress()
}

func (d *capture) replay(ctx context.Context) (*replay, error) {
	replayed := newReplay()
	return replayed, cluster.ReadCommitted(ctx, d.brokers.Brokers, changesTopic, func(r *kgo.Record) error { return replayed.apply(r.Value) })
}

// awaitTable waits until the topic replays to exactly the table.
func (d *capture) awaitTable(ctx context.Context) (replayed *replay, _ error) {
	encoded, err := d.db.run(ctx, "SELECT json_agg(items ORDER BY id) FROM items")
	if err != nil {
		return nil, err
	}
	var table []row
	if err := json.Unmarshal([]byte(encoded), &table); err != nil {
		return nil, err
	}
	err = d.await(ctx, "the topic to match the table", func(ctx context.Context) (err error) {
		if replayed, err = d.replay(ctx); err != nil {
			return err
		}
		return replayed.matches(table)
	})
	return replayed, err
}

// awaitSink waits until the file has every committed event and no other, and counts those that it has again.
func (d *capture) awaitSink(ctx context.Context) (repeated int, _ error) {
	committed := map[string]bool{}
	err := cluster.ReadCommitted(ctx, d.brokers.Brokers, changesTopic, func(r *kgo.Record) error {
		if r.Value != nil {
			committed[string(r.Value)] = true
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	err = d.await(ctx, "the sink", func(context.Context) error {
		text, err := os.ReadFile(d.sinkPath)
		if err != nil {
			return err
		}
		events, distinct := 0, map[string]bool{}
		for line := range strings.Lines(string(text)) {
			switch line = strings.TrimSuffix(line, "\n"); {
			case committed[line]:
				events, distinct[line] = events+1, true
			case line != "null": // A tombstone.
				return fmt.Errorf("the file has an event that was not committed: %s", line)
			}
		}
		if repeated = events - len(distinct); len(distinct) < len(committed) {
			return fmt.Errorf("the file has %d of %d events", len(distinct), len(committed))
		}
		return nil
	})
	return repeated, err
}
