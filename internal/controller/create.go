package controller

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	maxNameBytes = 249
	// MaxNewPartitions bounds one request.
	MaxNewPartitions = 20_000
	// MaxPartitions bounds the cluster.
	MaxPartitions = 200_000
)

// A NewTopic is a topic to create. Partitions and Replicas are -1 for the
// defaults, and must be if Assignment lists each partition's nodes.
type NewTopic struct {
	Name string `json:"name"`
	// ID is drawn by the asker, so that its own repeat is not taken for a clash.
	ID         uuid.UUID         `json:"id"`
	Partitions int32             `json:"partitions"`
	Replicas   int16             `json:"replicas"`
	Assignment [][]int32         `json:"assignment,omitempty"`
	Configs    map[string]string `json:"configs,omitempty"`
	// Auto is set if a client only asked about the topic.
	Auto bool `json:"auto,omitempty"`
}

// Created is the outcome of a NewTopic.
type Created struct {
	Err        *kerr.Error `json:"err,omitempty"`
	Partitions int32       `json:"partitions"`
	Replicas   int16       `json:"replicas"`
	// Configs are the topic's own, as they are stored.
	Configs map[string]string `json:"configs,omitempty"`
}

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName applies Kafka's rules for a topic's name.
func CheckName(name string) *kerr.Error {
	switch {
	case len(name) > maxNameBytes:
		return kafkaerr.New(kerr.InvalidTopicException, "a topic's name has at most %d characters, not %d", maxNameBytes, len(name))
	case !legalName.MatchString(name) || name == "." || name == "..":
		return kafkaerr.New(kerr.InvalidTopicException,
			"%q is not a topic name: use ASCII letters, digits, '.', '_' and '-', and not only one or two dots", name)
	default:
		return nil
	}
}

// MetadataTopic is Kafka's name for the controller's log, which no topic may have.
const MetadataTopic = "__cluster_metadata"

// CheckNotInternal refuses the names of the topics in which Kafka's coordinators keep their state.
// A tool that found one of them empty would take it that there are no offsets or transactions.
func CheckNotInternal(name string) *kerr.Error {
	if name != "__consumer_offsets" && name != "__transaction_state" {
		return nil
	}
	return kafkaerr.New(kerr.InvalidTopicException, "%s is an internal topic of Kafka's that Quorlog does not have: use the APIs for groups and transactions", name)
}

// A creation gathers the topics of one request into one change.
type creation struct {
	*Controller
	directory *engine.Directory
	// placer is nil until a partition is placed, since making it looks at every group.
	placer *placer
	// taken maps the metric name of each topic that has been gathered to its name.
	taken  map[string]string
	topics []*Topic
	change engine.Change
	// replicas counts those in the directory and in the change, once there is a placer.
	replicas int
}

