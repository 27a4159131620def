//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

// A stage is a cluster and its workload, and the steps that runs, scenarios and soaks share.
type stage struct {
	Config
	nemesis
	topic    Topic
	workload *Workload
	// login is what a client needs if the cluster is secured.
	login []kgo.Opt
}

// onStage gives play a cluster whose nodes have yet to start. It fails too if a node has, and leaves no process behind.
func onStage(cfg Config, nodes int, layout localcluster.Config, play func(*stage) error) (err error) {
	layout.Program, layout.Dir, layout.Hosts = cfg.Program, cfg.Dir, slices.Repeat([]string{"127.0.0.1"}, nodes)
	cluster, err := localcluster.New(layout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Err(), cluster.Close()) }()
	s := &stage{Config: cfg, nemesis: nemesis{cluster: cluster, random: rand.New(rand.NewPCG(cfg.Seed, 0)), note: cfg.log, down: cluster.IDs()}}
	defer s.close()
	return play(s)
}

// A step is part of a scenario.
type step func(context.Context) error

// steps stops at the first that fails.
func steps(ctx context.Context, all ...step) error {
	for _, step := range all {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func waiting(d time.Duration) step {
	return func(ctx context.Context) error { return pause.For(ctx, d) }
}

func (s *stage) close() {
	if s.workload != nil {
		s.workload.Close()
	}
}

func (s *stage) starting(ids ...int) step {
	return func(ctx context.Context) error { return s.start(ctx, ids) }
}

func (s *stage) stopping(ids ...int) step {
	return func(ctx context.Context) error { return s.stop(ctx, ids) }
}

func (s *stage) killing(ids ...int) step { return func(context.Context) error { return s.kill(ids) } }

func (s *stage) emptying(id int) step {
	return func(ctx context.Context) error { return wipe.apply(&s.nemesis, ctx, []int{id}) }
}

// running returns the Kafka addresses of the nodes that are up.
func (s *stage) running() (addrs []string) {
	for _, id := range without(s.cluster.IDs(), s.down) {
		addrs = append(addrs, s.cluster.Addrs()[id-1])
	}
	return addrs
}

// awaiting repeats attempt, with a client of the nodes that are up, and notes how long it took to succeed.
func (s *stage) awaiting(what string, attempt func(context.Context, *kgo.Client) error) step {
	return func(ctx context.Context) error {
		client, err := NewClient(s.running(), append(slices.Clip(s.login), operator.Versions())...)
		if err != nil {
			return err
		}
		defer client.Close()
		began := time.Now()
		if err := persist(ctx, what, func(ctx context.Context) error { return attempt(ctx, client) }); err != nil {
			return err
		}
		s.note("%s took %v", what, time.Since(began).Round(time.Millisecond))
		return nil
	}
}

// creating creates a topic with the default replication, or on the nodes that are given for each partition.
func (s *stage) creating(topic *Topic, name string, partitions int32, assignment ...[]int32) step {
	return s.awaiting("creating topic "+name, func(ctx context.Context, client *kgo.Client) error {
		if err := createTopic(ctx, client, 10*time.Second, name, partitions, assignment); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		topics, err := kadm.NewClient(client).ListTopics(ctx, name)
		*topic = Topic{Addrs: s.cluster.Addrs(), Name: name, ID: topics[name].ID, Partitions: partitions}
		return errors.Join(err, topics.Error())
	})
}

func createTopic(ctx context.Context, node kmsg.Requestor, timeout time.Duration, name string, partitions int32, assignment [][]int32) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for i, replicas := range assignment {
		topic.NumPartitions = -1
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	request := kmsg.CreateTopicsRequest{TimeoutMillis: int32(timeout.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	response, err := request.RequestWith(ctx, node)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// writing starts the workload on a new topic.
func (s *stage) writing(name string, partitions int32, assignment ...[]int32) step {
	return func(ctx context.Context) error {
		return steps(ctx, s.creating(&s.topic, name, partitions, assignment...), func(context.Context) (err error) {
			s.close()
			s.workload, err = StartWorkload(s.topic, Load{Producers: 2, Interval: 20 * time.Millisecond, Consumers: 1})
			return err
		}, s.progress)
	}
}

func (s *stage) progress(ctx context.Context) error {
	return within(ctx, "making progress", func(ctx context.Context) error { return s.workload.AwaitProgress(ctx, 5) })
}

// replicating waits until nothing moves, and every partition has so many replicas, all in sync.
func (s *stage) replicating(replicas int) step {
	return s.awaiting(fmt.Sprintf("having %d replicas in sync", replicas), func(ctx context.Context, client *kgo.Client) error {
		return s.checkWhole(ctx, client, replicas)
	})
}

// whole waits for that, and then for progress.
func (s *stage) whole(replicas int) step {
	return func(ctx context.Context) error { return steps(ctx, s.replicating(replicas), s.progress) }
}

func (s *stage) checkWhole(ctx context.Context, client *kgo.Client, replicas int) error {
	nodes, err := operator.DescribeNodes.Ask(ctx, client, operator.None{})
	if err != nil || len(nodes.Moves) > 0 {
		return errors.Join(err, fmt.Errorf("these are moving: %+v", nodes.Moves))
	}
	for _, n := range nodes.Nodes {
		down := len(without([]int{int(n.ID)}, s.down)) == 0
		if down && (n.Replicas > 0 || (n.Voter && len(nodes.Nodes) > 3)) || !down && (n.State != operator.Up || (!n.Voter && len(nodes.Nodes) <= 5)) {
			return fmt.Errorf("node %d is %+v", n.ID, n)
		}
	}
	for _, node := range client.SeedBrokers() {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, node)
		if err != nil {
			return err
		}
		for _, topic := range metadata.Topics {
			for _, p := range topic.Partitions {
				if p.Leader < 0 || len(p.Replicas) != replicas || len(p.ISR) != replicas {
					return fmt.Errorf("%s/%d has leader %d and replicas %v, of which %v are in sync", *topic.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
				}
			}
		}
	}
	return nil
}

// The consumer group whose offset the scenarios follow, and that offset.
const (
	witness       = "witness"
	witnessOffset = 3
)

func (s *stage) commit(ctx context.Context) error {
	return s.awaiting("committing an offset", func(ctx context.Context, client *kgo.Client) error {
		var offsets kadm.Offsets
		offsets.AddOffset(s.topic.Name, 0, witnessOffset, -1)
		return kadm.NewClient(client).CommitAllOffsets(ctx, witness, offsets)
	})(ctx)
}

func (s *stage) stillCommitted(ctx context.Context) error {
	return s.awaiting("finding the committed offset", func(ctx context.Context, client *kgo.Client) error {
		offsets, err := kadm.NewClient(client).FetchOffsets(ctx, witness)
		if found, _ := offsets.Lookup(s.topic.Name, 0); err != nil || found.At != witnessOffset {
			return errors.Join(err, fmt.Errorf("the offsets are %+v", offsets))
		}
		return nil
	})(ctx)
}

func (s *stage) finish(ctx context.Context) (history History, err error) {
	err = within(ctx, "finishing the load", func(ctx context.Context) error {
		history, err = s.workload.Finish(ctx)
		return err
	})
	return history, err
}

// check ends the workload, and holds its history against the topic.
func (s *stage) check(ctx context.Context) error {
	history, err := s.finish(ctx)
	return errors.Join(err, s.checkHistory(ctx, history))
}

func (s *stage) checkHistory(ctx context.Context, history History) error {
	s.topic.Addrs = s.running()
	return within(ctx, "checking the final log", func(ctx context.Context) error {
		final, err := s.topic.ReadAll(ctx)
		if err == nil {
			err = Check(history, final)
		}
		if err == nil {
			s.note("none lost: %v", history)
		}
		return err
	})
}
