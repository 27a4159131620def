package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	distinctWords = 50
	// wordsPerRun is how many the application counts before it is killed, and again afterwards.
	wordsPerRun  = 3000
	longestStall = 45 * time.Second
)

// checkCounts feeds Counts.java while nodes are killed, and kills it too. Each word's counts must be 1, 2, 3 and so on, to exactly as many as were written.
func checkCounts(ctx context.Context, brokers *cluster.Cluster, command []string) (string, error) {
	if err := errors.Join(brokers.CreateTopic(ctx, "words", 3, nil), brokers.CreateTopic(ctx, "counts", 3, nil)); err != nil {
		return "", err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers.Brokers...), kgo.DefaultProduceTopic("words"), kgo.ConsumeTopics("counts"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return "", err
	}
	defer client.Close()
	var written, counted, restarted atomic.Int64
	// runUntil kills the application, in the midst of its work, once enough has been counted.
	runUntil := func(ctx context.Context, enough func() bool) error {
		running, kill := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() {
			ended <- pipe(running, nil, nil, command...)
			kill()
		}()
		for running.Err() == nil && !enough() {
			patient, cancel := context.WithTimeout(running, longestStall)
			fetches := client.PollFetches(patient)
			if counted.Add(int64(fetches.NumRecords())); patient.Err() != nil {
				kill()
			}
			cancel()
		}
		kill()
		if err := <-ended; !enough() {
			return errors.Join(fmt.Errorf("%d of %d words were counted", counted.Load(), written.Load()), err)
		}
		return nil
	}
	kills, err := whileKilling(ctx, brokers, uptime, func(ctx context.Context) error {
		work, ctx := errgroup.WithContext(ctx)
		var total atomic.Int64
		work.Go(func() error {
			for words := make([]*kgo.Record, distinctWords); total.Load() == 0; {
				for i := range words {
					words[i] = kgo.StringRecord(fmt.Sprint("word-", i))
				}
				if written.Add(distinctWords); restarted.Load() > 0 && counted.Load() >= restarted.Load()+wordsPerRun {
					total.Store(written.Load())
				}
				if err := errors.Join(client.ProduceSync(ctx, words...).FirstErr(), cluster.Sleep(ctx, 100*time.Millisecond)); err != nil {
					return err
				}
			}
			return nil
		})
		work.Go(func() error {
			if err := runUntil(ctx, func() bool { return counted.Load() >= wordsPerRun }); err != nil {
				return err
			}
			restarted.Store(counted.Load())
			return runUntil(ctx, func() bool { return total.Load() > 0 && counted.Load() >= total.Load() })
		})
		return work.Wait()
	})
	if err != nil {
		return "", err
	}
	counts, sum := map[string]int64{}, int64(0)
	err = cluster.ReadCommitted(ctx, brokers.Brokers, "counts", func(r *kgo.Record) error {
		word := string(r.Key)
		if counts[word], sum = counts[word]+1, sum+1; string(r.Value) != strconv.FormatInt(counts[word], 10) || counts[word] > written.Load()/distinctWords {
			return fmt.Errorf("%s has the count %s after %d, and was written %d times", word, r.Value, counts[word]-1, written.Load()/distinctWords)
		}
		return nil
	})
	if err == nil && sum != written.Load() {
		err = fmt.Errorf("%d of %d words were counted", sum, written.Load())
	}
	return fmt.Sprintf("%d words counted exactly, through %d kills of nodes and one of the application", sum, kills), err
}
