package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	// churnPartitions divides evenly among two members or three.
	churnPartitions = 6
	// writeInterval is the pause after each round of writes, which has a record for each partition.
	writeInterval = 100 * time.Millisecond
	// watchedRounds outlast a classic session, so that one which a failover had broken would end in them.
	watchedRounds = int64((memberSession + 2*memberHeartbeat) / writeInterval)
)

// reaction is the most that a client may do by itself when its coordinator dies.
type reaction int

const (
	carriesOn reaction = iota
	rejoins
	rejoinsAsAnother
)

var reactions = map[string]reaction{
	// It gives up when a heartbeat meets the dead node before a commit has found the new one.
	"sarama": rejoins,
	// It rejoins whenever its connection breaks, and drops its id if that attempt fails.
	"kafka-go": rejoinsAsAnother,
	// It tries the dead node until its retries are spent, and then restarts.
	"kafkajs": rejoinsAsAnother,
}

func groupChecks(ctx context.Context, p *programs, client string) ([]check, error) {
	command, err := p.memberCommand(ctx, client)
	run := func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
		c := &churn{brokers: brokers, command: command, reaction: reactions[client]}
		return c.run(ctx, "group-"+client, []step{
			{name: "start", do: func(context.Context) error { return c.join("a", "b", "c") }},
			{name: "leave", do: func(ctx context.Context) error { return c.group.leave(ctx, "a") }},
			{name: "join", do: func(context.Context) error { return c.join("d") }},
			{name: "failover", calm: true, do: c.killCoordinator},
			{name: "restart", calm: true, do: brokers.Revive},
			// After the failover, since the new coordinator must end a session that the old one began.
			{name: "death", do: func(context.Context) error { return c.group.kill("b") }},
		})
	}
	return []check{{name: client, run: run}}, err
}

// churn takes a group through changes of its members and of its coordinator, while records are written.
type churn struct {
	brokers  *cluster.Cluster
	command  []string
	reaction reaction
	// failover says how the members took it, if they rebalanced.
	failover string

	group  *group
	client *kgo.Client
	// round is held while a round is written. While resting, rounds leave out partition 0.
	round   sync.Mutex
	resting atomic.Bool
}

// step is a change, after which the group must settle.
type step struct {
	name string
	do   func(context.Context) error
	// calm steps must cause no rebalance.
	calm bool
}

func (c *churn) run(ctx context.Context, name string, steps []step) (seen string, err error) {
	if err := c.brokers.CreateTopic(ctx, name, churnPartitions, nil); err != nil {
		return "", err
	}
	c.client, err = kgo.NewClient(kgo.SeedBrokers(c.brokers.Brokers...), kgo.DefaultProduceTopic(name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(writeInterval))
	if err != nil {
		return "", err
	}
	if c.group, ctx, err = newGroup(ctx, c.brokers, name, name, churnPartitions); err != nil {
		c.client.Close()
		return "", err
	}
	var writer sync.WaitGroup
	writer.Go(func() { c.group.fail(c.write(ctx)) })

	times, err := c.take(ctx, steps)
	c.group.close()
	if fault := context.Cause(ctx); err == nil {
		err = fault
	}
	c.group.fail(nil)
	c.client.Close()
	writer.Wait()
	if err != nil {
		return "", c.group.explain(err)
	}
	l := c.group.state()
	var read int64
	for _, p := range l.partitions {
		read += p.read
	}
	return fmt.Sprintf("%d records, none skipped, %d read again; %d commits, none lost; %s; seconds: %s",
		read, l.duplicates, l.commits, cmp.Or(c.failover, "no rebalance at the failover"), strings.Join(times, ", ")), nil
}

func (c *churn) join(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, c.group.join(c.command, name))
	}
	return err
}

