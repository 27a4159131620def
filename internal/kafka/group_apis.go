package kafka

// The coordinators take and give Kafka's own messages. What is left to do here
// is to carry them to the engine's goroutine, and to hide what differs by version.

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/service"
)

// A GroupBackend is the part of a Backend that serves consumer groups.
type GroupBackend interface {
	FindCoordinators(ctx context.Context, groups []string) ([]service.Coordinator, error)
	// WithGroups does not block. It has f called, in the order of the calls,
	// unless the node has stopped: then it reports false.
	WithGroups(f func(*group.Node)) bool
}

var errNodeStopped = errors.New("the node has stopped")

func groupAPIs() []api {
	return []api{
		newAPI(kmsg.OffsetCommit, 2, 10, maxRequestBytes, (*connection).admitOffsetCommit),
		newAPI(kmsg.OffsetFetch, 1, 10, maxRequestBytes, inTurn((*connection).offsetFetch)),
		newAPI(kmsg.FindCoordinator, 0, 4, maxRequestBytes, inTurn((*connection).findCoordinator)),
		newAPI(kmsg.JoinGroup, 0, 9, maxRequestBytes, fromClient((*group.Node).Join)),
		newAPI(kmsg.Heartbeat, 0, 4, maxRequestBytes, toCoordinator((*group.Node).Heartbeat)),
		newAPI(kmsg.LeaveGroup, 0, 5, maxRequestBytes, toCoordinator((*group.Node).Leave)),
		newAPI(kmsg.SyncGroup, 0, 5, maxRequestBytes, toCoordinator((*group.Node).Sync)),
		newAPI(kmsg.DescribeGroups, 0, 6, maxRequestBytes, inTurn((*connection).describeGroups)),
		newAPI(kmsg.ListGroups, 0, 5, maxRequestBytes, inTurn((*connection).listGroups)),
		newAPI(kmsg.DeleteGroups, 0, 2, maxRequestBytes, inTurn((*connection).deleteGroups)),
		newAPI(kmsg.OffsetDelete, 0, 0, maxRequestBytes, toCoordinator((*group.Node).DeleteOffsets)),
		newAPI(kmsg.ConsumerGroupHeartbeat, 0, 1, maxRequestBytes, fromClient((*group.Node).ConsumerHeartbeat)),
		newAPI(kmsg.ConsumerGroupDescribe, 0, 1, maxRequestBytes, inTurn((*connection).consumerGroupDescribe)),
	}
}

// toCoordinator admits requests that a coordinator answers as they are.
func toCoordinator[Q kmsg.Request, R kmsg.Response](ask func(*group.Node, Q, func(R))) func(*connection, *call) error {
	return inTurn(func(c *connection, request Q) (kmsg.Response, error) { return askOnce(c, request, ask) })
}

// fromClient is toCoordinator for the requests that say who a member is.
func fromClient[Q kmsg.Request, R kmsg.Response](ask func(*group.Node, group.Client, Q, func(R))) func(*connection, *call) error {
	return func(c *connection, call *call) error {
		header := kbin.Reader{Src: call.frame.bytes}
		client := group.Client{ID: orEmpty(header.NullableString())}
		if address, isTCP := c.socket.RemoteAddr().(*net.TCPAddr); isTCP {
			client.Host = "/" + address.IP.String() // as Kafka has it
		}
		return toCoordinator(func(n *group.Node, request Q, done func(R)) { ask(n, client, request, done) })(c, call)
	}
}

func askOnce[Q, R any](c *connection, question Q, ask func(*group.Node, Q, func(R))) (answer R, err error) {
	answered := make(chan R, 1)
	if !c.backend.WithGroups(func(n *group.Node) { ask(n, question, func(r R) { answered <- r }) }) {
		return answer, errNodeStopped
	}
	select {
	case answer = <-answered:
		return answer, nil
	case <-c.ctx.Done():
		return answer, c.ctx.Err()
	}
}

// groupsPerTurn keeps a request about very many groups from holding up the engine.
const groupsPerTurn = 1000

// askEach asks about each group once, however often it is named.
func askEach[Q, R any](c *connection, questions []Q, id func(Q) string, ask func(*group.Node, Q, func(R))) (all []R, err error) {
	questions, _ = distinct(questions, id)
	for some := range slices.Chunk(questions, groupsPerTurn) {
		answers, err := askOnce(c, some, func(n *group.Node, some []Q, done func([]R)) {
			answers, left := make([]R, len(some)), len(some)
			for i, question := range some {
				ask(n, question, func(answer R) {
					if answers[i], left = answer, left-1; left == 0 {
						done(answers)
					}
				})
			}
		})
		if err != nil {
			return nil, err
		}
		all = append(all, answers...)
	}
	return all, nil
}

func itself(id string) string { return id }
