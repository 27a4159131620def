package kafka

// Produce, versions 3 to 13. Leader hints from 10, the second transaction protocol from 12, topic ids from 13.
//
// Every acks value waits for a majority. With acks=0 nothing is answered, and a
// failure closes the connection so that the client refreshes its metadata.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	maxWrites = 1 << 16
	// writeCostBytes estimates the memory of a write and its answer, without the batch.
	writeCostBytes = 384
)

var errAcks = kafkaerr.New(kerr.InvalidRequiredAcks, "acks must be -1, 0 or 1")

// A produce is a Produce request in flight.
type produce struct {
	service.Produce
	acks int16
	// all is the request's writes, of which Writes has those that the user may make.
	all []service.Write
}

func (c *connection) admitProduce(call *call) error {
	p := new(produce)
	p.Connection = &c.writes
	if err := c.decodeProduce(call, p); err != nil {
		return err
	}
	if _, err := c.authorize(call, p); err != nil {
		return err
	}
	recompression := c.planRecompression(p.all)
	if err := c.charge(call, recompression.roomBytes); err != nil {
		return err
	}
	c.requests.settle() // The rest may take long, and needs no more memory.
	if err := p.validate(c.server, call.version); err != nil {
		return err
	}
	if err := recompression.run(c.server.ctx, p.Writes); err != nil {
		return err
	}
	c.refund(call, recompression.roomBytes-recompression.usedBytes)
	// The batches are paid for until Done, which bounds the records that await a majority.
	batchBytes := cap(call.frame.bytes) + recompression.usedBytes
	p.Copied = func() {
		for i := range p.Writes {
			p.Writes[i].Batch = nil
		}
		call.frame.recycle()
		call.frame = nil
	}
	p.Done = func() {
		if call.frame != nil {
			p.Copied()
		}
		c.refund(call, batchBytes)
		c.markReady(call)
	}
	call.answer = func() error { return c.answerProduce(call, p) }
	if err := c.enqueue(call); err != nil {
		return err
	}
	if err := c.awaitTurns(); err != nil {
		return err
	}
	if len(p.Writes) == 0 {
		p.Done()
	} else {
		c.backend.Produce(&p.Produce)
	}
	return nil
}

// decodeProduce does without kmsg, which allocates for a count before anyone can
// check it: in a frame this large, that could be gigabytes.
func (c *connection) decodeProduce(call *call, p *produce) error {
	body := call.body()
	p.Transactor = txn.Writer{ID: string(readText(call, &body)), Enlists: call.version >= 12, KnowsAbortable: call.version >= 11}
	p.acks = body.Int16()
	p.Timeout = timeout(body.Int32())
	rest, err := c.surplusOf(call)
	if err != nil {
		return err
	}
	for topics := readCount(call, &body); topics > 0 && body.Ok(); topics-- {
		var topic service.TopicRef
		if call.version >= 13 {
			topic.ID = body.Uuid()
		} else {
			topic.Name = string(readText(call, &body))
		}
		partitions := readCount(call, &body)
		if most := min(maxWrites, c.server.maxItems()); len(p.all)+partitions > most {
			return call.malformed(fmt.Errorf("more than %d partitions", most))
		}
		if err := c.charge(call, len(topic.Name)+partitions*writeCostBytes); err != nil {
			return err
		}
		p.all = slices.Grow(p.all, partitions)
		for range partitions {
			write := service.Write{PartitionRef: service.PartitionRef{Topic: topic, Partition: body.Int32()}, StartOffset: -1}
			rest.readBatch(&body, readLength(call, &body), &write)
			call.skipTags(&body)
			p.all = append(p.all, write)
		}
		call.skipTags(&body)
		rest.lookAhead(&body)
	}
	if call.skipTags(&body); rest.err != nil {
		return rest.err
	}
	if err := body.Complete(); err != nil {
		return call.malformed(err)
	}
	if call.surplusBytes > 0 {
		return call.malformed(errors.New("bytes follow its last field"))
	}
	return nil
}

// readLength returns how many bytes follow, or less than 0 for null.
func readLength(call *call, body *kbin.Reader) int {
	if call.flexible() {
		return int(body.Uvarint()) - 1
	}
	return int(body.Int32())
}

