package service

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

const maxAdminTimeout = time.Minute

func adminTimeout(ctx context.Context) time.Duration {
	if deadline, set := ctx.Deadline(); set {
		return min(time.Until(deadline), maxAdminTimeout)
	}
	return maxAdminTimeout
}

func unanswered(cause error) *kerr.Error {
	return kafkaerr.New(kerr.RequestTimedOut, "the controller did not answer: %v", cause)
}

func (s *Service) ask(request controller.Request, timeout time.Duration, done func(controller.Reply, error)) {
	s.engine.Ask(request, timeout, func(encoded json.RawMessage, err error) {
		var reply controller.Reply
		if err == nil {
			err = json.Unmarshal(encoded, &reply)
		}
		done(reply, err)
	})
}

// CreateTopics creates topics, and waits for their partitions to have leaders.
func (s *Service) CreateTopics(ctx context.Context, topics []NewTopic, validateOnly bool) (created []CreatedTopic) {
	err := s.call(func(finish func()) {
		s.createTopics(topics, validateOnly, adminTimeout(ctx), func(results []CreatedTopic) {
			created = results
			var made []*controller.Topic
			for _, result := range results {
				if topic := s.controller.Topic("", result.ID); topic != nil {
					made = append(made, topic)
				}
			}
			s.whenLed(made, adminTimeout(ctx), finish)
		})
	})
	if err != nil {
		return notCreated(topics, unanswered(err))
	}
	return created
}

func notCreated(topics []NewTopic, err *kerr.Error) []CreatedTopic {
	results := make([]CreatedTopic, len(topics))
	for i, topic := range topics {
		results[i] = CreatedTopic{TopicRef: TopicRef{Name: topic.Name}, Err: err, Partitions: -1, Replicas: -1}
	}
	return results
}

func (s *Service) createTopics(topics []NewTopic, validateOnly bool, timeout time.Duration, done func([]CreatedTopic)) {
	if len(topics) > controller.MaxNewPartitions {
		done(notCreated(topics, kafkaerr.New(kerr.PolicyViolation, "one request makes at most %d partitions", controller.MaxNewPartitions)))
		return
	}
	request := controller.Request{ValidateOnly: validateOnly}
	for _, t := range topics {
		request.Create = append(request.Create, controller.NewTopic{
			Name: t.Name, ID: uuid.New(), Partitions: t.Partitions, Replicas: t.Replicas, Assignment: t.Assignment, Configs: t.Configs, Auto: t.auto,
		})
	}
	s.ask(request, timeout, func(reply controller.Reply, err error) {
		results := notCreated(topics, unanswered(err))
		for i, c := range reply.Created[:min(len(reply.Created), len(topics))] {
			r := &results[i]
			if r.Err, r.Partitions, r.Replicas = c.Err, c.Partitions, c.Replicas; c.Err != nil {
				continue
			}
			if r.Description = s.controller.DescribeTopic(c.Configs); !validateOnly {
				r.ID = request.Create[i].ID
			}
		}
		done(results)
	})
}

// DeleteTopics deletes topics and their records.
func (s *Service) DeleteTopics(ctx context.Context, refs []TopicRef) []DeletedTopic {
	deleted := make([]DeletedTopic, len(refs))
	for i, ref := range refs {
		deleted[i].TopicRef = ref
	}
	failRest := func(err error) {
		for i := range deleted {
			if err != nil && deleted[i].Err == nil {
				deleted[i].Err = unanswered(err)
			}
		}
	}
	failRest(s.call(func(finish func()) {
		s.engine.SyncDirectory(adminTimeout(ctx), func(err error) {
			if err != nil {
				failRest(err)
				finish()
				return
			}
			s.ask(controller.Request{Delete: s.resolve(deleted)}, adminTimeout(ctx), func(_ controller.Reply, err error) {
				failRest(err)
				finish()
			})
		})
	}))
	return deleted
}

// resolve completes each topic's name and id, and returns the ids.
func (s *Service) resolve(topics []DeletedTopic) (ids []uuid.UUID) {
	for i := range topics {
		if topic := s.controller.Topic(topics[i].Name, topics[i].ID); topic == nil {
			topics[i].Err = unknownTopic(topics[i].TopicRef)
		} else {
			topics[i].TopicRef, ids = TopicRef{Name: topic.Name, ID: topic.ID}, append(ids, topic.ID)
		}
	}
	return ids
}

// NewProducerID returns an id that no other producer in the cluster has had.
func (s *Service) NewProducerID(ctx context.Context) (int64, error) {
	result := make(chan int64, 1)
	err := s.host.Call(ctx, func(done func(error)) {
		s.controller.WithProducerIDs(func(err error) {
			if err == nil {
				id, _ := s.controller.TakeProducerID()
				result <- id
			}
			done(err)
		})
	})
	if err != nil {
		return -1, err
	}
	return <-result, nil
}
