package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A request starts with its size, API key, version and correlation id.
const (
	sizeBytes   = 4
	prefixBytes = sizeBytes + 2 + 2 + 4
)

// A frame's buffer is never more than frameGrowth times what the client has
// sent, of this frame or of an earlier one, or else firstFrameBytes.
const (
	firstFrameBytes = 16 << 10
	frameGrowth     = 4
)

const (
	// itemCostBytes estimates the memory of a topic, partition or other item in a request, with its answer.
	itemCostBytes = 512
	maxItems      = 1 << 18
)

var errBadRequest = errors.New("bad request")

// read admits requests until the client stops or errs. The writer still answers
// those that were admitted.
func (c *connection) read() {
	var err error
	for err == nil {
		err = c.readCall()
	}
	if errors.Is(err, errBadRequest) {
		c.server.logger.Info("closing a Kafka connection", "client", c.socket.RemoteAddr(), "error", err)
	}
	c.hurry()
	close(c.queue)
	c.wakeWriter()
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
	if c.unanswered.Load() == 0 {
		call.freeBytes = allowanceBytes
	}
	if err = c.readFrame(call, size); err == nil {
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
	if size < prefixBytes-sizeBytes || size > maxProduceBytes {
		return nil, 0, fmt.Errorf("%w: a frame of %d bytes: is this a Kafka client, without TLS?", errBadRequest, size)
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
	_, err = c.input.Discard(prefixBytes)
	return &call{api: api, version: version, correlationID: correlationID}, size + sizeBytes - prefixBytes, err
}

// readFrame trusts a size that earlier frames vouch for, so a steady stream is
// read straight into place.
func (c *connection) readFrame(call *call, size int) (err error) {
	if size > max(firstFrameBytes, frameGrowth*c.largestFrameBytes) {
		defer c.arrivals.empty()
		if call.frame, err = c.growFrame(size); err == nil {
			err = c.charge(call, frameCapacity(size))
		}
	} else if err = c.charge(call, frameCapacity(size)); err == nil {
		call.frame = newFrame(size)
		c.receiving.start(c.server)
		_, err = io.ReadFull(c.input, call.frame.bytes)
		c.receiving.stop()
	}
	c.largestFrameBytes = max(c.largestFrameBytes, size)
	return err
}

// growFrame enlarges a buffer as bytes arrive. Its memory is from a budget of its
// own, so that new clients that stop half way cannot hold up the established ones.
func (c *connection) growFrame(size int) (*frame, error) {
	defer c.arrivals.settle()
	defer c.receiving.stop()
	f := newFrame(firstFrameBytes)
	c.receiving.start(c.server)
	_, err := io.ReadFull(c.input, f.bytes)
	c.receiving.stop()
	for err == nil && len(f.bytes) < size {
		arrived, held := len(f.bytes), c.arrivals.held()
		step := min(size, frameGrowth*arrived)
		if err := c.arrivals.take(c.ctx, frameCapacity(step), atBack); err != nil {
			return nil, err
		}
		if held == 0 {
			// Later waits for the budget count too. Otherwise a crowd that has filled
			// it would be found out only one at a time, as each came to overdraw.
			c.receiving.start(c.server)
		}
		larger := newFrame(step)
		copy(larger.bytes, f.bytes)
		f.recycle()
		f = larger
		c.arrivals.adjust(-held)
		_, err = io.ReadFull(c.input, f.bytes[arrived:])
	}
	return f, err
}

// chargeForDecoding waits until there is memory to decode and answer the call. It refuses one that lacks what it counts.
func (c *connection) chargeForDecoding(call *call) error {
	body := call.body()
	items := layoutOf(call.api.key, call.version).skim(&body)
	if err := body.Complete(); err != nil {
		return call.malformed(err)
	}
	if items > maxItems {
		return call.malformed(fmt.Errorf("it lists %d items, over the limit of %d: ask for fewer at a time", items, maxItems))
	}
	// Strings are copied out of the frame, and many come back in the answer.
	return c.charge(call, 2*len(call.frame.bytes)+items*itemCostBytes)
}

// enqueue passes a call, which needs no more memory, to the writer.
func (c *connection) enqueue(call *call) error {
	c.requests.settle()
	c.unanswered.Add(1)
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
