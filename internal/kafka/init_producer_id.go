package kafka

// InitProducerId, versions 0 to 5.
//
// As in Kafka, a producer with no transactional id that names its old id and epoch gets a new id
// at epoch 0. It may instead raise its epoch by itself, which partitions accept.

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
)

// producerIDTimeout is below clients' own, so that they hear why and try again.
const producerIDTimeout = 5 * time.Second

func (c *connection) initProducerID(request *kmsg.InitProducerIDRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrInitProducerIDResponse()
	response.ProducerID, response.ProducerEpoch = -1, -1
	switch {
	case request.TransactionalID != nil && *request.TransactionalID == "",
		(request.ProducerID == -1) != (request.ProducerEpoch == -1):
		response.ErrorCode = kerr.InvalidRequest.Code
	case request.TransactionalID != nil:
		return askOnce(c, c.backend.WithTransactions, request, (*txn.Node).Init)
	default:
		ctx, cancel := context.WithTimeout(c.ctx, producerIDTimeout)
		defer cancel()
		if id, err := c.backend.NewProducerID(ctx); err != nil {
			// Kafka answers so while it waits for ids, and every client retries it.
			response.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		} else {
			response.ProducerID, response.ProducerEpoch = id, 0
		}
	}
	return response, nil
}
