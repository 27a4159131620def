package main

import (
	"context"
	"errors"
	"log"

	"github.com/IBM/sarama"
)

func (m goMember) sarama(ctx context.Context) error {
	sarama.Logger = log.New(log.Writer(), "", log.Lmicroseconds)
	config := sarama.NewConfig()
	config.ClientID = m.name
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Group.Session.Timeout = memberSession
	config.Consumer.Group.Heartbeat.Interval = memberHeartbeat
	admin, err := sarama.NewClusterAdmin(m.brokers, config)
	if err != nil {
		return err
	}
	defer admin.Close()
	group, err := sarama.NewConsumerGroup(m.brokers, m.group, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = group.Consume(ctx, []string{m.topic}, saramaHandler{m, admin})
	}
	return errors.Join(err, group.Close())
}

type saramaHandler struct {
	goMember
	admin sarama.ClusterAdmin
}

func (h saramaHandler) Setup(session sarama.ConsumerGroupSession) error {
	h.sayPartitions("assigned", session.Claims())
	return nil
}

func (h saramaHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	h.sayPartitions("revoked", session.Claims())
	return nil
}

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		h.say("record", message.Partition, message.Offset, string(message.Value))
		session.MarkMessage(message, "")
		if len(claim.Messages()) == 0 {
			session.Commit()
			h.readBack(message.Partition)
		}
	}
	return nil
}

// readBack stands in for a commit's answer, which sarama does not pass on.
func (h saramaHandler) readBack(partition int32) {
	offsets, err := h.admin.ListConsumerGroupOffsets(h.group, map[string][]int32{h.topic: {partition}})
	if err != nil {
		log.Println("read the commit back:", err)
		return
	}
	if block := offsets.GetBlock(h.topic, partition); block != nil && block.Offset >= 0 {
		h.say("committed", partition, block.Offset)
	}
}
