package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/connect"
)

const (
	transactedPartitions = 4
	transactedBytes      = 100
)

// A transactionShape is so many producers, each of whose transactions has one record in so many partitions.
type transactionShape struct{ producers, partitions int }

func (s transactionShape) String() string { return fmt.Sprintf("%dp/%dc", s.partitions, s.producers) }

var transactionShapes = []transactionShape{{1, 1}, {1, transactedPartitions}, {32, 1}, {32, transactedPartitions}}

// transactionsRow compares how many small transactions are committed in a second, and how long each commit takes.
func transactionsRow() row {
	// The busiest cells give the JVMs the most to compile from.
	w := groupWork{partitions: 1, measure: (*brokers).transact, warmCells: []string{"1p/32c", "4p/32c"}}
	// A write that meets the last transaction's markers is otherwise put off for 20 ms at a time, and after 100 ms sent back to the client.
	tuned := w.system(kafka, "log.flush.interval.messages=1", "min.insync.replicas=2", "add.partitions.to.txn.retry.backoff.ms=5", "add.partitions.to.txn.retry.backoff.max.ms=5000")
	r := row{name: "transactions", systems: []system{w.system(ours), tuned}}
	for _, shape := range transactionShapes {
		r.cells = append(r.cells, cell{shape.String(), "transactions/s", target{{{against: kafka, times: 2}, {against: kafka, figure: "p50_ms", less: true, times: 2}}}})
	}
	return r
}

func (b *brokers) transact(ctx context.Context, cell string) (s sample, err error) {
	shape := transactionShapes[slices.IndexFunc(transactionShapes, func(s transactionShape) bool { return s.String() == cell })]
	err = b.withTopic(ctx, transactedPartitions, func(topic string) error {
		all, err := startTransactors(ctx, b.Brokers, topic, shape)
		defer all.close()
		if err != nil {
			return err
		}
		var runs []closedLoop
		for _, each := range all {
			runs = append(runs, each)
		}
		if s, err = b.runClosedLoops(ctx, cell, runs); err != nil {
			return err
		}
		var ends []time.Duration
		for _, each := range all {
			ends = append(ends, each.ends...)
		}
		slices.Sort(ends)
		s.figures = append(s.figures, figure{"end_txn_p50_ms", float64(ends[len(ends)/2]) / float64(time.Millisecond)})
		return all.verify(ctx, b.Brokers, topic)
	})
	return s, err
}

// A transactor commits one transaction after another. Its records hold its number and the transaction's.
type transactor struct {
	client *kgo.Client
	number int
	// partitions are those that it writes to.
	partitions []int32
	tally
	// ends are how long EndTxn took, of each latency.
	ends []time.Duration
}

type transactors []*transactor

// startTransactors commits one transaction of each, so that all have found their brokers.
func startTransactors(ctx context.Context, brokers []string, topic string, shape transactionShape) (all transactors, err error) {
	const pause = 5 * time.Millisecond
	var starting errgroup.Group
	for i := range shape.producers {
		t := &transactor{number: i}
		for j := range shape.partitions {
			t.partitions = append(t.partitions, int32((i+j)%transactedPartitions))
		}
		// Kafka answers CONCURRENT_TRANSACTIONS while it writes markers, and the client's own pauses are from 20 ms to 5 s.
		t.client, err = connect.Kafka(kgo.SeedBrokers(brokers...), kgo.TransactionalID(fmt.Sprint(topic, "-", i)), kgo.DefaultProduceTopic(topic),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ConcurrentTransactionsBackoff(pause), kgo.RetryBackoffFn(func(int) time.Duration { return pause }), kgo.MetadataMinAge(2*pause))
		if err != nil {
			break
		}
		all = append(all, t)
		starting.Go(func() error {
			_, err := t.commit(ctx)
			return err
		})
	}
	return all, errors.Join(err, starting.Wait())
}

func (all transactors) close() {
	for _, t := range all {
		t.client.Close()
	}
}

// commit returns when the records had been acknowledged.
func (t *transactor) commit(ctx context.Context) (flushed time.Time, err error) {
	if err := t.client.BeginTransaction(); err != nil {
		return flushed, err
	}
	value := make([]byte, transactedBytes)
	binary.BigEndian.PutUint64(value, uint64(t.number))
	binary.BigEndian.PutUint64(value[8:], uint64(t.acknowledged))
	outcome := kgo.AbortingFirstErrPromise(t.client)
	for _, partition := range t.partitions {
		t.client.Produce(ctx, &kgo.Record{Partition: partition, Value: value}, outcome.Promise())
	}
	if err := errors.Join(t.client.Flush(ctx), outcome.Err()); err != nil {
		return flushed, err
	}
	flushed = time.Now()
	t.acknowledged++
	return flushed, t.client.EndTransaction(ctx, kgo.TryCommit)
}

func (t *transactor) run(ctx context.Context, from, until time.Time) error {
	for began := time.Now(); began.Before(until); {
		flushed, err := t.commit(ctx)
		if err != nil {
			return fmt.Errorf("producer %d: %w", t.number, err)
		}
		now := time.Now()
		if now.After(from) && now.Before(until) {
			t.latencies, t.ends = append(t.latencies, now.Sub(began)), append(t.ends, now.Sub(flushed))
		}
		began = now
	}
	return nil
}

// verify fails unless a read_committed consumer gets every transaction whole, once and in order.
func (all transactors) verify(ctx context.Context, brokers []string, topic string) error {
	read := make([][transactedPartitions]int64, len(all))
	err := cluster.ReadCommitted(ctx, brokers, topic, func(r *kgo.Record) error {
		next := &read[binary.BigEndian.Uint64(r.Value)][r.Partition]
		if got := int64(binary.BigEndian.Uint64(r.Value[8:])); got != *next {
			return fmt.Errorf("transaction %d where %d is due", got, *next)
		}
		*next++
		return nil
	})
	for i, t := range all {
		for _, partition := range t.partitions {
			if got := read[i][partition]; err == nil && got != t.acknowledged {
				err = fmt.Errorf("producer %d committed %d transactions, and partition %d has %d", i, t.acknowledged, partition, got)
			}
		}
	}
	return err
}
