package service

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/witness"
)

// Testify answers operator.Testify.
func (s *Service) Testify(ctx context.Context, asked operator.Inquiry) (operator.Testimony, *kerr.Error) {
	if asked.Node < 0 || len(asked.Spans) > operator.MaxSpans {
		return operator.Testimony{}, kafkaerr.New(kerr.InvalidRequest, "an inquiry names a node from 0 up, and at most %d spans", operator.MaxSpans)
	}
	testimony, err := testify.Ask(ctx, s, cmp.Or(asked.Node, s.id), asked)
	if err == nil {
		err = s.look(func() {
			for i, n := range testimony.Nodes {
				info, _ := s.engine.Node(raft.NodeID(n.ID))
				testimony.Nodes[i].Listeners = listenersOf(info)
			}
		})
	}
	if err != nil {
		return operator.Testimony{}, kafkaerr.New(kerr.BrokerNotAvailable, "%v", err)
	}
	return testimony, nil
}

var testify = NewQuery("testify", func(s *Service, ctx context.Context, asked operator.Inquiry) (operator.Testimony, error) {
	given := make(chan operator.Testimony, 1)
	err := s.host.Call(ctx, func(done func(error)) { // a disk that hangs must not hold the caller
		s.witness.Testify(asked, func(t operator.Testimony) {
			given <- t
			done(nil)
		})
	})
	if err != nil {
		return operator.Testimony{}, err
	}
	return <-given, nil
})

// AcknowledgeLosses answers operator.AcknowledgeLosses.
func (s *Service) AcknowledgeLosses(ctx context.Context, asked operator.Losses) (none operator.None, _ *kerr.Error) {
	if len(asked.Losses) > witness.MaxReported {
		return none, kafkaerr.New(kerr.InvalidRequest, "at most %d losses can be acknowledged at a time", witness.MaxReported)
	}
	return none, s.operate(func(finish func(*kerr.Error)) {
		for i := range asked.Losses {
			loss := &asked.Losses[i]
			if loss.Era > s.engine.Era() || loss.From < -1 || loss.End < 0 {
				finish(kafkaerr.New(kerr.InvalidRequest, "that is no loss of this cluster's"))
				return
			}
			loss.Acknowledged = true
			if group, exists := s.engine.Directory().Groups[loss.Group]; exists { // its name may have been hidden from the asker
				loss.Name = group.Name
			}
		}
		s.ask(controller.Request{Losses: asked.Losses}, adminTimeout(ctx), func(_ controller.Reply, err error) {
			if err != nil {
				finish(unanswered(err))
			} else {
				finish(nil)
			}
		})
	})
}