// take returns how long the group took to settle after each step.
func (c *churn) take(ctx context.Context, steps []step) (times []string, err error) {
	for _, step := range steps {
		take := func() error {
			began := time.Now()
			if err := step.do(ctx); err != nil {
				return err
			}
			err := c.settle(ctx)
			times = append(times, fmt.Sprintf("%s %.1f", step.name, time.Since(began).Seconds()))
			return err
		}
		if step.calm {
			err = c.calmly(ctx, take)
		} else {
			err = take()
		}
		if err != nil {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return nil, fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return times, nil
}

func (c *churn) write(ctx context.Context) error {
	for {
		if err := errors.Join(c.writeRound(ctx), cluster.Sleep(ctx, writeInterval)); err != nil {
			return fmt.Errorf("write: %w", err)
		}
	}
}

func (c *churn) writeRound(ctx context.Context) error {
	c.round.Lock()
	defer c.round.Unlock()
	var records []*kgo.Record
	for i, p := range c.group.state().partitions {
		if i > 0 || !c.resting.Load() {
			records = append(records, &kgo.Record{Partition: int32(i), Value: []byte(recordValue(i, p.written))})
		}
	}
	if err := c.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	c.group.update(func(l *ledger) {
		for _, record := range records {
			l.partitions[record.Partition].written++
		}
	})
	return nil
}

// settle waits until the members share the partitions and have committed new records in each. Then it checks the stored offsets.
func (c *churn) settle(ctx context.Context) error {
	members := c.group.names()
	if err := c.group.await(ctx, fmt.Sprint(members, " to share the partitions"), func(l *ledger) bool { return l.sharedBy(members) }); err != nil {
		return err
	}
	return c.advance(ctx, 2)
}

// advance waits until the group has committed some more rounds.
func (c *churn) advance(ctx context.Context, rounds int64) error {
	goal := c.group.state()
	for i := range goal.partitions {
		goal.partitions[i].written += rounds
	}
	if err := c.group.await(ctx, "new records to be committed", func(l *ledger) bool { return l.committedAllOf(goal) }); err != nil {
		return err
	}
	return c.checkOffsets(ctx)
}

// calmly takes a step, lets the group run on, and fails if the coordinator has made it rebalance.
func (c *churn) calmly(ctx context.Context, step func() error) error {
	rebalances := c.group.state().rebalances
	before, err := c.memberIDs(ctx)
	if err != nil {
		return err
	}
	if err := step(); err != nil {
		return err
	}
	if err := c.advance(ctx, watchedRounds); err != nil {
		return err
	}
	switch {
	case c.group.state().rebalances == rebalances:
		return nil
	case c.reaction == carriesOn:
		return errors.New("the group rebalanced")
	}
	after, err := c.memberIDs(ctx)
	switch {
	case err != nil:
		return err
	case slices.Equal(before, after):
		c.failover = "the client rejoined at the failover, and no member was put out"
	case c.reaction == rejoinsAsAnother:
		c.failover = "the client rejoined at the failover, with new ids"
	default:
		return fmt.Errorf("the members were %s and are now %s", before, after)
	}
	return nil
}

// memberIDs returns those of a group whose client rejoins, in order. A member that was put out comes back with another.
func (c *churn) memberIDs(ctx context.Context) (ids []string, err error) {
	if c.reaction == carriesOn {
		return nil, nil
	}
	groups, err := kadm.NewClient(c.client).DescribeGroups(ctx, c.group.id)
	for _, member := range groups[c.group.id].Members {
		ids = append(ids, member.MemberID)
	}
	slices.Sort(ids)
	return ids, errors.Join(err, groups.Error())
}

func (c *churn) checkOffsets(ctx context.Context) error {
	before := c.group.state()
	offsets, err := kadm.NewClient(c.client).FetchOffsets(ctx, c.group.id)
	if err == nil {
		err = offsets.Error()
	}
	if err != nil {
		return fmt.Errorf("fetch the offsets: %w", err)
	}
	stored := map[int]int64{}
	for partition, offset := range offsets[c.group.topic] {
		stored[int(partition)] = offset.At
	}
	return before.keptIn(stored)
}

// killCoordinator kills the coordinator's node just after a commit, and checks that its successor has that commit.
// Partition 0 rests meanwhile, since a later commit would hide the loss.
func (c *churn) killCoordinator(ctx context.Context) error {
	found := kadm.NewClient(c.client).FindGroupCoordinators(ctx, c.group.id)[c.group.id]
	if found.Err != nil {
		return found.Err
	}
	node := slices.Index(c.brokers.Brokers, fmt.Sprintf("%s:%d", found.Host, found.Port))
	if node < 0 {
		return fmt.Errorf("the coordinator, %s:%d, is not one of the nodes", found.Host, found.Port)
	}
	c.round.Lock()
	c.resting.Store(true)
	last := c.group.state().partitions[0].written
	c.round.Unlock()
	defer c.resting.Store(false)
	if err := c.group.await(ctx, "partition 0 to be committed", func(l *ledger) bool { return l.partitions[0].committed >= last }); err != nil {
		return err
	}
	c.brokers.Kill(node)
	return c.checkOffsets(ctx)
}
