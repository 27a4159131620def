package controller

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Topic is for reading only.
type Topic struct {
	Name string    `json:"name"`
	ID   uuid.UUID `json:"id"`
	// Groups are the partitions, in order.
	Groups []raft.GroupID `json:"groups"`
	Editable
	// DefaultReplicas is set if the creator left replication to the cluster, which then grows it to three.
	DefaultReplicas bool `json:"default_replicas,omitempty"`

	Settings Settings `json:"-"`
}

// WholeCluster is the Broker whose configs are every broker's, and every topic's defaults.
const WholeCluster raft.NodeID = 0

// A Broker is a node's configs. It is for reading only.
type Broker struct {
	ID raft.NodeID `json:"id"`
	Editable
}

// A Controller is one node's copy of the metadata. It is an engine.Extension.
type Controller struct {
	// Configured, if set, is told of each partition whose settings may have
	// changed, while the entry is applied. So a replica that has passed a barrier
	// on the directory has the settings that are in force.
	Configured func(raft.GroupID, partition.Settings)
	// ReplicasPerNode, if set, is how many a node has memory for. That of the controller's leader holds for all.
	ReplicasPerNode int

	up           func(raft.NodeID) bool
	engine       *engine.Engine
	replaceAfter time.Duration
	steward      steward
	policy       *access.Policy
	// These are for any goroutine: each topic's name by its id, and any Recompression that it has by both.
	names, recompressions sync.Map
	producerIDs           producerIDs
	metadata
}

// metadata is the part that is replicated.
type metadata struct {
	byName         map[string]*Topic
	byMetricName   map[string]string
	byID           map[uuid.UUID]*Topic
	byGroup        map[raft.GroupID]*Topic
	brokers        map[raft.NodeID]*Broker
	defaults       Settings
	nextProducerID int64
	losses         Losses
}

// New returns empty metadata. Placement asks up which nodes it can count on.
func New(up func(raft.NodeID) bool) *Controller {
	return &Controller{up: up, policy: access.NewPolicy(), metadata: newMetadata()}
}

func newMetadata() metadata {
	return metadata{
		byName: map[string]*Topic{}, byMetricName: map[string]string{}, byID: map[uuid.UUID]*Topic{}, byGroup: map[raft.GroupID]*Topic{},
		brokers: map[raft.NodeID]*Broker{}, defaults: builtInSettings(), losses: Losses{},
	}
}

// Policy returns the users, ACLs and quotas.
func (c *Controller) Policy() *access.Policy { return c.policy }

// NameOf returns the name of the topic with an id.
func (c *Controller) NameOf(id uuid.UUID) (name string, exists bool) {
	found, _ := c.names.Load(id)
	name, exists = found.(string)
	return name, exists
}

// AutoCreates reports whether asking about a missing topic may create it.
func (c *Controller) AutoCreates() bool { return c.defaults.autoCreate }

// SettingsOf returns a partition's settings. For any other group they keep everything.
func (c *Controller) SettingsOf(group raft.GroupID) partition.Settings {
	if topic := c.byGroup[group]; topic != nil {
		return topic.Settings.Log
	}
	return partition.Settings{}
}

// PartitionOf returns the topic and index of a group that is a partition, or else nil.
func (c *Controller) PartitionOf(group raft.GroupID) (*Topic, int32) {
	topic := c.byGroup[group]
	if topic == nil {
		return nil, -1
	}
	index, found := slices.BinarySearch(topic.Groups, group) // Ids rise as partitions are added,
	if !found {
		index = slices.Index(topic.Groups, group) // unless a recovery has replaced some.
	}
	return topic, int32(index)
}

// Broker returns the configs of a node, or of WholeCluster.
func (c *Controller) Broker(id raft.NodeID) Broker {
	if broker := c.brokers[id]; broker != nil {
		return *broker
	}
	return Broker{ID: id}
}

// DescribeTopic describes a topic that has these configs.
func (c *Controller) DescribeTopic(configs map[string]string) Description {
	return Description{scope: topicScope, own: configs, cluster: c.Broker(WholeCluster).Configs}
}

// DescribeBroker describes a node, or WholeCluster.
func (c *Controller) DescribeBroker(d *engine.Directory, id raft.NodeID) Description {
	described := Description{
		scope: brokerScope, own: c.Broker(id).Configs, cluster: c.Broker(WholeCluster).Configs,
		replicas: strconv.Itoa(min(defaultReplicas, len(d.Nodes))),
	}
	if id == WholeCluster {
		described.scope = clusterScope
	}
	return described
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