// readText returns a string's bytes, or none if it is null.
func readText(call *call, body *kbin.Reader) []byte {
	if call.flexible() {
		return body.CompactNullableBytes()
	}
	return body.Span(max(0, int(body.Int16())))
}

// readCount returns an array's length, which is at most the bytes that are left.
func readCount(call *call, body *kbin.Reader) int {
	if call.flexible() {
		return max(0, int(body.CompactArrayLen()))
	}
	return max(0, int(body.ArrayLen()))
}

// validate gives up when the server stops, since a small request can take minutes to decompress.
func (p *produce) validate(server *Server, version int16) error {
	if p.Writes = p.all; slices.ContainsFunc(p.all, failed) {
		p.Writes = slices.DeleteFunc(slices.Clone(p.all), failed)
		for i := range p.all {
			p.all[i].Batch = nil
		}
	}
	for i := range p.Writes {
		if err := server.ctx.Err(); err != nil {
			return err
		}
		if write := &p.Writes[i]; p.acks < -1 || p.acks > 1 {
			write.Err = errAcks
		} else if write.Batch == nil && write.Bytes > 0 {
			write.Err = server.refuseSurplus(int(write.Bytes))
		} else if write.Summary, write.Err = batch.Inspect(write.Batch, version); write.Err == nil {
			b := batch.Batch(write.Batch)
			write.Records, write.Bytes, write.Sent = b.Count(), int32(len(b)), partition.SentAs(b)
		}
	}
	return nil
}

func failed(write service.Write) bool { return write.Err != nil }

// outcomes returns every write with its outcome, in the request's order.
func (p *produce) outcomes() []service.Write {
	if entered := p.Writes; len(entered) < len(p.all) {
		for i := range p.all {
			if p.all[i].Err == nil {
				p.all[i], entered = entered[0], entered[1:]
			}
		}
	}
	return p.all
}

func (c *connection) answerProduce(call *call, p *produce) error {
	writes := p.outcomes()
	c.server.traffic.Produced(writes)
	if p.acks == 0 {
		if i := slices.IndexFunc(writes, failed); i >= 0 {
			return fmt.Errorf("a write with acks=0 failed: %w", writes[i].Err)
		}
		return nil
	}
	response := kmsg.NewPtrProduceResponse()
	response.ThrottleMillis = call.throttleMillis(0)
	partitions := make([]kmsg.ProduceResponseTopicPartition, len(writes))
	hints := leaderHints{listener: c.listener.Name}
	first := 0
	for i := range writes {
		write := &writes[i]
		partitions[i] = produceAnswer(write, call.version, &hints)
		if i+1 == len(writes) || writes[i+1].Topic != write.Topic {
			response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{
				Topic: write.Topic.Name, TopicID: write.Topic.ID, Partitions: partitions[first : i+1],
			})
			first = i + 1
		}
	}
	for _, broker := range hints.brokers {
		response.Brokers = append(response.Brokers, kmsg.ProduceResponseBroker{
			NodeID: broker.ID, Host: broker.Host, Port: broker.Port, Rack: nullable(broker.Rack),
		})
	}
	return c.respond(call, response)
}

func produceAnswer(write *service.Write, version int16, hints *leaderHints) kmsg.ProduceResponseTopicPartition {
	answer := kmsg.NewProduceResponseTopicPartition()
	answer.Partition, answer.LogStartOffset = write.Partition, write.StartOffset
	if write.Err == nil {
		answer.BaseOffset, answer.LogAppendTime = write.BaseOffset, cmp.Or(write.AppendTime, -1)
		return answer
	}
	answer.BaseOffset = -1
	answer.ErrorCode, answer.ErrorMessage = write.Err.Code, errorMessage(write.Err)
	if write.Culprit != nil {
		answer.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: *write.Culprit, ErrorMessage: answer.ErrorMessage}}
	}
	if version < 4 && write.Err.Code == kerr.KafkaStorageError.Code {
		answer.ErrorCode = kerr.NotLeaderForPartition.Code // The client predates that code.
	}
	if version >= 10 && hints.add(write.Err, write.Leader) {
		answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = write.Leader.ID, write.Leader.Epoch
	}
	return answer
}
