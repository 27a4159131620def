package service

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// Guard returns the node's users, ACLs and quotas.
func (s *Service) Guard() *access.Guard { return s.guard }

// TopicName returns the name of the topic with an id. It does not cross to the engine's goroutine.
func (s *Service) TopicName(id [16]byte) (name string, exists bool) { return s.controller.NameOf(id) }

func (s *Service) confirmDirectory(timeout time.Duration, done func(access.Standing)) {
	if !s.host.Post(func() {
		s.when(s.engine.Ready, timeout, func() {
			if s.engine.Ready() {
				s.engine.Replica(engine.DirectoryGroup).Barrier(timeout, func(err error) { done(standingAfter(err)) })
			} else {
				done(access.Behind)
			}
		})
	}) {
		done(access.Behind)
	}
}

func standingAfter(barrier error) access.Standing {
	switch {
	case barrier == nil:
		return access.Confirmed
	case errors.Is(barrier, engine.ErrNoLeader):
		return access.CutOff
	default:
		return access.Behind
	}
}

// Sync returns once the Guard and TopicName show every change that was acknowledged before the call, by any node.
func (s *Service) Sync(ctx context.Context) *kerr.Error {
	return s.synced(ctx, func(finish func(*kerr.Error)) { finish(nil) })
}

// AlterAccess changes users, ACLs or quotas, wholly or not at all. The change is in force on this node when it returns.
func (s *Service) AlterAccess(ctx context.Context, items access.Items) *kerr.Error {
	return s.requestAccess(ctx, access.Request{Items: items})
}

func (s *Service) requestAccess(ctx context.Context, request access.Request) *kerr.Error {
	request.ID, request.DecoyKey = uuid.New(), []byte(rand.Text())
	return s.synced(ctx, func(finish func(*kerr.Error)) {
		request.Base = s.guard.Revision()
		s.ask(controller.Request{Access: &request}, adminTimeout(ctx), func(reply controller.Reply, err error) {
			switch outcome := reply.Access; {
			case outcome == nil:
				finish(unanswered(err))
			case outcome.Stale:
				finish(kafkaerr.New(kerr.RequestTimedOut, "too many other changes came first: try again"))
			case outcome.Refusal != "":
				finish(kafkaerr.New(kerr.PolicyViolation, "%s", outcome.Refusal))
			default:
				finish(nil)
			}
		})
	})
}

// Appoint makes the administrator, with the password unless that is empty, if the appointment is due.
// Only then does it need the controller, for which it waits until the node stops.
func (s *Service) Appoint(name, password, reset string) (wasDue bool, _ error) {
	request := access.Request{Appoint: &access.Appointment{Name: name, WithPassword: password != "", Reset: reset}}
	if !request.Appoint.Due(s.guard.Administrator()) {
		return false, nil
	}
	for _, mechanism := range access.Mechanisms {
		if password == "" {
			break
		}
		salted, err := access.Salt(mechanism, password)
		if err != nil {
			return true, err
		}
		credential, refusal := access.NewCredential(name, salted)
		if refusal != nil {
			return true, errors.New(refusal.Description)
		}
		request.Credentials = append(request.Credentials, credential)
	}
	for s.requestAccess(context.Background(), request) != nil {
		select {
		case <-s.host.Done():
			return true, s.host.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return true, nil
}

// refuseUnreadable gives the same answer for a name whether or not a topic has it.
func (f *fetching) refuseUnreadable(ref TopicRef) *kerr.Error {
	if f.MayRead == nil {
		return nil
	}
	if topic := f.service.controller.Topic(ref.Name, ref.ID); topic != nil {
		ref.Name = topic.Name
	} else if ref.ID != [16]byte{} {
		return kerr.UnknownTopicID
	}
	if !f.MayRead(ref.Name) {
		return kerr.TopicAuthorizationFailed
	}
	return nil
}
