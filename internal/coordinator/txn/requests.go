package txn

import (
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// fencedCode is code, for a client that may predate PRODUCER_FENCED.
func fencedCode(err *kerr.Error, knowsFenced bool) int16 {
	if kafkaerr.Code(err) == kerr.ProducerFenced.Code && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return kafkaerr.Code(err)
}

// Init answers InitProducerId for a transactional id. When it succeeds, the
// id's earlier transactions have ended at every participant.
func (n *Node) Init(r *kmsg.InitProducerIDRequest, done func(*kmsg.InitProducerIDResponse)) {
	was, given := Producer{r.ProducerID, r.ProducerEpoch}, nobody
	timeout := time.Duration(r.TransactionTimeoutMillis) * time.Millisecond
	answer := func(err *kerr.Error) {
		if err != nil {
			given = nobody
		}
		done(&kmsg.InitProducerIDResponse{ErrorCode: fencedCode(err, r.Version >= 4), ProducerID: given.ID, ProducerEpoch: given.Epoch})
	}
	if timeout <= 0 || timeout > MaxTimeout {
		answer(kerr.InvalidTransactionTimeout)
		return
	}
	n.serve(&request{id: *r.TransactionalID, afterMarkers: true, answer: answer, decide: func(t *live) *kerr.Error {
		refusal := t.init(was, timeout)
		given = t.producer
		return refusal
	}})
}

// enlist is answered after the last transaction's markers, which travel while its entry is written.
// A participant that lacked its marker would take the new transaction's writes for the old one's.
func (n *Node) enlist(id string, p Producer, participants []participant, done func(*kerr.Error)) {
	n.serve(&request{id: id, afterMarkers: true, answer: done, decide: func(t *live) *kerr.Error { return t.enlist(p, participants) }})
}

// AddPartitions answers AddPartitionsToTxn, in the versions that clients send. It adds all or none.
func (n *Node) AddPartitions(r *kmsg.AddPartitionsToTxnRequest, done func(*kmsg.AddPartitionsToTxnResponse)) {
	answer := func(err *kerr.Error) {
		response := new(kmsg.AddPartitionsToTxnResponse)
		for _, t := range r.Topics {
			topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				result := fencedCode(err, r.Version >= 2)
				if _, known := n.partition(t.Topic, index); err == kerr.UnknownTopicOrPartition && known {
					result = kerr.OperationNotAttempted.Code
				}
				topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: result})
			}
			response.Topics = append(response.Topics, topic)
		}
		done(response)
	}
	try := func() bool {
		var participants []participant
		for _, t := range r.Topics {
			for _, index := range t.Partitions {
				p, known := n.partition(t.Topic, index)
				if !known {
					return false
				}
				participants = append(participants, p)
			}
		}
		n.enlist(r.TransactionalID, Producer{r.ProducerID, r.ProducerEpoch}, participants, answer)
		return true
	}
	if !try() { // The partition may only be new.
		n.engine.Replica(engine.DirectoryGroup).Barrier(coordinator.LookupTimeout, func(error) {
			if !try() {
				answer(kerr.UnknownTopicOrPartition)
			}
		})
	}
}

func (n *Node) partition(name string, index int32) (_ participant, known bool) {
	topic := n.topics.Topic(name, uuid.Nil)
	if topic == nil || index < 0 || int(index) >= len(topic.Groups) {
		return participant{}, false
	}
	return participant{partition: topic.Groups[index]}, true
}

// AddOffsets answers AddOffsetsToTxn.
func (n *Node) AddOffsets(r *kmsg.AddOffsetsToTxnRequest, done func(*kmsg.AddOffsetsToTxnResponse)) {
	answer := func(err *kerr.Error) { done(&kmsg.AddOffsetsToTxnResponse{ErrorCode: fencedCode(err, r.Version >= 2)}) }
	if refusal := group.CheckID(r.Group); refusal != nil {
		answer(refusal)
		return
	}
	n.enlist(r.TransactionalID, Producer{r.ProducerID, r.ProducerEpoch}, []participant{{group: r.Group}}, answer)
}

// End answers EndTxn once the decision is committed. The markers follow.
func (n *Node) End(r *kmsg.EndTxnRequest, done func(*kmsg.EndTxnResponse)) {
	var next Producer
	n.serve(&request{
		id: r.TransactionalID,
		decide: func(t *live) *kerr.Error {
			if t.overlay.pauseTimer != nil && len(t.open) > 0 { // An abort waits too, so that it overtakes no commit.
				return errPaused
			}
			refusal := t.finish(Producer{r.ProducerID, r.ProducerEpoch}, r.Commit, r.Version >= 5)
			next = t.producer
			return refusal
		},
		answer: func(err *kerr.Error) {
			if err != nil {
				next = nobody
			}
			done(&kmsg.EndTxnResponse{ErrorCode: fencedCode(err, r.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch})
		},
	})
}

// CommitOffsets answers TxnOffsetCommit, on the node that coordinates the group.
func (n *Node) CommitOffsets(r *kmsg.TxnOffsetCommitRequest, done func(*kmsg.TxnOffsetCommitResponse)) {
	commit := &kmsg.OffsetCommitRequest{Version: 9, Group: r.Group, Generation: r.Generation, MemberID: r.MemberID, InstanceID: r.InstanceID}
	for _, t := range r.Topics {
		topic := kmsg.OffsetCommitRequestTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
			})
		}
		commit.Topics = append(commit.Topics, topic)
	}
	writer := Writer{ID: r.TransactionalID, Enlists: r.Version >= 5, KnowsAbortable: r.Version >= 4}
	n.local.Groups(r.Group).CommitPending(commit, r.ProducerID, func(checked func(int64, *kerr.Error)) {
		n.check(writer, Producer{r.ProducerID, r.ProducerEpoch}, participant{group: r.Group}, kerr.CoordinatorLoadInProgress, checked)
	}, func(result *kmsg.OffsetCommitResponse) {
		response := new(kmsg.TxnOffsetCommitResponse)
		for _, t := range result.Topics {
			topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
			}
			response.Topics = append(response.Topics, topic)
		}
		done(response)
	})
}
