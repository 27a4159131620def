package service

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/raft"
)

// An Alteration changes a resource's configs or adds partitions to a topic,
// wholly or not at all. One that comes with an Err is skipped.
type Alteration struct {
	Resource
	// Replace drops every config before Configs are done.
	Replace bool
	Configs []controller.ConfigOp
	Grow    *controller.Growth

	Err *kerr.Error
}

// An altering is an Alter under way.
type altering struct {
	service      *Service
	validateOnly bool
	deadline     raft.Time
	finish       func()
	// open are the alterations that have no outcome yet, each with its edit.
	open  []*Alteration
	edits []controller.Edit
	grown []uuid.UUID
}

// Alter fills in each alteration's outcome, and waits for new partitions to have leaders.
func (s *Service) Alter(ctx context.Context, alterations []Alteration, validateOnly bool) error {
	return s.call(func(finish func()) {
		a := &altering{service: s, validateOnly: validateOnly, deadline: s.engine.Now() + adminTimeout(ctx), finish: finish}
		for i := range alterations {
			if alterations[i].Err == nil {
				a.open = append(a.open, &alterations[i])
			}
		}
		if len(a.open) == 0 {
			finish()
			return
		}
		s.engine.SyncDirectory(adminTimeout(ctx), a.start)
	})
}

// start turns names into ids once, so that no later try can hit a namesake.
func (a *altering) start(err error) {
	if err != nil {
		a.giveUp(err)
		return
	}
	a.open = slices.DeleteFunc(a.open, func(alteration *Alteration) bool {
		topic, node, err := a.service.findResource(alteration.Resource)
		if alteration.Err = err; err != nil {
			return true
		}
		edit := controller.Edit{ID: uuid.New(), Broker: node, Replace: alteration.Replace, Configs: alteration.Configs, Grow: alteration.Grow}
		if topic != nil {
			edit.Topic = topic.ID
		}
		a.edits = append(a.edits, edit)
		return false
	})
	a.ask()
}

func (a *altering) ask() {
	s := a.service
	left := a.deadline - s.engine.Now()
	if len(a.open) == 0 {
		var topics []*controller.Topic
		for _, id := range a.grown {
			if topic := s.controller.Topic("", id); topic != nil {
				topics = append(topics, topic)
			}
		}
		s.whenLed(topics, left, a.finish)
		return
	}
	for i := range a.edits {
		if edit := &a.edits[i]; edit.Topic == uuid.Nil {
			edit.Base = s.controller.Broker(edit.Broker).Revision
		} else if topic := s.controller.Topic("", edit.Topic); topic != nil {
			edit.Base = topic.Revision
		}
	}
	s.ask(controller.Request{Edit: a.edits, ValidateOnly: a.validateOnly}, left, a.answered)
}

func (a *altering) answered(reply controller.Reply, err error) {
	if err != nil || len(reply.Edited) != len(a.edits) {
		a.giveUp(err)
		return
	}
	open, edits := a.open, a.edits
	a.open, a.edits = nil, nil
	for i, outcome := range reply.Edited {
		if open[i].Err = outcome.Err; outcome.Stale {
			a.open, a.edits = append(a.open, open[i]), append(a.edits, edits[i])
		} else if edits[i].Grow != nil && outcome.Err == nil && !a.validateOnly {
			a.grown = append(a.grown, edits[i].Topic)
		}
	}
	a.ask()
}

func (a *altering) giveUp(cause error) {
	for _, alteration := range a.open {
		alteration.Err = unanswered(cause)
	}
	a.finish()
}
