package features

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/connect"
)

// Story is some steps, to be taken at several sizes.
type Story struct {
	Name string
	// Sizes are for every system, and Larger for Quorlog alone: Kafka would take minutes to set them up.
	Sizes, Larger []int
	// Tell takes the steps. It removes what it has made.
	Tell func(s *Stage, size int)
}

// Venue is a running cluster, and what stories need beside it.
type Venue struct {
	*cluster.Cluster
	Workspace *cluster.Workspace
	// Binary is the path of the quorlog command.
	Binary string
	// told makes each telling's names new.
	told int
}

// Stage is where a story is told once.
type Stage struct {
	*Venue
	*Watch
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
	prefix string
	// commandsCPU is what the commands that have ended have used.
	commandsCPU time.Duration
}

// Tell tells a story once, and adds its steps to the watch's.
func (v *Venue) Tell(ctx context.Context, w *Watch, story Story, size int) error {
	v.told++
	s := &Stage{Venue: v, Watch: w, ctx: ctx, prefix: fmt.Sprintf("told%d-", v.told)}
	var err error
	if s.client, err = s.connect(); err != nil {
		return err
	}
	defer s.client.Close()
	s.admin = kadm.NewClient(s.client)
	s.admin.SetTimeoutMillis(int32(patience.Milliseconds()))
	w.CPU = func() (time.Duration, time.Duration, error) {
		nodes, nodesErr := v.Usage()
		own, err := cluster.OwnUsage()
		return nodes.CPU, own.CPU + s.commandsCPU, errors.Join(nodesErr, err)
	}
	story.Tell(s, size)
	return w.Err
}

// connect makes a client that retries promptly, and has the Java client's batches.
func (s *Stage) connect(options ...kgo.Opt) (*kgo.Client, error) {
	return connect.Kafka(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(s.Brokers...), kgo.MetadataMinAge(10 * time.Millisecond), kgo.RequestTimeoutOverhead(time.Minute),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(tries) * 5 * time.Millisecond }), kgo.RequestRetries(100),
		kgo.ProducerBatchMaxBytes(16 << 10), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}, options)...)
}

func (s *Stage) isKafka() bool { return s.Name == "kafka" }

// names returns n names that no other telling has.
func (s *Stage) names(kind string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(s.prefix, kind, "-", i)
	}
	return names
}

// own counts the names that are this telling's.
func (s *Stage) own(names []string) (count int) {
	for _, name := range names {
		if strings.HasPrefix(name, s.prefix) {
			count++
		}
	}
	return count
}

// onEveryNode waits until each node passes a check. Kafka's brokers learn of a change only after it is acknowledged.
func (s *Stage) onEveryNode(check func(*kgo.Broker) error) error {
	for _, node := range s.client.SeedBrokers() {
		if err := Until(s.ctx, func() error { return errors.Join(s.Alive(), check(node)) }); err != nil {
			return err
		}
	}
	return nil
}

// rest lets the work that the last step left behind end before the next is timed.
func (s *Stage) rest() {
	s.Do("rest", func() error { return s.Settle(s.ctx, 1) })
}