// metricName is what Kafka's metrics would call a topic. Two topics may not share one.
func metricName(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

func (c *Controller) newCreation(d *engine.Directory) *creation {
	return &creation{Controller: c, directory: d, taken: map[string]string{}}
}

func (c *creation) add(request NewTopic) Created {
	if topic := c.byID[request.ID]; topic != nil {
		replicas := len(c.directory.Groups[topic.Groups[0]].Voters)
		return Created{Partitions: int32(len(topic.Groups)), Replicas: int16(replicas), Configs: topic.Configs}
	}
	topic := &Topic{Name: request.Name, ID: request.ID, DefaultReplicas: request.Replicas == -1 && len(request.Assignment) == 0 && c.defaults.replicas == 0}
	var plans [][]raft.NodeID
	err := c.admit(request)
	if err == nil {
		topic.Configs, err = c.alter(topicScope, nil, setAll(request.Configs))
	}
	if err == nil {
		plans, err = c.plan(request)
	}
	if err != nil {
		return Created{Err: err, Partitions: -1, Replicas: -1}
	}
	c.addPartitions(topic, plans, len(request.Assignment) > 0)
	c.topics, c.taken[metricName(topic.Name)] = append(c.topics, topic), topic.Name
	return Created{Partitions: int32(len(plans)), Replicas: int16(len(plans[0])), Configs: topic.Configs}
}

func (c *creation) addPartitions(topic *Topic, plans [][]raft.NodeID, pinned bool) {
	for _, voters := range plans {
		group := c.directory.NewGroup(c.change, fmt.Sprintf("%s/%d", topic.Name, len(topic.Groups)), engine.Plan{Voters: voters})
		group.Pinned, c.replicas = pinned, c.replicas+len(voters)
		c.change.PutGroups, topic.Groups = append(c.change.PutGroups, group), append(topic.Groups, group.ID)
	}
}

// admit checks that a topic of this name may be created.
func (c *creation) admit(request NewTopic) *kerr.Error {
	if err := cmp.Or(CheckName(request.Name), CheckNotInternal(request.Name)); err != nil {
		return err
	}
	switch other := cmp.Or(c.byMetricName[metricName(request.Name)], c.taken[metricName(request.Name)]); {
	case request.Auto && !c.defaults.autoCreate:
		return kerr.UnknownTopicOrPartition
	case request.Name == MetadataTopic:
		return kafkaerr.New(kerr.InvalidRequest, "the name %s stands for the controller's own log", MetadataTopic)
	case other == request.Name:
		return kafkaerr.New(kerr.TopicAlreadyExists, "topic %q already exists", other)
	case other != "":
		return kafkaerr.New(kerr.InvalidTopicException, "%q collides with topic %q: '.' and '_' count as one character", request.Name, other)
	default:
		return nil
	}
}

// plan fills in a request's defaults, and returns each partition's voters.
func (c *creation) plan(request NewTopic) ([][]raft.NodeID, *kerr.Error) {
	partitions, replicas := int(request.Partitions), int(request.Replicas)
	if len(request.Assignment) > 0 {
		if partitions != -1 || replicas != -1 {
			return nil, kafkaerr.New(kerr.InvalidRequest, "give either an assignment or counts of partitions and replicas, not both")
		}
		return c.place(len(request.Assignment), 1, request.Assignment)
	}
	if partitions == -1 {
		partitions = c.defaults.partitions
	}
	if replicas == -1 {
		replicas = cmp.Or(c.defaults.replicas, min(defaultReplicas, len(c.directory.Nodes)))
	}
	return c.place(partitions, replicas, nil)
}

// place returns the voters of new partitions, which are those of assignment if it is set.
func (c *creation) place(partitions, replicas int, assignment [][]int32) ([][]raft.NodeID, *kerr.Error) {
	if c.placer == nil {
		c.placer = newPlacer(c.directory, c.up)
		c.replicas = c.placer.noted
	}
	if len(assignment) > 0 {
		replicas = min(max(len(assignment[0]), 1), len(c.directory.Nodes)) // checkAssignment explains any other number
	}
	switch total, nodes := len(c.change.PutGroups)+partitions, len(c.directory.Nodes); {
	case partitions < 1:
		return nil, kafkaerr.New(kerr.InvalidPartitions, "a topic needs at least one partition, not %d", partitions)
	case replicas < 1 || replicas > nodes:
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor, "the cluster has %d nodes, so a topic has from 1 to %d replicas, not %d", nodes, nodes, replicas)
	case total > MaxNewPartitions || total+len(c.directory.Groups) > MaxPartitions:
		return nil, kafkaerr.New(kerr.PolicyViolation, "one request makes at most %d partitions, and a cluster holds at most %d", MaxNewPartitions, MaxPartitions)
	case c.ReplicasPerNode > 0 && c.replicas+partitions*replicas > nodes*c.ReplicasPerNode:
		return nil, kafkaerr.New(kerr.PolicyViolation, "the cluster has %d replicas, and memory for %d on each of its %d nodes: raise --memory, add nodes or delete topics",
			c.replicas, c.ReplicasPerNode, nodes)
	case len(assignment) > 0:
		return c.checkAssignment(assignment)
	default:
		return c.placer.place(partitions, replicas), nil
	}
}

func (c *creation) checkAssignment(assignment [][]int32) ([][]raft.NodeID, *kerr.Error) {
	plans := make([][]raft.NodeID, len(assignment))
	for i, brokers := range assignment {
		if len(brokers) == 0 || len(brokers) != len(assignment[0]) {
			return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "every partition needs the same number of replicas, at least one")
		}
		for _, broker := range brokers {
			node := raft.NodeID(broker)
			if _, known := c.directory.Node(node); !known || slices.Contains(plans[i], node) {
				return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "partition %d lists broker %d, which is unknown or listed twice", i, broker)
			}
			plans[i] = append(plans[i], node)
		}
	}
	return plans, nil
}
