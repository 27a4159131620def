package golang

import (
	"context"
	"log"
	"sync"

	"github.com/segmentio/kafka-go"
)

// kafkaGo uses a ConsumerGroup and a Reader for each partition, as a Reader with a group does, since that one keeps its partitions to itself.
func (m member) kafkaGo(ctx context.Context) error {
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: m.group, Brokers: m.brokers, Topics: []string{m.topic}, Dialer: &kafka.Dialer{ClientID: m.name},
		SessionTimeout: m.session, HeartbeatInterval: m.heartbeat, ErrorLogger: log.Default(),
	})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		generation, err := group.Next(ctx)
		if err != nil {
			log.Println("join:", err)
			continue
		}
		generation.Start(func(ctx context.Context) {
			owned := map[string][]int32{}
			for _, assigned := range generation.Assignments[m.topic] {
				owned[m.topic] = append(owned[m.topic], int32(assigned.ID))
			}
			m.sayPartitions("assigned", owned)
			var readers sync.WaitGroup
			for _, assigned := range generation.Assignments[m.topic] {
				readers.Go(func() { m.kafkaGoRead(ctx, generation, assigned) })
			}
			<-ctx.Done()
			readers.Wait()
			m.sayPartitions("revoked", owned)
		})
	}
	return group.Close()
}

func (m member) kafkaGoRead(ctx context.Context, generation *kafka.Generation, assigned kafka.PartitionAssignment) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: m.brokers, Topic: m.topic, Partition: assigned.ID, ErrorLogger: log.Default()})
	// Close waits for the last fetch, which takes longer than a session.
	defer func() { go reader.Close() }()
	if err := reader.SetOffset(assigned.Offset); err != nil {
		log.Fatal(err)
	}
	for ctx.Err() == nil {
		message, err := reader.FetchMessage(ctx)
		if err != nil {
			log.Println("fetch:", err)
			continue
		}
		m.say("record", message.Partition, message.Offset, string(message.Value))
		if err := generation.CommitOffsets(map[string]map[int]int64{m.topic: {assigned.ID: message.Offset + 1}}); err != nil {
			log.Println("commit:", err)
			continue
		}
		m.say("committed", message.Partition, message.Offset+1)
	}
}
