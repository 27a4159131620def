package kafka

// AddPartitionsToTxn, versions 0 to 3: the later ones are for Kafka's brokers. AddOffsetsToTxn, 0 to 4.
// EndTxn and TxnOffsetCommit, 0 to 5, of which 5 is the second protocol (KIP-890).

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/service"
)

// A TransactionBackend is the part of a Backend that serves transactions.
type TransactionBackend interface {
	// WithTransactions is as WithGroups.
	WithTransactions(f func(*txn.Node)) bool
	AbortTransaction(ref service.PartitionRef, producer txn.Producer) (refusal *kerr.Error, err error)
}

func transactionAPIs() []api {
	return []api{
		newAPI(kmsg.AddPartitionsToTxn, 0, 3, maxRequestBytes, addPartitionsRule, toTransactions((*txn.Node).AddPartitions)),
		newAPI(kmsg.AddOffsetsToTxn, 0, 4, maxRequestBytes, addOffsetsRule, toTransactions((*txn.Node).AddOffsets)),
		newAPI(kmsg.EndTxn, 0, 5, maxRequestBytes, endTxnRule, toTransactions((*txn.Node).End)),
		newAPI(kmsg.WriteTxnMarkers, 1, 2, maxRequestBytes, writeTxnMarkersRule, inTurn((*connection).writeTxnMarkers)),
		newAPI(kmsg.TxnOffsetCommit, 0, 5, maxRequestBytes, txnOffsetCommitRule, toTransactions((*txn.Node).CommitOffsets)),
		newAPI(kmsg.DescribeTransactions, 0, 0, maxRequestBytes, describeTransactionsRule, inTurn((*connection).describeTransactions)).describing(),
		newAPI(kmsg.ListTransactions, 0, 2, maxRequestBytes, listTransactionsRule, inTurn((*connection).listTransactions)).describing(),
	}
}

// toTransactions admits requests that a coordinator answers as they are.
func toTransactions[Q kmsg.Request, R kmsg.Response](ask func(*txn.Node, Q, func(R))) func(*connection, *call) error {
	return inTurn(func(c *connection, request Q) (kmsg.Response, error) {
		return askOnce(c, c.backend.WithTransactions, request, ask)
	})
}
