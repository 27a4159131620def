package golang

import (
	"context"
	"errors"
	"log"

	"github.com/IBM/sarama"
)

func (m member) sarama(ctx context.Context) error {
	sarama.Logger = log.New(log.Writer(), "", 0)
	config := sarama.NewConfig()
	config.ClientID = m.name
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Group.Session.Timeout = m.session
	config.Consumer.Group.Heartbeat.Interval = m.heartbeat
	reader, err := sarama.NewClient(m.brokers, config)
	if err != nil {
		return err
	}
	defer reader.Close()
	group, err := sarama.NewConsumerGroup(m.brokers, m.group, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = group.Consume(ctx, []string{m.topic}, saramaHandler{m, reader})
	}
	return errors.Join(err, group.Close())
}

type saramaHandler struct {
	member
	// reader is apart from the member's own client, so as not to find the coordinator for it.
	reader sarama.Client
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
			if err := h.readBack(message.Partition); err != nil {
				log.Println("read the commit back:", err)
			}
		}
	}
	return nil
}

// readBack stands in for a commit's answer, which sarama does not pass on.
func (h saramaHandler) readBack(partition int32) error {
	coordinator, err := h.reader.Coordinator(h.group)
	if err != nil {
		return err
	}
	offsets, err := coordinator.FetchOffset(sarama.NewOffsetFetchRequest(h.reader.Config().Version, h.group, map[string][]int32{h.topic: {partition}}))
	if err == nil && !errors.Is(offsets.GroupError(), sarama.ErrNoError) {
		err = offsets.GroupError()
	}
	if err != nil {
		return errors.Join(err, coordinator.Close(), h.reader.RefreshCoordinator(h.group))
	}
	if block := offsets.GetBlock(h.topic, partition); block != nil && block.Offset >= 0 {
		h.say("committed", partition, block.Offset)
	}
	return nil
}
