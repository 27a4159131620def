package kafka

// The rules of the APIs for producer ids and transactions.

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var initProducerIDRule = checked(func(who *caller, q *kmsg.InitProducerIDRequest) verdict {
	var err *kerr.Error
	if q.TransactionalID != nil {
		err = who.need(opWrite, onTransaction, *q.TransactionalID)
	} else if !who.guard.MayWriteSomeTopic(who.Client) {
		err = who.needOnCluster(kmsg.ACLOperationIdempotentWrite)
	}
	if err == nil {
		return verdict{}
	}
	return refuse(&kmsg.InitProducerIDResponse{ErrorCode: err.Code, ProducerID: -1, ProducerEpoch: -1})
})

// addPartitionsRule adds none if any is refused.
var addPartitionsRule = checked(func(who *caller, q *kmsg.AddPartitionsToTxnRequest) verdict {
	whole := who.need(opWrite, onTransaction, q.TransactionalID)
	if whole == nil && !slices.ContainsFunc(q.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) bool { return !who.may(opWrite, onTopic, t.Topic) }) {
		return verdict{}
	}
	return refuse(&kmsg.AddPartitionsToTxnResponse{Topics: each(q.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) kmsg.AddPartitionsToTxnResponseTopic {
		err := cmp.Or(whole, who.need(opWrite, onTopic, t.Topic), kerr.OperationNotAttempted)
		return kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.AddPartitionsToTxnResponseTopicPartition {
			return kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: err.Code}
		})}
	})})
})

var addOffsetsRule = checked(func(who *caller, q *kmsg.AddOffsetsToTxnRequest) verdict {
	if err := cmp.Or(who.need(opWrite, onTransaction, q.TransactionalID), who.need(opRead, onGroup, q.Group)); err != nil {
		return refuse(&kmsg.AddOffsetsToTxnResponse{ErrorCode: err.Code})
	}
	return verdict{}
})

var endTxnRule = wholly(opWrite, onTransaction, func(q *kmsg.EndTxnRequest) string { return q.TransactionalID },
	func(_ *kmsg.EndTxnRequest, r *kmsg.EndTxnResponse, err *kerr.Error) { r.ErrorCode = err.Code })

var txnOffsetCommitRule = checked(func(who *caller, q *kmsg.TxnOffsetCommitRequest) verdict {
	type partition = kmsg.TxnOffsetCommitResponseTopicPartition
	whole := cmp.Or(who.need(opWrite, onTransaction, q.TransactionalID), who.need(opRead, onGroup, q.Group))
	denied := sift(&q.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) *kerr.Error {
		return cmp.Or(whole, who.need(opRead, onTopic, t.Topic))
	},
		func(t kmsg.TxnOffsetCommitRequestTopic, err *kerr.Error) kmsg.TxnOffsetCommitResponseTopic {
			return kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: err.Code}
			})}
		})
	if len(q.Topics) == 0 {
		return refuse(&kmsg.TxnOffsetCommitResponse{Topics: denied})
	}
	return amend(func(r *kmsg.TxnOffsetCommitResponse) { r.Topics = append(r.Topics, denied...) })
})

// mayEndTransactions is of other users' transactions.
func (who *caller) mayEndTransactions() bool {
	return who.mayOnCluster(kmsg.ACLOperationClusterAction) || who.needOnCluster(opAlter) == nil
}

var writeTxnMarkersRule = checked(func(who *caller, q *kmsg.WriteTxnMarkersRequest) verdict {
	if who.mayEndTransactions() {
		return verdict{}
	}
	type topic = kmsg.WriteTxnMarkersResponseMarkerTopic
	return refuse(&kmsg.WriteTxnMarkersResponse{Markers: each(q.Markers, func(m kmsg.WriteTxnMarkersRequestMarker) kmsg.WriteTxnMarkersResponseMarker {
		return kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID, Topics: each(m.Topics, func(t kmsg.WriteTxnMarkersRequestMarkerTopic) topic {
			return topic{Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.WriteTxnMarkersResponseMarkerTopicPartition {
				return kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: kerr.ClusterAuthorizationFailed.Code}
			})}
		})}
	})})
})

var describeTransactionsRule = checked(func(who *caller, q *kmsg.DescribeTransactionsRequest) verdict {
	type state = kmsg.DescribeTransactionsResponseTransactionState
	denied := sift(&q.TransactionalIDs, func(id string) *kerr.Error { return who.need(opDescribe, onTransaction, id) },
		func(id string, err *kerr.Error) state { return state{TransactionalID: id, ErrorCode: err.Code} })
	return amend(func(r *kmsg.DescribeTransactionsResponse) {
		for i, s := range r.TransactionStates {
			r.TransactionStates[i].Topics = slices.DeleteFunc(s.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return who.hidden(t.Topic) })
		}
		r.TransactionStates = append(r.TransactionStates, denied...)
	})
})

var listTransactionsRule = checked(func(who *caller, _ *kmsg.ListTransactionsRequest) verdict {
	return amend(func(r *kmsg.ListTransactionsResponse) {
		r.TransactionStates = slices.DeleteFunc(r.TransactionStates, func(s kmsg.ListTransactionsResponseTransactionState) bool {
			return !who.may(opDescribe, onTransaction, s.TransactionalID)
		})
	})
})
