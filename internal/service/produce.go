package service

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/partition"
)

// minProduceTimeout keeps a client that asks for no wait from learning nothing.
const minProduceTimeout = time.Second

// A producing is a Produce under way.
type producing struct {
	service *Service
	// request is nil once it has been answered.
	request *Produce
	writes  []pendingWrite
	left    int
	timer   *engine.Timer
}

type pendingWrite struct {
	*producing
	// write is nil once it has its outcome.
	write     *Write
	partition *partition.Partition
	minInSync int
}

// Recompression returns how a topic stores batches, unless it is as they are sent. It does not block.
func (s *Service) Recompression(topic TopicRef) (controller.Recompression, bool) {
	return s.controller.Recompression(topic.Name, topic.ID)
}

// Produce starts a request's writes, after those of every earlier call.
func (s *Service) Produce(request *Produce) {
	p := &producing{service: s, request: request, writes: make([]pendingWrite, len(request.Writes))}
	if s.host.Post(p.start) {
		return
	}
	for i := range request.Writes {
		w := &request.Writes[i]
		w.Err, w.BaseOffset, w.Leader = kerr.NotLeaderForPartition, -1, Leader{Broker: Broker{ID: -1}, Epoch: -1}
	}
	request.Done()
}

func (p *producing) start() {
	p.left = len(p.writes) + 1
	anyHeld := false
	for i := range p.writes {
		w := &p.writes[i]
		w.producing, w.write = p, &p.request.Writes[i]
		if refusal := w.admit(); refusal != nil {
			w.Written(-1, refusal)
		} else if w.partition.Produce(w) {
			anyHeld = true
		}
	}
	if !anyHeld && p.request.Copied != nil {
		p.request.Copied()
	}
	p.timer = p.service.engine.After(max(p.request.Timeout, minProduceTimeout), func() {
		for i := range p.writes {
			p.writes[i].Written(-1, kerr.RequestTimedOut)
		}
	})
	p.countDown()
}

func (w *pendingWrite) admit() *kerr.Error {
	found, err := w.service.locate(w.write.PartitionRef)
	w.partition = found.replica
	switch {
	case err != nil:
		return cmp.Or(controller.CheckNotInternal(w.write.Topic.Name), err)
	case w.write.Err != nil:
		return w.write.Err
	case w.partition == nil:
		return kerr.NotLeaderForPartition
	default:
		if w.minInSync = found.topic.Settings.MinInSync; w.minInSync > 1 { // As in Kafka, it asks for no more replicas than there are.
			w.minInSync = min(w.minInSync, replicasOf(w.service.engine.Directory().Groups[found.group]))
		}
		if err := CheckSize(len(w.write.Batch), found.topic.Settings.MaxBatchBytes); err != nil {
			return err
		}
		return checkRecords(w.write, &found.topic.Settings, w.service.engine.UnixMilli())
	}
}

// CheckSize holds a batch to its topic's MaxBatchBytes.
func CheckSize(bytes, maxBytes int) *kerr.Error {
	switch {
	case bytes <= maxBytes:
		return nil
	case maxBytes == batch.MaxBytes:
		return kafkaerr.New(kerr.MessageTooLarge, "the batch has %d bytes, and none may have more than %d, whatever max.message.bytes says", bytes, maxBytes)
	default:
		return kafkaerr.New(kerr.MessageTooLarge, "the batch has %d bytes, and the topic's max.message.bytes is %d", bytes, maxBytes)
	}
}

// replicasOf leaves out those by which a move grows a partition. Writes would else stop for as long as they are copied.
func replicasOf(g engine.GroupRecord) int {
	if g.Move != nil {
		return min(len(g.Voters), len(g.Move.From))
	}
	return len(g.Voters)
}

func checkRecords(write *Write, settings *controller.Settings, now int64) *kerr.Error {
	switch oldest, newest := write.Summary.Oldest, batch.Batch(write.Batch).MaxTimestamp(); {
	case int(write.Summary.InflatedBytes) > settings.MaxInflatedBytes:
		return kafkaerr.New(kerr.InvalidRecord,
			"a record decompresses to %d bytes, and the topic's max.decompressed.message.bytes is %d", write.Summary.InflatedBytes, settings.MaxInflatedBytes)
	case settings.Log.Compact && write.Summary.KeylessAt >= 0:
		write.Culprit = new(write.Summary.KeylessAt)
		return kafkaerr.New(kerr.InvalidRecord, "the topic is compacted, so every record needs a key")
	case settings.Log.LogAppendTime:
		return nil
	case newest > now && newest-now > settings.MaxAheadMs:
		write.Culprit = new(write.Summary.NewestAt)
		return kafkaerr.New(kerr.InvalidTimestamp,
			"timestamp %d is more than %d ms (message.timestamp.after.max.ms) ahead of the broker's %d", newest, settings.MaxAheadMs, now)
	case oldest < now-settings.MaxBehindMs:
		write.Culprit = new(write.Summary.OldestAt)
		return kafkaerr.New(kerr.InvalidTimestamp,
			"timestamp %d is more than %d ms (message.timestamp.before.max.ms) behind the broker's %d", oldest, settings.MaxBehindMs, now)
	default:
		return nil
	}
}

// Stamped is told the time that the partition gave the records.
func (w *pendingWrite) Stamped(appendTime int64) {
	if w.write != nil {
		w.write.AppendTime = appendTime
	}
}

// Batch checks min.insync.replicas, since a write may wait long after it is admitted.
func (w *pendingWrite) Batch() batch.Batch {
	if w.minInSync > 1 && w.partition.Epoch() >= 0 && w.minInSync > len(w.service.engine.Leadership(w.partition.Replica().ID()).InSync) {
		w.Written(-1, kerr.NotEnoughReplicas)
	}
	if w.write == nil {
		return nil
	}
	return w.write.Batch
}

// Verify implements partition.TransactionalWrite.
func (w *pendingWrite) Verify(done func(int64, *kerr.Error)) {
	b := batch.Batch(w.write.Batch)
	w.service.transactions().Verify(w.request.Transactor, txn.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}, w.partition.Replica().ID(), done)
}

// EpochPerTransaction implements partition.TransactionalWrite.
func (w *pendingWrite) EpochPerTransaction() bool {
	return w.request != nil && w.request.Transactor.Enlists
}

func (w *pendingWrite) Written(base partition.Offset, err *kerr.Error) {
	write := w.write
	if write == nil {
		return
	}
	w.write, write.Err, write.BaseOffset, write.StartOffset = nil, err, int64(base), -1
	if kafkaerr.Code(err) == kerr.NotLeaderForPartition.Code {
		write.Leader = w.service.leaderHint(write.PartitionRef)
	} else if w.partition != nil {
		write.StartOffset = int64(w.partition.Start()) // By this a refused producer can tell that its records have expired.
	}
	if err != nil && w.partition != nil && write.Records > 0 {
		w.partition.Missed(write.Sent)
	} else if err != nil && err.Retriable {
		w.request.Connection.endStretch()
	}
	w.countDown()
}

func (p *producing) countDown() {
	if p.left--; p.left == 0 {
		p.timer.Stop()
		done := p.request.Done
		p.request = nil
		done()
	}
}
