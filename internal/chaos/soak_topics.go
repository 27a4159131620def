package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/pause"
)

const (
	topicInterval = 2 * time.Second
	// scratchRecords includes a large one, so each partition gets a file.
	scratchRecords = 201
)

// churnTopics uses each name once, so that whatever a node keeps of a deleted topic or group adds up.
func (l *soakLoad) churnTopics(ctx, stopping context.Context, _ *rand.Rand) error {
	for n := 0; pause.For(stopping, topicInterval) == nil; n++ {
		name := fmt.Sprint("scratch-", n)
		if err := within(ctx, name, func(ctx context.Context) error { return l.useOnce(ctx, name) }); err != nil {
			return err
		}
		l.count(topicsDeleted)
	}
	return nil
}

// useOnce takes a topic, and a group of the same name, through their whole lives.
func (l *soakLoad) useOnce(ctx context.Context, name string) error {
	client, err := l.client()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := errors.Join(ensureTopic(ctx, client, name, nil), l.writeAndReadBack(ctx, client, name)); err != nil {
		return err
	}
	client.PurgeTopicsFromClient(name)
	admin := kadm.NewClient(client)
	var offsets kadm.Offsets
	offsets.AddOffset(name, 0, scratchRecords, -1)
	return errors.Join(
		persist(ctx, "committing", func(ctx context.Context) error { return admin.CommitAllOffsets(ctx, name, offsets) }),
		persist(ctx, "deleting the group", func(ctx context.Context) error {
			_, err := admin.DeleteGroup(ctx, name)
			return unless(err, kerr.GroupIDNotFound)
		}),
		persist(ctx, "deleting the topic", func(ctx context.Context) error {
			_, err := admin.DeleteTopic(ctx, name)
			return unless(err, kerr.UnknownTopicOrPartition)
		}),
	)
}

func (l *soakLoad) writeAndReadBack(ctx context.Context, client *kgo.Client, topic string) error {
	var written []*kgo.Record
	var ends positions
	for partition := range int32(partitions) {
		for ; ends[partition] < scratchRecords; ends[partition]++ {
			written = append(written, &kgo.Record{Topic: topic, Partition: partition, Value: ID{Stream{Partition: partition}, ends[partition]}.Value()})
		}
	}
	if err := client.ProduceSync(ctx, written...).FirstErr(); err != nil {
		return fmt.Errorf("writing: %w", err)
	}
	client.AddConsumeTopics(topic)
	for own := newLedger(topic); own.reached(ends) != nil; {
		records, err := l.poll(ctx, client)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("read to %v: %w", own.committed(topic), err)
		}
		for _, r := range records {
			if err := own.readOnce(topic, r.Partition, identify(r.Value)); err != nil {
				return err
			}
		}
	}
	return nil
}

func ensureTopic(ctx context.Context, client *kgo.Client, name string, configs map[string]any) error {
	values := map[string]*string{}
	for config, value := range configs {
		values[config] = new(fmt.Sprint(value))
	}
	return persist(ctx, "creating topic "+name, func(ctx context.Context) error {
		_, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 3, values, name)
		return unless(err, kerr.TopicAlreadyExists)
	})
}

// unless drops the error that shows an earlier attempt to have succeeded.
func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
