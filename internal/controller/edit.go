package controller

import (
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
)

// rememberedEdits is how many edits of a resource can pass before a repeat of
// one is no longer recognised, and is answered as stale.
const rememberedEdits = 8

// Editable is what topics and brokers have in common. Its map is never changed, only replaced.
type Editable struct {
	Configs map[string]string `json:"configs,omitempty"`
	// Revision counts the edits, and Edits are the ids of the latest.
	Revision uint64      `json:"revision,omitempty"`
	Edits    []uuid.UUID `json:"edits,omitempty"`
}

// An Edit changes the configs of a topic or a broker, or adds partitions to a topic.
//
// It holds only at the revision that its asker saw. Otherwise a repeat that came
// late could undo a later edit, and bring back a shorter retention.
type Edit struct {
	// ID is drawn by the asker, so that its own repeat is not taken for a clash.
	ID uuid.UUID `json:"id"`
	// Topic is nil for an edit of Broker, which may be WholeCluster.
	Topic  uuid.UUID   `json:"topic,omitzero"`
	Broker raft.NodeID `json:"broker,omitempty"`
	Base   uint64      `json:"base"`

	// Replace drops every config before Configs are done.
	Replace bool       `json:"replace,omitempty"`
	Configs []ConfigOp `json:"configs,omitempty"`
	Grow    *Growth    `json:"grow,omitempty"`
}

// A Growth brings a topic to so many partitions. Assignment, if set, has the new ones' nodes.
type Growth struct {
	Partitions int32     `json:"partitions"`
	Assignment [][]int32 `json:"assignment,omitempty"`
}

// Edited is the outcome of an Edit.
type Edited struct {
	Err *kerr.Error `json:"err,omitempty"`
	// Stale says that the resource has changed since Base. Ask again.
	Stale bool `json:"stale,omitempty"`
}

// An editing gathers the edits of one request into one change.
type editing struct {
	*creation
	editedTopics  map[uuid.UUID]bool
	editedBrokers map[raft.NodeID]*Broker
}

func (c *Controller) decideEdits(d *engine.Directory, request Request) (engine.Change, Reply) {
	e := editing{creation: c.newCreation(d), editedTopics: map[uuid.UUID]bool{}, editedBrokers: map[raft.NodeID]*Broker{}}
	var reply Reply
	for _, edit := range request.Edit {
		if edit.Topic == uuid.Nil {
			reply.Edited = append(reply.Edited, e.editBroker(edit))
		} else {
			reply.Edited = append(reply.Edited, e.editTopic(edit))
		}
	}
	if request.ValidateOnly || len(e.topics)+len(e.editedBrokers) == 0 {
		return engine.Change{}, reply
	}
	e.change.Extension = change{PutTopics: e.topics, PutBrokers: sortedBrokers(e.editedBrokers)}.encode()
	return e.change, reply
}

func sortedBrokers(byID map[raft.NodeID]*Broker) (brokers []*Broker) {
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		brokers = append(brokers, byID[id])
	}
	return brokers
}

func (e *editing) editBroker(edit Edit) Edited {
	in := brokerScope
	if edit.Broker == WholeCluster {
		in = clusterScope
	}
	next, outcome := e.revise(in, e.Broker(edit.Broker).Editable, edit, e.editedBrokers[edit.Broker] != nil)
	if outcome.Err != nil { // Kafka keeps INVALID_CONFIG for topics.
		outcome.Err = kafkaerr.New(kerr.InvalidRequest, "%s", outcome.Err.Description)
	} else if next != nil {
		e.editedBrokers[edit.Broker] = &Broker{ID: edit.Broker, Editable: *next}
	}
	return outcome
}

func (e *editing) editTopic(edit Edit) Edited {
	if e.byID[edit.Topic] == nil {
		return Edited{Err: kafkaerr.New(kerr.UnknownTopicOrPartition, "the topic has been deleted")}
	}
	topic := *e.byID[edit.Topic]
	next, outcome := e.revise(topicScope, topic.Editable, edit, e.editedTopics[topic.ID])
	if next == nil {
		return outcome
	}
	if edit.Grow != nil {
		if err := e.grow(&topic, *edit.Grow); err != nil {
			return Edited{Err: err}
		}
	}
	topic.Editable, e.editedTopics[topic.ID], e.topics = *next, true, append(e.topics, &topic)
	return outcome
}

// revise returns the resource's next revision, or nil if the outcome needs none.
func (e *editing) revise(in scope, now Editable, edit Edit, justEdited bool) (*Editable, Edited) {
	switch {
	case slices.Contains(now.Edits, edit.ID):
		return nil, Edited{}
	case justEdited || edit.Base != now.Revision:
		return nil, Edited{Stale: true}
	case edit.Replace:
		now.Configs = nil
	}
	configs, err := e.alter(in, now.Configs, edit.Configs)
	if err != nil {
		return nil, Edited{Err: err}
	}
	edits := append([]uuid.UUID{edit.ID}, now.Edits[:min(len(now.Edits), rememberedEdits-1)]...)
	return &Editable{Configs: configs, Revision: now.Revision + 1, Edits: edits}, Edited{}
}

func (e *editing) grow(topic *Topic, growth Growth) *kerr.Error {
	more, replicas := int(growth.Partitions)-len(topic.Groups), len(e.directory.Groups[topic.Groups[0]].Voters)
	switch assigned := growth.Assignment; {
	case int(growth.Partitions) <= len(topic.Groups):
		return kafkaerr.New(kerr.InvalidPartitions, "topic %q already has %d partitions, and their number can only grow", topic.Name, len(topic.Groups))
	case len(assigned) > 0 && (len(assigned) != more || len(assigned[0]) != replicas):
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment must give %d brokers to each of the %d new partitions", replicas, more)
	}
	plans, err := e.place(more, replicas, growth.Assignment)
	if err == nil {
		topic.Groups = slices.Clone(topic.Groups)
		e.addPartitions(topic, plans, len(growth.Assignment) > 0)
	}
	return err
}
