package differential

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience is how long a broker may take to answer, or to reach a state.
const patience = 30 * time.Second

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential"))

// A connection has one request in flight at a time.
type connection struct {
	net.Conn
	correlationID int32
}

// errClosed is an answer too: it is how a broker refuses what it cannot read.
var errClosed = errors.New("the broker closed the connection")

func (c *connection) send(request kmsg.Request) error {
	c.correlationID++
	return c.write(formatter.AppendRequest(nil, request, c.correlationID))
}

func (c *connection) write(frame []byte) error {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := c.Write(frame)
	return orClosed(err)
}

func (c *connection) readFrame() ([]byte, error) {
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, orClosed(err)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

func (c *connection) receive(request kmsg.Request) (kmsg.Response, error) {
	frame, err := c.readFrame()
	if err != nil {
		return nil, err
	}
	response, reader := request.ResponseKind(), kbin.Reader{Src: frame}
	if id := reader.Int32(); id != c.correlationID {
		return nil, fmt.Errorf("the answer to request %d came in place of %d", id, c.correlationID)
	}
	if request.Key() == kmsg.ApiVersions.Int16() {
		if request.GetVersion() == futureVersion {
			response.SetVersion(0)
		}
	} else if response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	return response, response.ReadFrom(reader.Src)
}

func orClosed(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return errClosed
	}
	return err
}
