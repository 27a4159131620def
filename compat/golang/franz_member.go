package golang

import (
	"context"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (m member) franz(ctx context.Context) error {
	report := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			m.sayPartitions(event, partitions)
		}
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(m.brokers...), kgo.ClientID(m.name),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
		kgo.ConsumerGroup(m.group), kgo.ConsumeTopics(m.topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(m.session), kgo.HeartbeatInterval(m.heartbeat),
		kgo.OnPartitionsAssigned(report("assigned")), kgo.OnPartitionsRevoked(report("revoked")), kgo.OnPartitionsLost(report("revoked")))
	if err != nil {
		return err
	}
	defer consumer.CloseAllowingRebalance()
	for {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			m.say("record", record.Partition, record.Offset, string(record.Value))
		}
		consumer.CommitOffsetsSync(context.WithoutCancel(ctx), consumer.UncommittedOffsets(), m.franzCommitted)
		consumer.AllowRebalance()
	}
}

func (m member) franzCommitted(_ *kgo.Client, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
	if err != nil {
		log.Println("commit:", err)
		return
	}
	offsets := map[int32]int64{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			offsets[partition.Partition] = partition.Offset
		}
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				log.Println("commit:", err)
				continue
			}
			m.say("committed", partition.Partition, offsets[partition.Partition])
		}
	}
}
