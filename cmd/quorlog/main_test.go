//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
)

// childVariable makes the test binary act as the command, so nothing is rebuilt.
const childVariable = "RUN_AS_QUORLOG"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		m.Run()
		return
	}
	if os.Args[1] == "serve" || os.Args[1] == "dev" {
		go func() { // standard input closes when the test ends, however it does
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(3)
		}()
	}
	main()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program returns the command, in a working directory of its own.
func program(t *testing.T) localcluster.Program {
	t.Helper()
	path, err := os.Executable()
	must(t, err)
	return localcluster.Program{Path: path, Env: []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0"}, Dir: t.TempDir()}
}

// bounded returns a context that ends long after the test should have.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// eventually repeats attempt until it succeeds.
func eventually(ctx context.Context, t *testing.T, what string, attempt func() error) {
	t.Helper()
	for err := attempt(); err != nil; err = attempt() {
		select {
		case <-ctx.Done():
			t.Fatalf("%s: %v", what, err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

const topic = "t"

// A cluster is three processes, one of them known by name, and a topic.
type cluster struct {
	*localcluster.Cluster
	t       *testing.T
	ctx     context.Context
	client  *kgo.Client
	topicID [16]byte
}

func startCluster(t *testing.T, partitions int32) *cluster {
	t.Helper()
	p := program(t)
	nodes, err := localcluster.New(localcluster.Config{Program: p, Dir: p.Dir, Hosts: []string{"127.0.0.1", "localhost", "127.0.0.1"}})
	must(t, err)
	t.Cleanup(func() {
		if err := nodes.Close(); err != nil {
			t.Error(err)
		}
		for _, id := range nodes.IDs() {
			if log := nodes.Log(id); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "level=ERROR") {
				t.Errorf("node %d printed:\n%s", id, log)
			}
		}
	})
	c := &cluster{Cluster: nodes, t: t, ctx: bounded(t)}
	must(t, c.Start(c.ctx, c.IDs()...))
	c.client = c.newClient()
	created, err := kadm.NewClient(c.client).CreateTopic(c.ctx, partitions, 3, nil, topic)
	must(t, err)
	c.topicID = created.ID
	return c
}

// newClient returns a client that is quick to give up on a node.
func (c *cluster) newClient(extra ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...),
		kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.ProduceRequestTimeout(time.Second),
		kgo.RequestTimeoutOverhead(time.Second),
	}, extra...)...)
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// awaitPartitions waits for metadata in which every partition has a leader and
// at least this many replicas in sync, and returns partition 0's leader.
func (c *cluster) awaitPartitions(inSync int) (leader int) {
	c.t.Helper()
	eventually(c.ctx, c.t, "waiting for leaders and their followers", func() error {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(topic)}}
		response, err := request.RequestWith(c.ctx, c.client)
		if err != nil {
			return err
		}
		if code := response.Topics[0].ErrorCode; code != 0 {
			return kerr.ErrorForCode(code)
		}
		for _, p := range response.Topics[0].Partitions {
			if p.Leader < 0 || len(p.ISR) < inSync {
				return fmt.Errorf("partition %d has leader %d, and %v in sync", p.Partition, p.Leader, p.ISR)
			}
			if p.Partition == 0 {
				leader = int(p.Leader)
			}
		}
		return nil
	})
	return leader
}

// readAll returns every record of each partition.
func (c *cluster) readAll() map[int32][]*kgo.Record {
	c.t.Helper()
	var ends kadm.ListedOffsets
	eventually(c.ctx, c.t, "listing the end offsets", func() (err error) {
		ends, err = kadm.NewClient(c.client).ListEndOffsets(c.ctx, topic)
		return errors.Join(err, ends.Error())
	})
	consumer := c.newClient(kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
	defer consumer.Close()
	records := map[int32][]*kgo.Record{}
	for partition, end := range ends[topic] {
		for int64(len(records[partition])) < end.Offset {
			fetches := consumer.PollFetches(c.ctx)
			must(c.t, fetches.Err())
			for r := range fetches.RecordsAll() {
				records[r.Partition] = append(records[r.Partition], r)
			}
		}
	}
	return records
}
