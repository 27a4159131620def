package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/service"
)

const transactionalID = "payments"

// A transactor sends a transactional producer's requests, one by one, to a node that serves them all.
type transactor struct {
	*wire
	topic      service.TopicRef
	producerID int64
	epoch      int16
}

func (w *wire) newTransactor(version int16, topic service.TopicRef) *transactor {
	w.t.Helper()
	_, code := w.findCoordinator(4, 1, transactionalID)
	wantCode(w.t, "FindCoordinator", code, nil)
	r := ask[*kmsg.InitProducerIDResponse](w, &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: new(transactionalID), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1,
	})
	wantCode(w.t, "InitProducerId", r.ErrorCode, nil)
	return &transactor{w, topic, r.ProducerID, r.ProducerEpoch}
}

func (x *transactor) add(version int16, partitions ...int32) int16 {
	return ask[*kmsg.AddPartitionsToTxnResponse](x.wire, &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: transactionalID, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: x.topic.Name, Partitions: partitions}},
	}).Topics[0].Partitions[0].ErrorCode
}

// writing sends value i to partition i.
func (x *transactor) writing(version int16, sequence int32, values ...string) *kmsg.ProduceRequest {
	var batches [][]byte
	for _, value := range values {
		batches = append(batches, batchtest.Encode(kmsg.RecordBatch{
			Magic: 2, Attributes: batchtest.Transactional, ProducerID: x.producerID, ProducerEpoch: x.epoch, FirstSequence: sequence,
			NumRecords: 1, Records: batchtest.EncodeRecords(kmsg.Record{Value: []byte(value)}),
		}))
	}
	request := produceRequest(version, x.topic, batches...)
	request.TransactionID = new(transactionalID)
	return request
}

func (x *transactor) end(version int16, commit bool) int16 {
	r := ask[*kmsg.EndTxnResponse](x.wire, &kmsg.EndTxnRequest{Version: version, TransactionalID: transactionalID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit})
	if r.ErrorCode == 0 && version >= 5 {
		x.producerID, x.epoch = r.ProducerID, r.ProducerEpoch
	}
	return r.ErrorCode
}

func (x *transactor) commitOffset(version int16, offset int64) int16 {
	return ask[*kmsg.TxnOffsetCommitResponse](x.wire, &kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: transactionalID, Group: "readers", ProducerID: x.producerID, ProducerEpoch: x.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: x.topic.Name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (x *transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	return ask[*kmsg.DescribeTransactionsResponse](x.wire, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transactionalID}}).TransactionStates[0]
}

func (x *transactor) awaitState(state string) {
	x.t.Helper()
	eventually(x.t, state, func() bool { return x.describe().State == state })
}

// wantCommitted checks what a read_committed consumer reads, in any order. It reads each partition
// up to a record that it writes itself, which an open transaction would keep from it.
func (c cluster) wantCommitted(topic service.TopicRef, partitions int32, want ...string) {
	c.t.Helper()
	client, last := c.client(kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.RecordPartitioner(kgo.ManualPartitioner())), "."
	for i := range partitions {
		wantEqual(c.t, "the last record", client.ProduceSync(bounded(c.t), &kgo.Record{Topic: topic.Name, Partition: i, Value: []byte(last)}).FirstErr(), nil)
	}
	var got []string
	for ctx := bounded(c.t); partitions > 0; {
		fetches := client.PollFetches(ctx)
		wantEqual(c.t, "Fetch", fetches.Err(), nil)
		for record := range fetches.RecordsAll() {
			if value := string(record.Value); value == last {
				partitions--
			} else {
				got = append(got, value)
			}
		}
	}
	wantEqual(c.t, "what is committed", strings.Join(slices.Sorted(slices.Values(got)), " "), strings.Join(slices.Sorted(slices.Values(want)), " "))
}

func startTransactor(t *testing.T, partitions int32) (cluster, *transactor) {
	c := startCluster(t, 1)
	w := c.dial(1)
	return c, w.newTransactor(5, w.createTopic(partitions))
}

