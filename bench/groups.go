package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/connect"
)

// groupTopic is what the groups subscribe to. It stays empty.
const groupTopic = "grouped"

// groupWork is what a row of consumer groups does.
type groupWork struct {
	partitions int
	measure    measurement
	// warmCells, if set, are the cells to warm up with, in place of the chosen ones.
	warmCells []string
}

// system has a cluster to itself, since Kafka's coordinators are set up when it starts and stay for good.
func (w groupWork) system(name string, kafkaSettings ...string) system {
	return system{name: name, start: func(ctx context.Context, env *environment, cells []string) (_ contender, err error) {
		c, warmUp := &coordinators{brokers{env: env}, w}, env.warmUp
		if name == ours {
			warmUp = min(warmUp, env.turn)
			c.Cluster, err = env.startQuorlog(ctx)
		} else {
			c.Cluster, err = env.workspace.StartKafka(ctx, cluster.KafkaOptions{Settings: slices.Concat(kafkaSettings, env.kafkaSettings)})
		}
		if err != nil {
			return nil, err
		}
		log.Printf("%s is up, and warms up for %v", name, warmUp)
		if err := c.warm(ctx, cells, warmUp); err != nil {
			return nil, errors.Join(c.Explain(fmt.Errorf("warm up: %w", err)), c.Close())
		}
		return c, nil
	}}
}

// coordinators is a cluster as a contender in a row of consumer groups.
type coordinators struct {
	brokers
	groupWork
}

// warm runs the cells in rotation.
func (c *coordinators) warm(ctx context.Context, cells []string, total time.Duration) error {
	if err := c.CreateTopic(ctx, groupTopic, c.partitions, nil); err != nil {
		return err
	}
	if err := createCoordinators(ctx, c.Brokers); err != nil {
		return err
	}
	if c.warmCells != nil {
		cells = c.warmCells
	}
	for i, end := 0, time.Now().Add(total); time.Now().Before(end); i++ {
		if _, err := c.measure(&c.brokers, ctx, cells[i%len(cells)]); err != nil {
			return err
		}
	}
	return rest(ctx, c.Cluster, idleCoresWithTopic)
}

func (c *coordinators) turn(ctx context.Context, cell string) (sample, error) {
	s, err := c.measure(&c.brokers, ctx, cell)
	if err == nil {
		err = rest(ctx, c.Cluster, idleCoresWithTopic)
	}
	return s, c.Explain(err)
}

func (c *coordinators) cpu() (time.Duration, error) { return cpuOf(c.Cluster) }

func (c *coordinators) close() error { return c.Close() }

// classicProtocol assigns as the Java client does by default. Its heartbeats are
// thirty times as frequent, so that no rebalance waits long for one.
var classicProtocol = []kgo.Opt{kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(100 * time.Millisecond)}

var consumerProtocol = []kgo.Opt{kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer())}

const (
	groupTimeout = time.Minute
	groupPoll    = 20 * time.Millisecond
)

// eventually polls until check passes.
func eventually(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ended := cluster.Sleep(ctx, groupPoll); ended != nil {
			return fmt.Errorf("%w: %w", ended, err)
		}
	}
}

// createCoordinators reads the offsets of enough groups to have each system make and load all of its coordinators.
func createCoordinators(ctx context.Context, brokers []string) error {
	client, err := connect.Kafka(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	defer admin.Close()
	groups := make([]string, 500)
	for i := range groups {
		groups[i] = fmt.Sprint("unused-", i)
	}
	return eventually(ctx, func(ctx context.Context) error { return admin.FetchManyOffsets(ctx, groups...).Error() })
}
