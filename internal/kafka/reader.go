package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/secure"
)

// A request starts with its size, API key, version and correlation id.
const (
	sizeBytes   = 4
	prefixBytes = sizeBytes + 2 + 2 + 4
)

const (
	// A frame's buffer is never more than frameGrowth times what the client has
	// sent, of this frame or of an earlier one, or else its allowance.
	frameGrowth = 4
	// itemCostBytes estimates the memory of a topic, partition or other item in a request, with its answer.
	itemCostBytes = 512
	// maxStrangerItems is for a client that has yet to log in, whose requests have no arrays.
	maxStrangerItems = 16
	maxQueuedTurns   = 8
)

var errBadRequest = errors.New("bad request")

// read admits requests until the client stops or errs. The writer still answers
// those that were admitted.
func (c *connection) read() {
	var err error
	for err == nil {
		if err = c.readCall(); err == nil {
			err = c.pause()
		}
	}
	if c.leaveLobby != nil {
		c.leaveLobby()
	}
	if errors.Is(err, errBadRequest) {
		c.server.closings.Info("closing a Kafka connection", "client", c.socket.RemoteAddr(), "error", err)
	}
	c.hurry()
	close(c.queue)
	c.wakeWriter()
}

// pause keeps the reader from getting far ahead of calls that run in turn, which would only hold
// memory. A stranger's are outside the budgets, so it has one at a time.
func (c *connection) pause() error {
	if c.leaveLobby != nil && c.authenticated() {
		c.leaveLobby()
		c.leaveLobby = nil
	}
	if c.leaveLobby != nil || c.unanswered.Load() >= maxQueuedTurns {
		return c.awaitTurns()
	}
	return nil
}

func (c *connection) readCall() error {
	if c.readInstead != nil {
		return c.readInstead()
	}
	call, size, err := c.readPrefix()
	if err == nil {
		err = c.screen(call, size)
	}
	if err != nil {
		return err
	}
	if call.freeBytes = max(0, c.allowanceBytes-int(c.allowedBytes.Load())); c.leaveLobby != nil {
		call.freeBytes = math.MaxInt32 // Strangers must not be able to fill a budget.
	}
	call.surplusBytes = max(0, size-c.server.maxRequestBytes)
	if err = c.readFrame(call, size-call.surplusBytes); err == nil {
		err = call.api.admit(c, call)
	}
	if err != nil {
		c.refund(call, call.costBytes)
		c.requests.settle()
	}
	return err
}

