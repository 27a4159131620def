package kafka

// FindCoordinator, versions 0 to 4.
//
// There are no coordinators. The API is served because librdkafka takes version 0
// as the sign that a broker knows lz4, and otherwise sends those batches plain.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// errNoCoordinators is not COORDINATOR_NOT_AVAILABLE, which clients would retry
// in silence for ever.
var errNoCoordinators = kafkaerr.New(kerr.UnsupportedVersion,
	"Quorlog has no consumer groups or transactions: assign partitions, and set no group.id or transactional.id")

func (*connection) findCoordinator(request *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	code, message := errNoCoordinators.Code, errorMessage(errNoCoordinators)
	response := kmsg.NewPtrFindCoordinatorResponse()
	response.ErrorCode, response.ErrorMessage, response.NodeID, response.Port = code, message, -1, -1
	keys, _ := distinct(request.CoordinatorKeys, func(key string) string { return key })
	for _, key := range keys {
		response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: code, ErrorMessage: message,
		})
	}
	return response, nil
}
