package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/bench/connect"
)

// A team is one group's members, each a client of its own, and what they have been assigned.
type team struct {
	name       string
	partitions int
	members    []*kgo.Client

	mutex                 sync.Mutex
	owners                map[int32]*kgo.Client
	firstJoin, lastChange time.Time
	// revoked counts the partitions that a member was given, and then had to give up.
	revoked int
	clash   error
}

// startTeam starts all the members at once. They fetch nothing, and commit nothing of themselves.
func startTeam(brokers []string, name string, members, partitions int, protocol []kgo.Opt) (*team, error) {
	t := &team{name: name, partitions: partitions, owners: map[int32]*kgo.Client{}}
	for range members {
		client, err := connect.Kafka(slices.Concat(protocol, []kgo.Opt{
			kgo.SeedBrokers(brokers...), kgo.ConsumerGroup(name), kgo.ConsumeTopics(groupTopic), kgo.DisableAutoCommit(),
			kgo.DisableClientMetrics(), kgo.WithHooks(t),
			kgo.OnPartitionsAssigned(t.assign), kgo.OnPartitionsRevoked(t.revoke), kgo.OnPartitionsLost(t.revoke),
		})...)
		if err != nil {
			t.close()
			return nil, err
		}
		client.PauseFetchTopics(groupTopic)
		t.members = append(t.members, client)
	}
	return t, nil
}

// OnBrokerWrite implements kgo.HookBrokerWrite.
func (t *team) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key != kmsg.JoinGroup.Int16() && key != kmsg.ConsumerGroupHeartbeat.Int16() {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.firstJoin.IsZero() {
		t.firstJoin = time.Now()
	}
}

func (t *team) assign(_ context.Context, member *kgo.Client, partitions map[string][]int32) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, p := range partitions[groupTopic] {
		if owner := t.owners[p]; owner != nil && owner != member {
			t.clash = fmt.Errorf("two members of %s owned partition %d at once", t.name, p)
		}
		t.owners[p], t.lastChange = member, time.Now()
	}
}

func (t *team) revoke(_ context.Context, member *kgo.Client, partitions map[string][]int32) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, p := range partitions[groupTopic] {
		if t.owners[p] == member {
			delete(t.owners, p)
			t.revoked++
		}
	}
}

// A settling is how a team came to even shares.
type settling struct {
	took    time.Duration
	revoked int
}

// even fails unless each member owns an equal share of the partitions.
func (t *team) even() (settling, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	shares := map[*kgo.Client]int{}
	for _, owner := range t.owners {
		shares[owner]++
	}
	for _, member := range t.members {
		if want := t.partitions / len(t.members); shares[member] != want {
			return settling{}, fmt.Errorf("a member of %s owns %d partitions, not %d", t.name, shares[member], want)
		}
	}
	return settling{t.lastChange.Sub(t.firstJoin), t.revoked}, nil
}

// settle waits until the shares are even, and the coordinator agrees that the group is stable.
func (t *team) settle(ctx context.Context) (s settling, err error) {
	err = eventually(ctx, func(ctx context.Context) error {
		if _, err := t.even(); err != nil {
			return err
		}
		listed, err := kadm.NewClient(t.members[0]).ListGroups(ctx, "Stable")
		if _, stable := listed[t.name]; !stable {
			return errors.Join(err, fmt.Errorf("%s is not stable", t.name))
		}
		s, err = t.even()
		return err
	})
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return s, errors.Join(err, t.clash)
}

// share returns a member's partitions, in order.
func (t *team) share(member *kgo.Client) (partitions []int32) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for p := range int32(t.partitions) {
		if t.owners[p] == member {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

func (t *team) close() {
	var closing sync.WaitGroup
	for _, member := range t.members {
		closing.Go(member.Close)
	}
	closing.Wait()
}
