package controller

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/wire"
)

// A change is the controller's part of a directory entry. A snapshot is the
// change that makes the present state from nothing.
type change struct {
	PutTopics      []*Topic       `json:"put_topics,omitempty"`
	DeleteTopics   []uuid.UUID    `json:"delete_topics,omitempty"`
	PutBrokers     []*Broker      `json:"put_brokers,omitempty"`
	NextProducerID int64          `json:"next_producer_id,omitempty"`
	Access         *access.Change `json:"access,omitempty"`
	Losses         []Loss         `json:"losses,omitempty"`
}

func (ch change) encode() json.RawMessage { return encode(ch) }

func encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Apply implements engine.Extension.
func (c *Controller) Apply(encoded json.RawMessage) error {
	var ch change
	if err := wire.DecodeJSON(encoded, &ch); err != nil {
		return err
	}
	if err := c.apply(ch); err != nil || ch.Access == nil {
		return err
	}
	c.policy.Apply(ch.Access)
	return nil
}

func (c *Controller) apply(ch change) error {
	if slices.Contains(ch.PutTopics, nil) || slices.Contains(ch.PutBrokers, nil) {
		return errors.New("a change puts a null topic or broker")
	}
	for _, id := range ch.DeleteTopics {
		topic := c.byID[id]
		if topic == nil {
			return fmt.Errorf("a change deletes topic %v, which does not exist", id)
		}
		c.forgetGroups(id)
		delete(c.byName, topic.Name)
		delete(c.byMetricName, metricName(topic.Name))
		delete(c.byID, id)
		c.withdraw(topic)
	}
	for _, topic := range ch.PutTopics {
		c.forgetGroups(topic.ID) // A recovery may have replaced some.
		c.byName[topic.Name], c.byMetricName[metricName(topic.Name)], c.byID[topic.ID] = topic, topic.Name, topic
	}
	changed := ch.PutTopics
	for _, broker := range ch.PutBrokers {
		if c.brokers[broker.ID] = broker; broker.ID == WholeCluster {
			c.defaults, changed = brokerSettings.over(builtInSettings(), broker.Configs), c.Topics()
		}
	}
	for _, topic := range changed {
		c.configure(topic)
	}
	c.nextProducerID = max(c.nextProducerID, ch.NextProducerID)
	c.applyLosses(ch.Losses)
	return nil
}

func (c *Controller) forgetGroups(id uuid.UUID) {
	if topic := c.byID[id]; topic != nil {
		for _, group := range topic.Groups {
			delete(c.byGroup, group)
		}
	}
}

func (c *Controller) configure(topic *Topic) {
	topic.Settings = topicSettings.over(c.defaults, topic.Configs)
	c.publish(topic)
	for _, group := range topic.Groups {
		if c.byGroup[group] = topic; c.Configured != nil {
			c.Configured(group, topic.Settings.Log)
		}
	}
}

// Snapshot implements engine.Extension.
func (c *Controller) Snapshot() func() json.RawMessage {
	topics := change{PutTopics: c.Topics(), PutBrokers: sortedBrokers(c.brokers), NextProducerID: c.nextProducerID, Losses: c.losses.Sorted()}.encode()
	policy := c.policy.Snapshot()
	return func() json.RawMessage { return engine.WithField(topics, "access", encode(policy())) }
}

// Restore implements engine.Extension.
func (c *Controller) Restore(snapshot json.RawMessage) (adopt func() error, _ error) {
	var ch change
	if err := wire.DecodeJSON(snapshot, &ch); err != nil {
		return nil, err
	}
	adoptPolicy := c.policy.Restore(ch.Access)
	return func() error {
		before := c.byID
		c.metadata = newMetadata()
		adoptPolicy()
		err := c.apply(ch)
		for id, topic := range before {
			if c.byID[id] == nil {
				c.withdraw(topic)
			}
		}
		return err
	}, nil
}
