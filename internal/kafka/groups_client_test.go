package kafka_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const groupPartitions = 6

// A team is a group of real clients, and what they have done.
type team struct {
	cluster
	options []kgo.Opt

	mutex sync.Mutex
	// next is the offset after those that have been read with no gap, in each partition.
	next    [groupPartitions]int64
	owned   map[*kgo.Client]int
	revoked int
}

func (g *team) locked(f func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	f()
}

func (g *team) count(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
		g.locked(func() {
			if g.owned[client] += sign * len(partitions["events"]); sign < 0 {
				g.revoked += len(partitions["events"])
			}
		})
	}
}

func (g *team) join(options ...kgo.Opt) *kgo.Client {
	client := g.client(append([]kgo.Opt{
		kgo.ConsumerGroup("team"), kgo.ConsumeTopics("events"), kgo.HeartbeatInterval(100 * time.Millisecond),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(100 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.OnPartitionsAssigned(g.count(1)), kgo.OnPartitionsRevoked(g.count(-1)), kgo.OnPartitionsLost(g.count(-1)),
	}, slices.Concat(g.options, options)...)...)
	go func() {
		for fetches := client.PollFetches(g.t.Context()); !fetches.IsClientClosed() && g.t.Context().Err() == nil; fetches = client.PollFetches(g.t.Context()) {
			for r := range fetches.RecordsAll() {
				g.locked(func() {
					if r.Offset == g.next[r.Partition] {
						g.next[r.Partition]++
					}
				})
				client.MarkCommitRecords(r)
			}
		}
	}()
	return client
}

func (g *team) awaitShares(members ...*kgo.Client) (revoked int) {
	g.t.Helper()
	eventually(g.t, "even shares", func() (even bool) {
		g.locked(func() {
			even, revoked = true, g.revoked
			for _, m := range members {
				even = even && g.owned[m] == groupPartitions/len(members)
			}
		})
		return even
	})
	return revoked
}

// relay writes to each partition, and waits until the group has read and committed all that there is.
func (g *team) relay(producer *kgo.Client) {
	g.t.Helper()
	var records []*kgo.Record
	for partition := range int32(groupPartitions) {
		records = append(records, &kgo.Record{Topic: "events", Partition: partition})
	}
	wantEqual(g.t, "produce", producer.ProduceSync(bounded(g.t), records...).FirstErr(), nil)
	eventually(g.t, "every record to be read and committed", func() (done bool) {
		committed, _ := kadm.NewClient(producer).FetchOffsets(bounded(g.t), "team")
		g.locked(func() {
			done = true
			for _, r := range records {
				at, _ := committed.Lookup("events", r.Partition)
				done = done && at.At == r.Offset+1 && g.next[r.Partition] == at.At
			}
		})
		return done
	})
}

func TestGroupOfClientsOutlivesItsCoordinator(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{
		"eager":       {kgo.Balancers(kgo.RangeBalancer())},
		"cooperative": {kgo.Balancers(kgo.CooperativeStickyBalancer())},
		"uniform":     {kgo.ServerSideBalancer(), kgo.Balancers(kgo.CooperativeStickyBalancer())},
	} {
		t.Run(name, func(t *testing.T) {
			g := &team{cluster: startCluster(t, 3), options: options, owned: map[*kgo.Client]int{}}
			g.dial(1).createTopic(groupPartitions)
			producer := g.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
			a, b := g.join(), g.join()
			g.awaitShares(a, b)
			g.relay(producer)
			c := g.join()
			g.awaitShares(a, b, c)
			b.Close()
			before := g.awaitShares(a, c)
			g.relay(producer)

			listed, err := kadm.NewClient(producer).ListGroups(bounded(t))
			wantEqual(t, "ListGroups", err, nil)
			wantEqual(t, "whether the protocol is the new one", listed["team"].GroupType == "consumer", name == "uniform")
			g.stop(listed["team"].Coordinator)
			g.relay(producer)
			wantEqual(t, "the partitions revoked", g.awaitShares(a, c), before)
		})
	}
}

func TestGroupOfClientsRollsToTheOtherProtocolAndBack(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		t.Run(name, func(t *testing.T) {
			g := &team{cluster: startCluster(t, 1), options: []kgo.Opt{kgo.Balancers(balancer)}, owned: map[*kgo.Client]int{}}
			g.dial(1).createTopic(groupPartitions)
			producer := g.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
			check := func(groupType string, members ...*kgo.Client) {
				g.awaitShares(members...)
				g.relay(producer)
				eventually(t, "a group of the type "+groupType, func() bool {
					listed, _ := kadm.NewClient(producer).ListGroups(bounded(t))
					return listed["team"].GroupType == groupType && listed["team"].State == "Stable"
				})
			}
			a, b := g.join(), g.join()
			check("classic", a, b)
			c := g.join(kgo.ServerSideBalancer())
			check("consumer", a, b, c)
			a.Close()
			check("consumer", b, c)
			c.Close()
			check("classic", b)
		})
	}
}
