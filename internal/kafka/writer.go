package kafka

import (
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	// minSpliceBytes is where a piece of its own becomes cheaper than a copy.
	minSpliceBytes = 2 << 10
	// maxPooledOutputBytes is the largest output buffer that is used again.
	maxPooledOutputBytes = 4 << 20
)

// write answers the calls in order. After a failure it goes on, without
// sending, because each call must still give its memory back.
func (c *connection) write() {
	defer c.abort()
	for call := c.nextReady(); call != nil; call = c.nextReady() {
		err := call.answer()
		call.api.latency.Observe(time.Since(c.server.born) - call.arrived)
		c.unanswered.Add(-1)
		c.allowedBytes.Add(-int32(call.freeBytes))
		large := c.pending != nil && c.pending.size() > c.allowanceBytes
		if large && !c.reservation().holds() && !c.tryReserve(c.pending.size()) {
			c.flush() // The request goes on paying, or clients that never read could each leave such a response behind.
		}
		c.refund(call, call.costBytes)
		if err != nil || large || c.reservation().holds() {
			c.flush()
		}
		if err != nil && c.ctx.Err() == nil {
			c.server.logger.Debug("closing a Kafka connection", "client", c.socket.RemoteAddr(), "error", err)
			c.abort()
		}
	}
	c.flush()
}

// nextReady returns the next call once it is ready, or nil at the end. It sends
// only when it would have to wait, so responses that are ready share one write.
func (c *connection) nextReady() *call {
	var next *call
	for {
		if next == nil {
			select {
			case next = <-c.queue:
				if next == nil {
					return nil
				}
			default:
			}
		}
		if next != nil && next.ready.Load() {
			return next
		}
		c.flush()
		select {
		case <-c.wake:
		case <-c.server.ctx.Done():
			return nil
		}
	}
}

func (c *connection) flush() {
	if out := c.pending; out != nil {
		c.pending, c.lastOutputBytes = nil, len(out.bytes)
		if cap(out.bytes) > c.allowanceBytes {
			c.reservation().adjust(max(0, cap(out.bytes)+out.splicedBytes-c.reservation().held()))
		}
		if c.ctx.Err() == nil && c.send(out.gather()) != nil {
			// The socket stays open, for the reader to finish the acks=0 writes in it.
			c.cancel()
		}
		out.recycle()
	}
	c.reservation().empty()
}

func (c *connection) send(pieces net.Buffers) error {
	defer c.sending.stop()
	for len(pieces) > 0 {
		count := 0
		for bytes := 0; count < len(pieces) && bytes < stepBytes; count++ {
			bytes += len(pieces[count])
		}
		step := pieces[:count]
		pieces = pieces[count:]
		c.sending.start(c.server)
		if err := secure.WriteBuffers(c.socket, &step); err != nil {
			return err
		}
	}
	return nil
}

// respond appends a response in the call's version.
func (c *connection) respond(call *call, response kmsg.Response) error {
	if err := c.release(call, response); err != nil {
		return err
	}
	response.SetVersion(call.version)
	out := c.output()
	// A client must read ApiVersions before it knows which headers the broker has.
	start := out.begin(call.correlationID, response.IsFlexible() && call.api.key != kmsg.ApiVersions)
	encoded := response.AppendTo(out.bytes)
	if encoded == nil {
		out.bytes = out.bytes[:start.at]
		return fmt.Errorf("a field is too long for %s version %d", call.api.key.Name(), call.version)
	}
	out.bytes = encoded
	out.end(start)
	return nil
}

func (c *connection) output() *output {
	if c.pending == nil {
		pool := outputsFor(c.lastOutputBytes)
		if c.pending, _ = pool.Get().(*output); c.pending == nil {
			c.pending = new(output)
		}
	}
	return c.pending
}

// An output is responses on their way out: its own bytes, and large batches
// that are spliced between them without a copy.
type output struct {
	bytes        []byte
	splices      []splice
	splicedBytes int
	pieces       net.Buffers
	loans        service.Loans
}

type splice struct {
	at    int
	batch []byte
}

// A mark is where a response starts, in an output's own bytes and in all of it.
type mark struct{ at, size int }

var smallOutputs, largeOutputs sync.Pool

// outputsFor keeps large buffers, which count against the budget, from connections whose responses are small.
func outputsFor(bytes int) *sync.Pool {
	if bytes > narrow.allowanceBytes {
		return &largeOutputs
	}
	return &smallOutputs
}

func (o *output) size() int { return len(o.bytes) + o.splicedBytes }

// begin appends a response's header, leaving its size to end.
func (o *output) begin(correlationID int32, tagged bool) mark {
	start := mark{at: len(o.bytes), size: o.size()}
	o.bytes = kbin.AppendInt32(kbin.AppendInt32(o.bytes, 0), correlationID)
	if tagged {
		o.bytes = append(o.bytes, 0)
	}
	return start
}

func (o *output) end(start mark) {
	binary.BigEndian.PutUint32(o.bytes[start.at:], uint32(o.size()-start.size-sizeBytes))
}

// appendBatch may keep batch, which must not change, until the output is sent.
func (o *output) appendBatch(batch []byte) {
	if len(batch) < minSpliceBytes {
		o.bytes = append(o.bytes, batch...)
		return
	}
	o.splices = append(o.splices, splice{at: len(o.bytes), batch: batch})
	o.splicedBytes += len(batch)
}

// gather returns the output in order, in pieces of at most stepBytes.
func (o *output) gather() net.Buffers {
	from := 0
	for _, splice := range o.splices {
		o.addPieces(o.bytes[from:splice.at])
		o.addPieces(splice.batch)
		from = splice.at
	}
	o.addPieces(o.bytes[from:])
	return o.pieces
}

func (o *output) addPieces(bytes []byte) {
	for len(bytes) > 0 {
		size := min(len(bytes), stepBytes)
		o.pieces = append(o.pieces, bytes[:size])
		bytes = bytes[size:]
	}
}

func (o *output) recycle() {
	o.loans.Release()
	if cap(o.bytes) > maxPooledOutputBytes {
		return
	}
	clear(o.splices)
	clear(o.pieces)
	clear(o.loans)
	*o = output{bytes: o.bytes[:0], splices: o.splices[:0], pieces: o.pieces[:0], loans: o.loans[:0]}
	outputsFor(cap(o.bytes)).Put(o)
}
