package kafka

// Clients may send a Produce of 100 MiB, which is more than a small node has for a request. To close the
// connection would only have them send it again. So the frame holds as much as fits, and the
// rest is read past: its batches are refused one by one, for good only if they could never fit.

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/service"
)

// lookAheadBytes is enough for all that comes between two batches. A count is believed only if as many bytes follow it.
const lookAheadBytes = maxWrites

var errRequestFull = kafkaerr.New(kerr.NotEnoughReplicas, "the request's other batches took all the memory that the node has for one: send this batch again")

// A surplus passes what did not fit in a call's frame through a window. It does nothing for any other call.
type surplus struct {
	connection *connection
	call       *call
	// window is nil until the decoder has left the frame.
	window []byte
	// err is why the connection could not be read.
	err error
}

func (c *connection) surplusOf(call *call) (s surplus, err error) {
	if call.surplusBytes > 0 {
		err = c.charge(call, 2*lookAheadBytes)
	}
	return surplus{connection: c, call: call}, err
}

// lookAhead makes sure that body has lookAheadBytes, or all that is left.
func (s *surplus) lookAhead(body *kbin.Reader) {
	if s.call.surplusBytes == 0 || len(body.Src) >= lookAheadBytes || s.err != nil || !body.Ok() {
		return
	}
	if s.window == nil {
		s.window = make([]byte, 2*lookAheadBytes)
	}
	kept := copy(s.window, body.Src)
	more := min(len(s.window)-kept, s.call.surplusBytes)
	if s.err = s.connection.receive(s.window[kept : kept+more]); s.err != nil {
		body.Src = nil
		return
	}
	body.Src, s.call.surplusBytes = s.window[:kept+more], s.call.surplusBytes-more
}

// readBatch gives a write its batch if the frame has it whole. Of any other it gives only what the header says.
func (s *surplus) readBatch(body *kbin.Reader, size int, write *service.Write) {
	switch {
	case size < 0:
	case s.window == nil && size <= len(body.Src), size > len(body.Src)+s.call.surplusBytes: // The second fails body.
		write.Batch = body.Span(size)
	default:
		if header := batch.Batch(body.Src); min(size, len(header)) >= batch.HeaderBytes {
			write.Records, write.Bytes, write.Sent = header.Count(), int32(size), partition.SentAs(header)
		}
		for size > len(body.Src) && s.err == nil && body.Ok() {
			size, body.Src = size-len(body.Src), nil
			s.lookAhead(body)
		}
		body.Span(size)
	}
	s.lookAhead(body)
}

// refuseSurplus asks again only for a batch that would fit at the head of a request.
func (s *Server) refuseSurplus(batchBytes int) *kerr.Error {
	switch most := s.maxRequestBytes - lookAheadBytes; {
	case batchBytes <= most:
		return errRequestFull
	case most >= batch.MaxBytes:
		return service.CheckSize(batchBytes, batch.MaxBytes)
	default:
		return kafkaerr.New(kerr.MessageTooLarge, "the batch has %d bytes, and the node has memory for %d: send smaller batches, or raise --memory", batchBytes, most)
	}
}
