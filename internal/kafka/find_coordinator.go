package kafka

// FindCoordinator, versions 0 to 6, for groups and transactional ids. Many keys from 4.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

var coordinatorTypes = map[int8]*coordinator.Set{0: coordinator.Groups, 1: coordinator.Transactions}

var errNoCoordinators = kafkaerr.New(kerr.InvalidRequest, "only groups and transactional ids have coordinators: there are no share groups")

func (c *connection) findCoordinator(request *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	keys := request.CoordinatorKeys
	if request.Version < 4 {
		keys = []string{request.CoordinatorKey}
	}
	var found []service.Coordinator
	if set := coordinatorTypes[request.CoordinatorType]; set != nil {
		var err error
		if found, err = c.backend.FindCoordinators(c.ctx, set, keys); err != nil {
			return nil, err
		}
	}
	r := kmsg.NewPtrFindCoordinatorResponse()
	for i, key := range keys {
		f := service.Coordinator{Broker: service.Broker{ID: -1}, Err: errNoCoordinators}
		if found != nil {
			f = found[i]
		}
		broker, reachable := f.On(c.listener.Name)
		if !reachable && f.Err == nil {
			f.Err = kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator, node %d, has no listener named %q", f.ID, c.listener.Name)
		}
		if f.Err != nil {
			broker.ID, broker.Host, broker.Port = -1, "", -1
		}
		r.NodeID, r.Host, r.Port, r.ErrorCode, r.ErrorMessage = broker.ID, broker.Host, broker.Port, kafkaerr.Code(f.Err), errorMessage(f.Err)
		r.Coordinators = append(r.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: r.NodeID, Host: r.Host, Port: r.Port, ErrorCode: r.ErrorCode, ErrorMessage: r.ErrorMessage,
		})
	}
	return r, nil
}
