//go:build unix

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

const (
	longestProduce = 250 * time.Millisecond
	rollingRounds  = 2
	// betweenRestarts is short enough that leaders return to one node while the next restarts.
	betweenRestarts = 2 * time.Second

	leastShare = 0.7
	// Throughput is measured for healthyWindow, and then for the repair or longestWindow, which bounds the disk that it takes.
	healthyWindow = 6 * time.Second
	longestWindow = 12 * time.Second
)

// restartInTurn times the workload's producers, which are quick to retry, and one with the client's default settings.
func (s *stage) restartInTurn(ctx context.Context) error {
	var plain Topic
	if err := steps(ctx, s.starting(1, 2, 3), s.writing("t", 12), s.creating(&plain, "plain", 12), s.whole(3)); err != nil {
		return err
	}
	var all []step
	for range rollingRounds {
		for _, id := range s.cluster.IDs() {
			all = append(all, s.stopping(id), s.progress, s.starting(id), s.whole(3), waiting(betweenRestarts))
		}
	}
	s.workload.SlowestWrite()
	byDefault, err := timeDefaultProducer(ctx, plain, func() error { return steps(ctx, all...) })
	if err != nil {
		return err
	}
	slowest := s.workload.SlowestWrite()
	s.note("%d restarts failed no produce; the slowest took %v, and %v with franz-go's default settings",
		3*rollingRounds, slowest.Round(time.Millisecond), byDefault.Round(time.Millisecond))
	if max(slowest, byDefault) > longestProduce {
		return fmt.Errorf("a produce took more than %v", longestProduce)
	}
	return nil
}

// timeDefaultProducer writes to each partition in turn while during runs, and returns the longest wait.
func timeDefaultProducer(ctx context.Context, topic Topic, during func() error) (slowest time.Duration, failure error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(topic.Addrs...), kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{}).FirstErr(); err != nil {
		return 0, err
	}
	writing, stop := context.WithCancel(ctx)
	var writer sync.WaitGroup
	var mu sync.Mutex
	writer.Go(func() {
		for pause.For(writing, 2*time.Millisecond) == nil {
			sent := time.Now()
			client.Produce(ctx, &kgo.Record{}, func(_ *kgo.Record, err error) {
				mu.Lock()
				defer mu.Unlock()
				slowest, failure = max(slowest, time.Since(sent)), cmp.Or(failure, err)
			})
		}
	})
	err = during()
	stop()
	writer.Wait()
	err = errors.Join(err, within(ctx, "flushing", client.Flush))
	mu.Lock()
	defer mu.Unlock()
	return slowest, errors.Join(err, failure)
}

// repairUnderLoad compares a producer that writes as fast as it can to four healthy nodes with the same during a repair.
func (s *stage) repairUnderLoad(ctx context.Context) error {
	var bulk Topic
	if err := steps(ctx, s.starting(1, 2, 3, 4), s.writing("t", 4), s.creating(&bulk, "bulk", 16), s.whole(3)); err != nil {
		return err
	}
	f, err := startFlood(bulk)
	if err != nil {
		return err
	}
	stopFlood := sync.OnceFunc(f.close)
	defer stopFlood()
	rating := func(rate *float64, window step) step {
		return func(ctx context.Context) error {
			began, before := time.Now(), f.bytes.Load()
			err := window(ctx)
			*rate = float64(f.bytes.Load()-before) / time.Since(began).Seconds() / (1 << 20)
			return err
		}
	}
	var healthy, repairing float64
	var began time.Time
	lostNode := func(ctx context.Context, client *kgo.Client) (operator.Node, error) {
		nodes, err := operator.DescribeNodes.Ask(ctx, client, operator.None{})
		if err != nil {
			return operator.Node{}, err
		}
		return nodes.Nodes[3], nil
	}
	if err := steps(ctx,
		waiting(time.Second),
		rating(&healthy, waiting(healthyWindow)),
		s.killing(4),
		s.awaiting("beginning the repair", func(ctx context.Context, client *kgo.Client) error {
			n, err := lostNode(ctx, client)
			if began = time.Now(); err == nil && n.Leaving == 0 {
				err = errors.New("no replica is leaving the dead node")
			}
			return err
		}),
		rating(&repairing, s.awaiting("measuring the repair", func(ctx context.Context, client *kgo.Client) error {
			n, err := lostNode(ctx, client)
			if err == nil && n.Replicas > 0 && time.Since(began) < longestWindow {
				err = errors.Join(errors.New("the repair goes on"), pause.For(ctx, 200*time.Millisecond))
			}
			return err
		})),
		s.command("node", "list"), func(context.Context) error { stopFlood(); return nil }, s.whole(3),
	); err != nil {
		return err
	}
	s.note("the producer wrote %.0f MiB/s to four healthy nodes, and %.0f MiB/s during the repair: %.0f%%; the topic has %d MiB",
		healthy, repairing, 100*repairing/healthy, f.bytes.Load()>>20)
	if repairing < leastShare*healthy {
		return fmt.Errorf("the producer kept less than %.0f%% of its throughput", 100*leastShare)
	}
	return nil
}
