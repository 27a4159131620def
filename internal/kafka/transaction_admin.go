package kafka

// DescribeTransactions, version 0; ListTransactions, 0 to 2; WriteTxnMarkers, 1 and 2.
//
// WriteTxnMarkers is only an operator's order to abort. It cannot commit, and it aborts the whole transaction.

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// maxIDPatternBytes bounds the work of matching each id.
const maxIDPatternBytes = 1 << 10

func (c *connection) describeTransactions(request *kmsg.DescribeTransactionsRequest) (kmsg.Response, error) {
	states, err := askEach(c, c.backend.WithTransactions, request.TransactionalIDs, itself, (*txn.Node).Describe)
	return &kmsg.DescribeTransactionsResponse{TransactionStates: states}, err
}

func (c *connection) listTransactions(request *kmsg.ListTransactionsRequest) (kmsg.Response, error) {
	response, pattern := kmsg.NewPtrListTransactionsResponse(), cmp.Or(orEmpty(request.TransactionalIDPattern), "(?s).*")
	named, err := regexp.Compile("^(?:" + pattern[:min(len(pattern), maxIDPatternBytes)] + ")$")
	if err != nil || len(pattern) > maxIDPatternBytes {
		response.ErrorCode = kerr.InvalidRegularExpression.Code
		return response, nil
	}
	all, err := askOnce(c, c.backend.WithTransactions, response, func(n *txn.Node, response *kmsg.ListTransactionsResponse, done func([]txn.Listed)) {
		n.List(func(all []txn.Listed, err *kerr.Error) {
			response.ErrorCode = kafkaerr.Code(err)
			done(all)
		})
	})
	if err != nil || response.ErrorCode != 0 {
		return response, err
	}
	states, inState := distinct(request.StateFilters, itself)
	response.UnknownStateFilters = slices.DeleteFunc(states, func(state string) bool { return slices.Contains(txn.States, state) })
	_, ofProducer := distinct(request.ProducerIDFilters, itself)
	for _, row := range all {
		if (len(inState) == 0 || inState[row.TransactionState] > 0) && (len(ofProducer) == 0 || ofProducer[row.ProducerID] > 0) &&
			(request.DurationFilterMillis < 0 || row.OpenMillis > request.DurationFilterMillis) && named.MatchString(row.TransactionalID) {
			response.TransactionStates = append(response.TransactionStates, row.ListTransactionsResponseTransactionState)
		}
	}
	slices.SortFunc(response.TransactionStates, func(a, b kmsg.ListTransactionsResponseTransactionState) int {
		return cmp.Compare(a.TransactionalID, b.TransactionalID)
	})
	return response, nil
}

func (c *connection) writeTxnMarkers(request *kmsg.WriteTxnMarkersRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, m := range request.Markers {
		marker := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				refusal := kerr.InvalidRequest
				if !m.Committed {
					var err error
					if refusal, err = c.backend.AbortTransaction(partitionByName(t.Topic, index), txn.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch}); err != nil {
						return nil, err
					}
				}
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: kafkaerr.Code(refusal)})
			}
			marker.Topics = append(marker.Topics, topic)
		}
		response.Markers = append(response.Markers, marker)
	}
	return response, nil
}
