package controller

import (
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
	defaultPartitions = 1
	defaultReplicas   = 3
	maxNameBytes      = 249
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
}

// Created is the outcome of a NewTopic.
type Created struct {
	Err        *kerr.Error `json:"err,omitempty"`
	Partitions int32       `json:"partitions"`
	Replicas   int16       `json:"replicas"`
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

// A creation gathers the topics of one request into one change.
type creation struct {
	*Controller
	directory *engine.Directory
	placer    *placer
	// taken maps the metric name of each topic, present or gathered, to its name.
	taken  map[string]string
	topics []*Topic
	change engine.Change
}

// metricName is what Kafka's metrics would call a topic. Two topics may not share one.
func metricName(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

func (c *Controller) newCreation(d *engine.Directory) *creation {
	taken := make(map[string]string, len(c.byName))
	for name := range c.byName {
		taken[metricName(name)] = name
	}
	return &creation{Controller: c, directory: d, placer: newPlacer(d, c.up), taken: taken}
}

func (c *creation) add(request NewTopic) Created {
	if topic := c.byID[request.ID]; topic != nil {
		return Created{Partitions: int32(len(topic.Groups)), Replicas: int16(len(c.directory.Groups[topic.Groups[0]].Voters))}
	}
	plans, err := c.plan(request)
	if err != nil {
		return Created{Err: err, Partitions: -1, Replicas: -1}
	}
	topic := &Topic{
		Name: request.Name, ID: request.ID, Configs: request.Configs,
		DefaultReplicas: request.Replicas == -1 && len(request.Assignment) == 0,
	}
	for i, voters := range plans {
		group := c.directory.NewGroup(c.change, fmt.Sprintf("%s/%d", topic.Name, i), engine.Plan{Voters: voters})
		c.change.PutGroups, topic.Groups = append(c.change.PutGroups, group), append(topic.Groups, group.ID)
	}
	c.topics, c.taken[metricName(topic.Name)] = append(c.topics, topic), topic.Name
	return Created{Partitions: int32(len(plans)), Replicas: int16(len(plans[0]))}
}

// plan checks a request, and returns each partition's voters.
func (c *creation) plan(request NewTopic) ([][]raft.NodeID, *kerr.Error) {
	if err := CheckName(request.Name); err != nil {
		return nil, err
	}
	if other, taken := c.taken[metricName(request.Name)]; other == request.Name {
		return nil, kafkaerr.New(kerr.TopicAlreadyExists, "topic %q already exists", other)
	} else if taken {
		return nil, kafkaerr.New(kerr.InvalidTopicException, "%q collides with topic %q: '.' and '_' count as one character", request.Name, other)
	}
	if _, err := parseSettings(request.Configs); err != nil {
		return nil, err
	}
	partitions, replicas, nodes := int(request.Partitions), int(request.Replicas), len(c.directory.Nodes)
	if len(request.Assignment) > 0 {
		if partitions != -1 || replicas != -1 {
			return nil, kafkaerr.New(kerr.InvalidRequest, "give either an assignment or counts of partitions and replicas, not both")
		}
		partitions = len(request.Assignment)
	} else if partitions == -1 {
		partitions = defaultPartitions
	}
	if replicas == -1 {
		replicas = min(defaultReplicas, nodes)
	}
	switch total := len(c.change.PutGroups) + partitions; {
	case partitions < 1:
		return nil, kafkaerr.New(kerr.InvalidPartitions, "a topic needs at least one partition, not %d", partitions)
	case replicas < 1 || replicas > nodes:
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor, "the cluster has %d nodes, so a topic has from 1 to %d replicas, not %d", nodes, nodes, replicas)
	case total > MaxNewPartitions || total+len(c.directory.Groups) > MaxPartitions:
		return nil, kafkaerr.New(kerr.PolicyViolation, "one request makes at most %d partitions, and a cluster holds at most %d", MaxNewPartitions, MaxPartitions)
	case len(request.Assignment) > 0:
		return c.checkAssignment(request.Assignment)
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