func TestTransactionAPIsInEveryVersion(t *testing.T) {
	c, x := startTransactor(t, 1)
	x.findCoordinator(4, 0, "readers")
	var want []string
	write := func(version int16) {
		want = append(want, fmt.Sprint("v", len(want)))
		wantCode(t, "Produce", x.produce(x.writing(version, 0, want[len(want)-1])).ErrorCode, nil)
	}
	x.eachVersion(kmsg.InitProducerID, func(version int16) {
		old := x
		x = x.newTransactor(version, x.topic)
		wantEqual(t, "the epoch", x.epoch, old.epoch+1)
	})
	x.eachVersion(kmsg.Produce, func(version int16) {
		switch refusal := kerr.InvalidTxnState; version {
		case 11:
			refusal = kerr.TransactionAbortable
			fallthrough
		case 3, 4, 5, 6, 7, 8, 9, 10:
			wantCode(t, "before it is added", x.produce(x.writing(version, 0, "stray")).ErrorCode, refusal)
			wantCode(t, "AddPartitionsToTxn", x.add(version%4, 0), nil)
		}
		write(version)
		wantCode(t, "EndTxn", x.end(5, true), nil)
	})
	x.eachVersion(kmsg.EndTxn, func(version int16) {
		x = x.newTransactor(5, x.topic)
		write(12)
		wantCode(t, "EndTxn", x.end(version, true), nil)
	})
	x.eachVersion(kmsg.TxnOffsetCommit, func(version int16) {
		if version < 5 {
			wantCode(t, "AddOffsetsToTxn", ask[*kmsg.AddOffsetsToTxnResponse](x.wire, &kmsg.AddOffsetsToTxnRequest{
				Version: version, TransactionalID: transactionalID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: "readers",
			}).ErrorCode, nil)
		}
		wantCode(t, "TxnOffsetCommit", x.commitOffset(version, int64(version)), nil)
		fetch := func() kmsg.OffsetFetchResponseTopicPartition {
			return ask[*kmsg.OffsetFetchResponse](x.wire, &kmsg.OffsetFetchRequest{Version: 7, Group: "readers", RequireStable: true}).Topics[0].Partitions[0]
		}
		wantCode(t, "a stable fetch", fetch().ErrorCode, kerr.UnstableOffsetCommit)
		wantCode(t, "EndTxn", x.end(5, true), nil)
		x.awaitState("CompleteCommit")
		wantEqual(t, "the offset", fetch().Offset, int64(version))
	})
	c.wantCommitted(x.topic, 1, want...)
}

func TestBatchesKeepTheirOrderWhileTheFirstIsChecked(t *testing.T) {
	_, x := startTransactor(t, 1)
	requests := []kmsg.Request{x.writing(12, 0, "a"), x.writing(12, 1, "b"), x.writing(12, 2, "c")}
	x.send(requests...)
	for i, request := range requests {
		wantEqual(t, "the offset", receive[*kmsg.ProduceResponse](x.wire, request).Topics[0].Partitions[0].BaseOffset, int64(i))
	}
}

// https://jepsen.io/analyses/bufstream-0.1.0
func TestLateEndTxnTearsNoTransaction(t *testing.T) {
	c, x := startTransactor(t, 1)
	x.produce(x.writing(12, 0, "first"))
	late := *x
	wantCode(t, "the commit's retry", x.end(5, true), nil)
	x.produce(x.writing(12, 0, "half"))
	wantCode(t, "the late commit", late.end(5, true), kerr.ProducerFenced)
	wantCode(t, "a late write", x.produce(late.writing(12, 1, "late")).ErrorCode, kerr.InvalidProducerEpoch)
	x.produce(x.writing(12, 1, "rest"))
	wantCode(t, "abort", x.end(5, false), nil)
	c.wantCommitted(x.topic, 1, "first")
}

// https://github.com/redpanda-data/redpanda/issues/6018
func TestOpenTransactionOutlivesItsCoordinatorAndPartition(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"first": kversion.V3_7_0(), "second": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			c, ctx := startCluster(t, 3), bounded(t)
			topic := c.dial(1).createTopic(1)
			client := c.client(kgo.TransactionalID(transactionalID), kgo.MaxVersions(versions), kgo.DefaultProduceTopic(topic.Name))
			wantEqual(t, "begin", client.BeginTransaction(), nil)
			wantEqual(t, "write", client.ProduceSync(ctx, kgo.StringRecord("kept")).FirstErr(), nil)
			for node := range int32(3) {
				c.stop(node + 1)
				c.restart(node + 1)
			}
			id, epoch, _ := client.ProducerID(ctx)
			added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch, Group: "readers"}).RequestWith(ctx, client)
			wantEqual(t, "AddOffsetsToTxn", err == nil && added.ErrorCode == 0, true)
			_, err = (&kmsg.TxnOffsetCommitRequest{TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch, Group: "readers", Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
				{Topic: topic.Name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 7}}},
			}}).RequestWith(ctx, client)
			wantEqual(t, "TxnOffsetCommit", err, nil)
			wantEqual(t, "commit", client.EndTransaction(ctx, kgo.TryCommit), nil)
			_, after, _ := client.ProducerID(ctx)
			wantEqual(t, "the epoch has risen", after > epoch, name == "second")
			c.wantCommitted(topic, 1, "kept")
			eventually(t, "the offset", func() bool {
				offsets, _ := kadm.NewClient(client).FetchOffsets(ctx, "readers")
				return offsets[topic.Name][0].At == 7
			})
		})
	}
}

