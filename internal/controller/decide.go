package controller

import (
	"encoding/json"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/engine"
)

// ProducerIDBlock is how many producer ids a node takes at a time.
const ProducerIDBlock = 1 << 20

// A Request asks the controller for one kind of change, through engine.Ask.
type Request struct {
	Create       []NewTopic `json:"create,omitempty"`
	Edit         []Edit     `json:"edit,omitempty"`
	ValidateOnly bool       `json:"validate_only,omitempty"`
	// Delete names topics by id, so a late repeat cannot hit a namesake.
	Delete      []uuid.UUID     `json:"delete,omitempty"`
	ProducerIDs bool            `json:"producer_ids,omitempty"`
	Drain       *Drain          `json:"drain,omitempty"`
	Reassign    []Reassignment  `json:"reassign,omitempty"`
	Restore     *Restore        `json:"restore,omitempty"`
	Status      bool            `json:"status,omitempty"`
	Access      *access.Request `json:"access,omitempty"`
	Losses      []Loss          `json:"losses,omitempty"`
}

// A Reply answers a Request.
type Reply struct {
	Created []Created `json:"created,omitempty"`
	Edited  []Edited  `json:"edited,omitempty"`
	// FirstProducerID starts a block that is the asker's alone.
	FirstProducerID int64 `json:"first_producer_id,omitempty"`
	// Errs has the outcome of the Drain or the Restore, or of each Reassignment.
	Errs   []*kerr.Error   `json:"errs,omitempty"`
	Status *Status         `json:"status,omitempty"`
	Access *access.Outcome `json:"access,omitempty"`
}

// Decide implements engine.Extension.
func (c *Controller) Decide(d *engine.Directory, encoded json.RawMessage) (engine.Change, any) {
	var request Request
	if json.Unmarshal(encoded, &request) != nil {
		return engine.Change{}, Reply{}
	}
	switch {
	case len(request.Create) > 0:
		creation := c.newCreation(d)
		reply := Reply{}
		for _, topic := range request.Create {
			reply.Created = append(reply.Created, creation.add(topic))
		}
		if request.ValidateOnly || len(creation.topics) == 0 {
			return engine.Change{}, reply
		}
		creation.change.Extension = change{PutTopics: creation.topics}.encode()
		return creation.change, reply
	case len(request.Edit) > 0:
		return c.decideEdits(d, request)
	case request.Drain != nil:
		change, err := decideDrain(d, *request.Drain)
		return change, Reply{Errs: []*kerr.Error{err}}
	case len(request.Reassign) > 0:
		change, errs := decideReassignments(d, request.Reassign)
		return change, Reply{Errs: errs}
	case request.Restore != nil:
		change, err := c.decideRestore(*request.Restore)
		return change, Reply{Errs: []*kerr.Error{err}}
	case request.Access != nil:
		decided, outcome := c.policy.Decide(request.Access)
		if decided == nil {
			return engine.Change{}, Reply{Access: &outcome}
		}
		// A node that restarts with no controller must not allow what it has already refused.
		return engine.Change{Lasting: true, Extension: change{Access: decided}.encode()}, Reply{Access: &outcome}
	case len(request.Losses) > 0:
		return c.decideLosses(request.Losses), Reply{}
	case request.Status:
		return engine.Change{}, Reply{Status: new(c.Status())}
	case request.ProducerIDs:
		next := change{NextProducerID: c.nextProducerID + ProducerIDBlock}
		return engine.Change{Extension: next.encode()}, Reply{FirstProducerID: c.NextProducerID(d)}
	default:
		return c.decideDelete(request.Delete), Reply{}
	}
}

func (c *Controller) decideDelete(ids []uuid.UUID) engine.Change {
	var groups engine.Change
	var topics change
	seen := make(map[uuid.UUID]bool, len(ids))
	for _, id := range ids {
		if topic := c.byID[id]; topic != nil && !seen[id] {
			seen[id] = true
			topics.DeleteTopics = append(topics.DeleteTopics, id)
			groups.DeleteGroups = append(groups.DeleteGroups, topic.Groups...)
		}
	}
	if len(topics.DeleteTopics) > 0 {
		groups.Extension = topics.encode()
	}
	return groups
}
