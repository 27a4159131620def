package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// queryTimeout is for a caller with no deadline, and bounds the work of the node that is asked.
	queryTimeout = 10 * time.Second
	// maxAnswering is how many of its peers' queries a node works on at once.
	maxAnswering = 64
	// maxAnswerBytes keeps an answer from holding up the entries that share its connection.
	maxAnswerBytes = 16 << 20
)

// A Query is a question that any node can put to any other, with no controller. Both Q and A travel as JSON.
type Query[Q, A any] struct {
	name   string
	handle func(*Service, context.Context, Q) (A, error)
}

// queries is filled as the program starts, and only read after that.
var queries = map[string]func(*Service, context.Context, json.RawMessage) (any, error){}

type queryEnvelope struct {
	Name  string          `json:"name,omitempty"`
	Error string          `json:"error,omitempty"`
	Body  json.RawMessage `json:"body,omitempty"`
}

// NewQuery is for a package's variable. handle runs on the node that is asked, off the engine's goroutine.
func NewQuery[Q, A any](name string, handle func(*Service, context.Context, Q) (A, error)) Query[Q, A] {
	if queries[name] != nil {
		panic("service: two queries are named " + name)
	}
	queries[name] = func(s *Service, ctx context.Context, body json.RawMessage) (any, error) {
		var question Q
		if err := json.Unmarshal(body, &question); err != nil {
			return nil, err
		}
		return handle(s, ctx, question)
	}
	return Query[Q, A]{name: name, handle: handle}
}

// Ask asks a node, which may be this one. It fails at once if that node is down.
func (q Query[Q, A]) Ask(ctx context.Context, s *Service, node int32, question Q) (answer A, err error) {
	if node == s.id {
		return q.handle(s, ctx, question)
	}
	timeout := queryTimeout
	if deadline, set := ctx.Deadline(); set {
		timeout = time.Until(deadline)
	}
	message, answered := seal(q.name, question, nil), make(chan []byte, 1)
	err = s.host.Call(ctx, func(done func(error)) {
		s.engine.Query(raft.NodeID(node), message, timeout, func(answer []byte, err error) {
			answered <- answer
			done(err)
		})
	})
	if err != nil {
		return answer, fmt.Errorf("cannot ask node %d: %w", node, err)
	}
	var envelope queryEnvelope
	if err := json.Unmarshal(<-answered, &envelope); err != nil {
		return answer, err
	}
	if envelope.Error != "" {
		return answer, errors.New(envelope.Error)
	}
	err = json.Unmarshal(envelope.Body, &answer)
	return answer, err
}

// AskAll asks every node of the cluster at once, and returns the answers that came, by node.
func (q Query[Q, A]) AskAll(ctx context.Context, s *Service, question Q) map[int32]A {
	var nodes []int32
	if s.look(func() {
		for _, n := range s.engine.Directory().Nodes {
			nodes = append(nodes, int32(n.Node))
		}
	}) != nil {
		return nil
	}
	answers := map[int32]A{}
	var mutex sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		asking.Go(func() {
			if answer, err := q.Ask(ctx, s, node, question); err == nil {
				mutex.Lock()
				defer mutex.Unlock()
				answers[node] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

// look runs f, which waits for nothing, on the engine's goroutine.
func (s *Service) look(f func()) error {
	return s.call(func(finish func()) {
		f()
		finish()
	})
}

func (s *Service) onQuery(message []byte, answer func([]byte)) {
	if s.answering >= maxAnswering {
		answer(seal("", nil, fmt.Errorf("node %d has too many queries to answer: try again", s.id)))
		return
	}
	s.answering++
	go func() {
		reply := s.answerQuery(message)
		s.host.Post(func() {
			s.answering--
			answer(reply)
		})
	}()
}

func (s *Service) answerQuery(message []byte) []byte {
	var envelope queryEnvelope
	if json.Unmarshal(message, &envelope) != nil || queries[envelope.Name] == nil {
		return seal("", nil, fmt.Errorf("node %d does not know this query: does it run an older release?", s.id))
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	answer, err := queries[envelope.Name](s, ctx, envelope.Body)
	return seal("", answer, err)
}

func seal(name string, body any, err error) []byte {
	envelope := queryEnvelope{Name: name}
	if err == nil {
		envelope.Body, err = json.Marshal(body)
	}
	if len(envelope.Body) > maxAnswerBytes {
		envelope.Body, err = nil, fmt.Errorf("the answer is over %d MiB", maxAnswerBytes>>20)
	}
	if err != nil {
		envelope.Error = err.Error()
	}
	sealed, _ := json.Marshal(envelope) // its body is valid
	return sealed
}
