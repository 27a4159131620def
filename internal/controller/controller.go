// Package controller is the broker's metadata: which topics there are, and
// which groups are their partitions.
//
// It extends the engine's directory, so a topic and its groups are created in
// one entry. It is on neither the data path nor the failover path. Everything
// here belongs to the engine's goroutine.
package controller

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Topic is for reading only.
type Topic struct {
	Name string    `json:"name"`
	ID   uuid.UUID `json:"id"`
	// Groups are the partitions, in order.
	Groups  []raft.GroupID    `json:"groups"`
	Configs map[string]string `json:"configs,omitempty"`
	// DefaultReplicas is set if the creator left replication to the cluster.
	DefaultReplicas bool `json:"default_replicas,omitempty"`

	Settings Settings `json:"-"`
}

// A Controller is one node's copy of the metadata. It is an engine.Extension.
type Controller struct {
	up             func(raft.NodeID) bool
	byName         map[string]*Topic
	byID           map[uuid.UUID]*Topic
	nextProducerID int64
}

// New returns empty metadata. Placement asks up which nodes it can count on.
func New(up func(raft.NodeID) bool) *Controller {
	return &Controller{up: up, byName: map[string]*Topic{}, byID: map[uuid.UUID]*Topic{}}
}

// Topic returns the topic with id if that is set, else the one with name, or nil.
func (c *Controller) Topic(name string, id uuid.UUID) *Topic {
	if id != uuid.Nil {
		return c.byID[id]
	}
	return c.byName[name]
}

// Topics returns every topic, by name.
func (c *Controller) Topics() []*Topic {
	topics := make([]*Topic, 0, len(c.byName))
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		topics = append(topics, c.byName[name])
	}
	return topics
}

// A change is the controller's part of a directory entry. A snapshot is the
// change that makes the present state from nothing.
type change struct {
	PutTopics      []*Topic    `json:"put_topics,omitempty"`
	DeleteTopics   []uuid.UUID `json:"delete_topics,omitempty"`
	NextProducerID int64       `json:"next_producer_id,omitempty"`
}

func (ch change) encode() json.RawMessage {
	encoded, err := json.Marshal(ch)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Apply implements engine.Extension.
func (c *Controller) Apply(encoded json.RawMessage) error {
	var ch change
	if err := json.Unmarshal(encoded, &ch); err != nil {
		return err
	}
	for _, id := range ch.DeleteTopics {
		delete(c.byName, c.byID[id].Name)
		delete(c.byID, id)
	}
	for _, topic := range ch.PutTopics {
		topic.Settings, _ = parseSettings(topic.Configs) // the leader has checked them
		c.byName[topic.Name], c.byID[topic.ID] = topic, topic
	}
	c.nextProducerID = max(c.nextProducerID, ch.NextProducerID)
	return nil
}

// Snapshot implements engine.Extension.
func (c *Controller) Snapshot() (json.RawMessage, error) {
	return change{PutTopics: c.Topics(), NextProducerID: c.nextProducerID}.encode(), nil
}

// Restore implements engine.Extension.
func (c *Controller) Restore(snapshot json.RawMessage) error {
	*c = *New(c.up)
	return c.Apply(snapshot)
}