func TestDeletedTopicHangsNoTransaction(t *testing.T) {
	_, x := startTransactor(t, 1)
	wantCode(t, "Produce", x.produce(x.writing(12, 0, "a")).ErrorCode, nil)
	wantCode(t, "DeleteTopics", ask[*kmsg.DeleteTopicsResponse](x.wire, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{x.topic.Name}}).Topics[0].ErrorCode, nil)
	wantCode(t, "commit", x.end(5, true), nil)
	x.topic = x.createTopic(1)
	wantCode(t, "the next transaction", x.produce(x.writing(12, 0, "b")).ErrorCode, nil)
}

func (x *transactor) writeMarker(version int16, commit bool) int16 {
	return ask[*kmsg.WriteTxnMarkersResponse](x.wire, &kmsg.WriteTxnMarkersRequest{Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: x.producerID, ProducerEpoch: x.epoch, Committed: commit, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: x.topic.Name, Partitions: []int32{0}}},
	}}}).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestOperatorAbortsAWholeTransactionAndCommitsNone(t *testing.T) {
	c, x := startTransactor(t, 2)
	x.eachVersion(kmsg.WriteTxnMarkers, func(version int16) {
		x = x.newTransactor(5, x.topic)
		wantCode(t, "with none open", x.writeMarker(version, false), kerr.InvalidTxnState)
		wantCode(t, "Produce", x.produce(x.writing(12, 0, "a", "b")).ErrorCode, nil)
		wantCode(t, "an order to commit", x.writeMarker(version, true), kerr.InvalidRequest)
		wantCode(t, "an order to abort", x.writeMarker(version, false), nil)
		wantCode(t, "the producer's commit", x.end(5, true), kerr.ProducerFenced)
	})
	c.wantCommitted(x.topic, 2)
}

func TestEveryReplicaDescribesAnOpenTransaction(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	client := c.client(kgo.TransactionalID(transactionalID), kgo.DefaultProduceTopic(topic.Name))
	wantEqual(t, "begin", client.BeginTransaction(), nil)
	wantEqual(t, "write", client.ProduceSync(bounded(t), kgo.StringRecord("open")).FirstErr(), nil)
	for node := range int32(3) {
		w := c.dial(node + 1)
		eventually(t, "the topic", func() bool { return w.describe(topic).ErrorCode == 0 })
		described := ask[*kmsg.DescribeProducersResponse](w, &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic.Name, Partitions: []int32{0}}}}).Topics[0].Partitions[0]
		wantCode(t, "DescribeProducers", described.ErrorCode, nil)
		wantEqual(t, "where it starts", described.ActiveProducers[0].CurrentTxnStartOffset, 0)
	}
}

func TestDescribeAndListTransactions(t *testing.T) {
	_, x := startTransactor(t, 3)
	wantCode(t, "AddPartitionsToTxn", x.add(3, 2, 0), nil)
	d := x.describe()
	wantEqual(t, "the description", fmt.Sprintln(d.State, d.TimeoutMillis, d.ProducerID, d.StartTimestamp > 0, d.Topics[0].Topic, d.Topics[0].Partitions),
		fmt.Sprintln("Ongoing 60000", x.producerID, "true events [0 2]"))
	for want, change := range map[string]func(*kmsg.ListTransactionsRequest){
		"0 1 []": func(r *kmsg.ListTransactionsRequest) {
			r.TransactionalIDPattern, r.ProducerIDFilters = new("pay.*"), []int64{x.producerID}
		},
		"0 1 [Open]": func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Open", "Ongoing"} },
		"0 0 [Shut]": func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Shut"} },
		"0 0 [a]": func(r *kmsg.ListTransactionsRequest) {
			r.StateFilters, r.TransactionalIDPattern = []string{"a", "Ongoing"}, new("pay")
		},
		"0 0 []":   func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 60_000 },
		"128 0 []": func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new("(") },
	} {
		request := kmsg.NewPtrListTransactionsRequest()
		request.Version = 2
		change(request)
		r := ask[*kmsg.ListTransactionsResponse](x.wire, request)
		wantEqual(t, "the code, count and unknown states", fmt.Sprint(r.ErrorCode, len(r.TransactionStates), r.UnknownStateFilters), want)
	}
	x.eachVersion(kmsg.ListTransactions, func(version int16) {
		r := ask[*kmsg.ListTransactionsResponse](x.wire, &kmsg.ListTransactionsRequest{Version: version, DurationFilterMillis: -1})
		wantEqual(t, "the id", r.TransactionStates[0].TransactionalID, transactionalID)
	})
}