// readPrefix refuses what it can before the rest of the frame takes any memory.
func (c *connection) readPrefix() (_ *call, restBytes int, _ error) {
	c.listening.start(c.server)
	defer c.listening.stop()
	prefix, err := c.input.Peek(sizeBytes)
	if err != nil {
		return nil, 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if c.largestFrameBytes == 0 && secure.IsHello(prefix) {
		return nil, 0, c.refuseTLS()
	}
	if size < prefixBytes-sizeBytes || size > maxProduceBytes {
		return nil, 0, fmt.Errorf("%w: a frame of %d bytes: is this a Kafka client?", errBadRequest, size)
	}
	if prefix, err = c.input.Peek(prefixBytes); err != nil {
		return nil, 0, err
	}
	fields := kbin.Reader{Src: prefix[sizeBytes:]}
	key, version, correlationID := kmsg.Key(fields.Int16()), fields.Int16(), fields.Int32()
	api := c.server.findAPI(key, version)
	if api == nil {
		return nil, 0, fmt.Errorf("%w: API %d (%s) is not served at version %d", errBadRequest, key, key.Name(), version)
	}
	if size > api.maxBytes {
		return nil, 0, fmt.Errorf("%w: %s takes at most %d bytes, not %d", errBadRequest, key.Name(), api.maxBytes, size)
	}
	if most := c.server.maxRequestBytes; size > most && key != kmsg.Produce {
		return nil, 0, fmt.Errorf("%w: the node has memory for a request of %d bytes, not %d: send less at a time, or raise --memory", errBadRequest, most, size)
	}
	_, err = c.input.Discard(prefixBytes)
	return &call{api: api, version: version, correlationID: correlationID, arrived: time.Since(c.server.born)}, size + sizeBytes - prefixBytes, err
}

// refuseTLS answers with text, so that the client says that this is no TLS server, and not only that it has gone.
func (c *connection) refuseTLS() error {
	c.sending.start(c.server)
	defer c.sending.stop()
	_, _ = io.WriteString(c.socket, "This Kafka port does not use TLS.\n")
	return fmt.Errorf("%w: the client uses TLS, and this port does not", errBadRequest)
}

// readFrame trusts a size that earlier frames vouch for, so a steady stream is
// read straight into place.
func (c *connection) readFrame(call *call, size int) (err error) {
	if size > max(c.allowanceBytes, frameGrowth*c.largestFrameBytes) && c.leaveLobby == nil {
		arrivals := &c.arrivals
		if size > c.server.arrivals.limitBytes/4 {
			arrivals = &c.hugeArrivals
		}
		defer arrivals.empty()
		if call.frame, err = c.growFrame(size, arrivals); err == nil {
			err = c.charge(call, frameCapacity(size))
		}
	} else if err = c.charge(call, frameCapacity(size)); err == nil {
		call.frame = newFrame(size)
		err = c.receive(call.frame.bytes)
	}
	c.largestFrameBytes = max(c.largestFrameBytes, size)
	return err
}

// growFrame enlarges a buffer as bytes arrive. Its memory is from a budget of its
// own, so that new clients that stop half way cannot hold up the established ones.
//
// It reserves for the whole frame at once. Frames that waited with a part in hand could
// fill the budget, and nobody could tell which of them had more bytes coming.
func (c *connection) growFrame(size int, arrivals *account) (*frame, error) {
	f := newFrame(c.allowanceBytes)
	err := c.receive(f.bytes)
	if err == nil {
		err = arrivals.take(c.ctx, frameCapacity(size), inLine)
		arrivals.settle()
	}
	for err == nil && len(f.bytes) < size {
		larger := newFrame(min(size, frameGrowth*len(f.bytes)))
		arrived := copy(larger.bytes, f.bytes)
		f.recycle()
		f = larger
		err = c.receive(f.bytes[arrived:])
	}
	return f, err
}

func (c *connection) receive(bytes []byte) error {
	defer c.receiving.stop()
	for step := range slices.Chunk(bytes, stepBytes) {
		c.receiving.start(c.server)
		if _, err := io.ReadFull(c.input, step); err != nil {
			return err
		}
	}
	return nil
}

// maxItems bounds the topics, partitions and other items in a request.
func (s *Server) maxItems() int { return s.maxRequestBytes / itemCostBytes }

// chargeForDecoding waits until there is memory to decode and answer the call. It refuses one that lacks what it counts.
func (c *connection) chargeForDecoding(call *call) error {
	body := call.body()
	items := layoutOf(call.api.key, call.version).skim(&body)
	if err := body.Complete(); err != nil {
		return call.malformed(err)
	}
	most := c.server.maxItems()
	if c.leaveLobby != nil {
		most = maxStrangerItems
	}
	if items > most {
		return call.malformed(fmt.Errorf("it lists %d items, over the limit of %d: ask for fewer at a time", items, most))
	}
	// Strings are copied out of the frame, and many come back in the answer.
	return c.charge(call, 2*len(call.frame.bytes)+items*itemCostBytes)
}

// enqueue passes a call, which needs no more memory, to the writer.
func (c *connection) enqueue(call *call) error {
	c.requests.settle()
	c.unanswered.Add(1)
	call.freeBytes = min(call.freeBytes, call.costBytes)
	c.allowedBytes.Add(int32(call.freeBytes))
	select {
	case c.queue <- call:
		return nil
	default:
	}
	c.hurry()
	select {
	case c.queue <- call:
		return nil
	case <-c.server.ctx.Done():
		return c.server.ctx.Err()
	}
}

// awaitTurns returns once every earlier call that runs in turn has run.
func (c *connection) awaitTurns() error {
	if c.lastTurn == nil {
		return nil
	}
	c.hurry()
	select {
	case <-c.lastTurn:
		c.lastTurn = nil
		return nil
	case <-c.server.ctx.Done():
		return c.server.ctx.Err()
	}
}

// body returns a reader for what follows the request's header.
func (call *call) body() kbin.Reader {
	body := kbin.Reader{Src: call.frame.bytes}
	body.UnsafeNullableString() // The client id is never compact.
	call.skipTags(&body)
	return body
}

func (call *call) skipTags(body *kbin.Reader) {
	if !call.flexible() {
		return
	}
	// Unlike kmsg.SkipTags, this keeps body off the heap.
	for tags := body.Uvarint(); tags > 0 && body.Ok(); tags-- {
		body.Uvarint()
		body.Span(int(body.Uvarint()))
	}
}

func (call *call) flexible() bool { return call.version >= call.api.firstFlexible }

func (call *call) malformed(cause error) error {
	return fmt.Errorf("%w: %s version %d: %w", errBadRequest, call.api.key.Name(), call.version, cause)
}
