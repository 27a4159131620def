package kafka

// The coordinators take and give Kafka's own messages. What is left to do here
// is to carry them to the engine's goroutine, and to hide what differs by version.

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/service"
)

// A GroupBackend is the part of a Backend that serves consumer groups.
type GroupBackend interface {
	FindCoordinators(ctx context.Context, set *coordinator.Set, keys []string) ([]service.Coordinator, error)
	// WithGroups does not block. It has f called, in the order of the calls,
	// unless the node has stopped: then it reports false.
	WithGroups(f func(*group.Node)) bool
}

var errNodeStopped = errors.New("the node has stopped")

func groupAPIs() []api {
	return []api{
		newAPI(kmsg.OffsetCommit, 2, 10, maxRequestBytes, offsetCommitRule, (*connection).admitOffsetCommit),
		newAPI(kmsg.OffsetFetch, 1, 10, maxRequestBytes, offsetFetchRule, inTurn((*connection).offsetFetch)).describing(),
		newAPI(kmsg.FindCoordinator, 0, 6, maxRequestBytes, findCoordinatorRule, inTurn((*connection).findCoordinator)),
		newAPI(kmsg.JoinGroup, 0, 9, maxRequestBytes, joinRule, (*connection).admitJoin),
		newAPI(kmsg.Heartbeat, 0, 4, maxRequestBytes, heartbeatRule, toCoordinator((*group.Node).Heartbeat)),
		newAPI(kmsg.LeaveGroup, 0, 5, maxRequestBytes, leaveRule, toCoordinator((*group.Node).Leave)),
		newAPI(kmsg.SyncGroup, 0, 5, maxRequestBytes, syncRule, toCoordinator((*group.Node).Sync)),
		newAPI(kmsg.DescribeGroups, 0, 6, maxRequestBytes, describeGroupsRule, inTurn((*connection).describeGroups)).describing(),
		newAPI(kmsg.ListGroups, 0, 5, maxRequestBytes, listGroupsRule, inTurn((*connection).listGroups)).describing(),
		newAPI(kmsg.DeleteGroups, 0, 3, maxRequestBytes, deleteGroupsRule, inTurn((*connection).deleteGroups)),
		newAPI(kmsg.OffsetDelete, 0, 0, maxRequestBytes, offsetDeleteRule, toCoordinator((*group.Node).DeleteOffsets)),
		newAPI(kmsg.ConsumerGroupHeartbeat, 0, 1, maxRequestBytes, consumerHeartbeatRule, (*connection).admitConsumerHeartbeat),
		newAPI(kmsg.ConsumerGroupDescribe, 0, 1, maxRequestBytes, consumerGroupDescribeRule, inTurn((*connection).consumerGroupDescribe)).describing(),
	}
}

// toCoordinator admits requests that a coordinator answers as they are.
func toCoordinator[Q kmsg.Request, R kmsg.Response](ask func(*group.Node, Q, func(R))) func(*connection, *call) error {
	return inTurn(func(c *connection, request Q) (kmsg.Response, error) {
		return askOnce(c, c.backend.WithGroups, request, ask)
	})
}

// client says who has sent a call.
func (c *connection) client(call *call) group.Client {
	header := kbin.Reader{Src: call.frame.bytes}
	client := group.Client{ID: orEmpty(header.NullableString())}
	who := c.caller.Load()
	if who.Address.IsValid() {
		client.Host = "/" + who.Address.String() // as Kafka has it
	}
	if c.server.secured {
		client.User = who.User
	}
	return client
}

func (c *connection) admitConsumerHeartbeat(call *call) error {
	client := c.client(call)
	return toCoordinator(func(n *group.Node, request *kmsg.ConsumerGroupHeartbeatRequest, done func(*kmsg.ConsumerGroupHeartbeatResponse)) {
		n.ConsumerHeartbeat(client, request, done)
	})(c, call)
}

// admitJoin gives the call's memory back once the coordinator has its own copy.
// Otherwise the joins that wait could fill the budget, and keep out the very
// ones that they wait for.
func (c *connection) admitJoin(call *call) error {
	client := c.client(call)
	return inTurn(func(c *connection, request *kmsg.JoinGroupRequest) (kmsg.Response, error) {
		answered := make(chan *kmsg.JoinGroupResponse, 1)
		if _, err := askOnce(c, c.backend.WithGroups, request, func(n *group.Node, request *kmsg.JoinGroupRequest, copied func(struct{})) {
			n.Join(client, request, func(response *kmsg.JoinGroupResponse) { answered <- response })
			copied(struct{}{})
		}); err != nil {
			return nil, err
		}
		*request, call.frame = kmsg.JoinGroupRequest{}, nil
		c.refund(call, call.costBytes)
		return await(c, answered)
	})(c, call)
}
