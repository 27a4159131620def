//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	overloadMemory      = "512MiB"
	overloadMemoryBytes = 512 << 20
	allAtOnceFor        = 12 * time.Second
	// longestService bounds a round of the well-behaved clients. One that needs memory may
	// have to wait until the node gives up on those that sit on it, which takes up to six seconds.
	longestService = 10 * time.Second
)

// overload aims every abuse at node 1, which leads all the partitions.
func (s *stage) overload(ctx context.Context) error {
	led := func(partitions int) [][]int32 { return slices.Repeat([][]int32{{1, 2, 3}}, partitions) }
	var full, dense, wide Topic
	excess := &glut{ends: map[int32]int64{}}
	err := steps(ctx, s.starting(1, 2, 3), s.writing("t", 4, led(4)...), s.creating(&wide, "wide", 1000),
		s.creating(&full, "full", 1, led(1)...), s.creating(&dense, "dense", 1, led(1)...), s.creating(&excess.topic, "glut", 4, led(4)...),
		s.command("topic", "alter", "glut", "--config", "retention.bytes=50000000"),
		s.awaiting("writing 32 MiB", func(ctx context.Context, client *kgo.Client) (err error) {
			for i := 0; i < 128 && err == nil; i++ {
				err = writeBallast(ctx, client.SeedBrokers()[0], full)
			}
			return err
		}))
	if err != nil {
		return err
	}
	bombs, err := inflation(dense)
	if err != nil {
		return err
	}
	all := []abuse{crowd(), deafness(full), boasting(), bombs, excess.abuse()}
	for _, a := range all {
		if err := s.endure(ctx, a.name, a.alone, a); err != nil {
			return err
		}
	}
	return steps(ctx, func(ctx context.Context) error { return s.endure(ctx, "all at once", allAtOnceFor, all...) }, s.whole(3),
		s.awaiting("finding the end of the glut", func(ctx context.Context, client *kgo.Client) error {
			ends, err := kadm.NewClient(client).ListEndOffsets(ctx, excess.topic.Name)
			for partition, acknowledged := range excess.ends {
				if end, _ := ends.Lookup(excess.topic.Name, partition); end.Offset < acknowledged {
					err = errors.Join(err, fmt.Errorf("partition %d ends at %d, though %d records were acknowledged", partition, end.Offset, acknowledged))
				}
			}
			return err
		}))
}

// endure demands that clients are served throughout some abuses, and that no node passes its budget.
func (s *stage) endure(ctx context.Context, name string, duration time.Duration, abuses ...abuse) error {
	abusing, stop := context.WithCancel(ctx)
	var abusers sync.WaitGroup
	taken := make([]atomic.Int64, len(abuses))
	for i, a := range abuses {
		abusers.Go(func() { a.run(abusing, s.cluster.Addrs()[0], &taken[i]) })
	}
	var slowest time.Duration
	var err error
	counts := make([]int64, len(abuses))
	// On a busy machine it may take longer for each abuse to bite.
	for began, unmet := time.Now(), ""; err == nil && (time.Since(began) < duration || unmet != ""); {
		roundBegan := time.Now()
		err, unmet = s.serveWell(ctx), ""
		slowest = max(slowest, time.Since(roundBegan))
		for i, a := range abuses {
			if counts[i] = taken[i].Load(); counts[i] < a.least {
				unmet = a.name
			}
		}
		if unmet != "" && time.Since(began) > duration+longestService {
			err = errors.Join(err, fmt.Errorf("the node has met too few %s", unmet))
		}
	}
	stop()
	abusers.Wait()
	var peaks []int64
	for _, id := range s.cluster.IDs() {
		peak, unknown := s.cluster.PeakResidentBytes(id)
		if peaks, err = append(peaks, peak>>20), errors.Join(err, unknown); peak > overloadMemoryBytes {
			err = errors.Join(err, fmt.Errorf("node %d has used %d MiB of its %s", id, peak>>20, overloadMemory))
		}
	}
	s.note("%s, met %v times: the slowest round of service took %v, and the nodes have peaked at %v MiB", name, counts, slowest.Round(time.Millisecond), peaks)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// serveWell waits for the workload to write and read in every partition, and for a new client to write.
func (s *stage) serveWell(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestService)
	defer cancel()
	newcomer, err := NewClient(s.cluster.Addrs()[:1])
	if err != nil {
		return err
	}
	defer newcomer.Close()
	if err := newcomer.ProduceSync(ctx, &kgo.Record{Topic: "full", Value: make([]byte, 1<<10)}).FirstErr(); err != nil {
		return fmt.Errorf("a new client: %w", err)
	}
	return s.workload.AwaitProgress(ctx, 1)
}
