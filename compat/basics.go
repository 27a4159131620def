package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/bench/cluster"
)

const basicsTimeout = 3 * time.Minute

// basicsClients are the clients that have a driver.
var basicsClients = []string{"java", "librdkafka", "sarama", "kafka-go", "kafkajs", "kafka-python", "aiokafka"}

// uncheckable holds the commands that are left out for a client, or their beginnings.
var uncheckable = map[string][]string{
	// It has no call to delete a group, and describing a topic creates it.
	"aiokafka": {"delete-group", "describe missing"},
	// It drops the errors of DescribeConfigs, which it also calls before it alters.
	"kafka-python": {"config missing", "alter missing"},
	// It spends ten seconds on retries.
	"kafkajs": {"describe missing"},
	// It has no idempotent producer.
	"kafka-go": {"send"},
}

// basics has one client produce, consume and administer.
type basics struct {
	client  string
	brokers *cluster.Cluster
	driver  *driver
	// member is the command that runs the client's member.
	member []string
}

func basicsChecks(ctx context.Context, p *programs, client string) ([]check, error) {
	command, err := p.clientProgram(ctx, client, "driver")
	if err != nil {
		return nil, err
	}
	member, err := p.memberCommand(ctx, client)
	return []check{{name: client, run: func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, basicsTimeout)
		defer cancel()
		d, err := startDriver(ctx, command, brokers, p.workspace.Dir)
		if err != nil {
			return "", err
		}
		seen, err := basics{client: client, brokers: brokers, driver: d, member: member}.run(ctx)
		return seen, d.stop(errors.Join(err, ctx.Err()))
	}}}, err
}

func (b basics) run(ctx context.Context) (string, error) {
	var times []string
	var faults []error
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{{"topics", b.topics}, {"produce", b.produce}, {"outlive", b.outlive}, {"consume", b.consume}, {"group", b.share}} {
		began := time.Now()
		if err := part.run(ctx); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", part.name, err))
		}
		times = append(times, fmt.Sprintf("%s %.1f", part.name, time.Since(began).Seconds()))
	}
	return fmt.Sprintf("wrote %s; seconds: %s", strings.Join(b.codecs(), ", "), strings.Join(times, ", ")), errors.Join(faults...)
}

func (b basics) can(command string) bool {
	return !slices.ContainsFunc(uncheckable[b.client], func(start string) bool { return strings.HasPrefix(command, start) })
}

func (b basics) expect(command string, want ...string) error {
	if !b.can(command) {
		return nil
	}
	return b.driver.expect(command, want...)
}

func (b basics) expectError(command string, want *kerr.Error) error {
	if !b.can(command) {
		return nil
	}
	return b.driver.expectError(command, want)
}

// topics runs on an empty cluster.
func (b basics) topics(context.Context) error {
	return errors.Join(
		b.expect("create orders 2 retention.ms 3600000"),
		b.expect("create spare 1 cleanup.policy compact"),
		b.expect("topics", "orders", "spare"),
		b.expect("describe orders", "0:3:3", "1:3:3"),
		b.expect("config orders retention.ms", "3600000"),
		b.expect("config orders cleanup.policy", "delete"),
		b.expectError("create orders 2 retention.ms 1", kerr.TopicAlreadyExists),
		b.expectError("create odd 1 retention.ms soon", kerr.InvalidConfig),

		b.expect("alter orders retention.ms 7200000"),
		b.expect("config orders retention.ms", "7200000"),
		b.expectError("alter orders retention.ms soon", kerr.InvalidConfig),

		b.expect("grow orders 3"),
		b.expect("describe orders", "0:3:3", "1:3:3", "2:3:3"),
		b.expectError("grow orders 2", kerr.InvalidPartitions),

		b.expect("delete orders"),
		b.expect("topics", "spare"),

		b.expectError("config missing retention.ms", kerr.UnknownTopicOrPartition),
		b.expectError("alter missing retention.ms 1", kerr.UnknownTopicOrPartition),
		b.expectError("grow missing 2", kerr.UnknownTopicOrPartition),
		b.expectError("delete missing", kerr.UnknownTopicOrPartition),
		b.expectError("describe missing", kerr.UnknownTopicOrPartition),
	)
}

// share has two members share a topic and leave, and a third go on from their commits. Meanwhile the driver looks at their group.
func (b basics) share(ctx context.Context) error {
	const name = "shared"
	c := &churn{brokers: b.brokers, command: b.member}
	inspect := func() error {
		want := []string{"stable"}
		for i, p := range c.group.state().partitions {
			want = append(want, fmt.Sprintf("%s:%d", p.owner, i))
		}
		return errors.Join(b.expect("group "+name, want...), b.expectError("delete-group "+name, kerr.NonEmptyGroup))
	}
	_, err := c.run(ctx, name, []step{
		{name: "start", do: func(context.Context) error { return c.join("a", "b") }},
		{name: "inspect", do: func(context.Context) error { return inspect() }},
		{name: "restart", do: func(ctx context.Context) error {
			return errors.Join(c.group.leave(ctx, "a"), c.group.leave(ctx, "b"), c.join("c"))
		}},
	})
	return err
}
