package kafka_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/service"
)

// patience bounds every wait in these tests.
const patience = 20 * time.Second

// A wire is a client that sends exactly what it is told to.
type wire struct {
	net.Conn
	t *testing.T
	// awaited holds the correlation ids of the responses to come.
	awaited []int32
	lastID  int32
	// dial reaches the other nodes, if the wire came from cluster.dial.
	dial func(node int32) *wire
}

func newWire(t *testing.T, conn net.Conn) *wire {
	t.Cleanup(func() { conn.Close() })
	return &wire{Conn: conn, t: t}
}

// frames encodes requests and expects their responses.
func (w *wire) frames(requests ...kmsg.Request) []byte {
	var frames []byte
	for _, request := range requests {
		w.lastID++
		frames = append(frames, kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, w.lastID)...)
		if produce, ok := request.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
			w.awaited = append(w.awaited, w.lastID)
		}
	}
	return frames
}

func (w *wire) send(requests ...kmsg.Request) {
	w.t.Helper()
	w.sendBytes(w.frames(requests...))
}

func (w *wire) sendBytes(bytes []byte) {
	w.t.Helper()
	_ = w.SetWriteDeadline(time.Now().Add(patience))
	if _, err := w.Write(bytes); err != nil {
		w.t.Fatal(err)
	}
}

// sendInBackground is for bytes that the server may not take at once, or at all.
func (w *wire) sendInBackground(bytes []byte) {
	go func() { _, _ = w.Write(bytes) }()
}

// receiveBody returns the next response without its header.
func (w *wire) receiveBody(request kmsg.Request) []byte {
	w.t.Helper()
	_ = w.SetReadDeadline(time.Now().Add(patience))
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(w, binary.BigEndian, &header); err != nil {
		w.t.Fatalf("no response to %T: %v", request, err)
	}
	body := make([]byte, header.Size-4)
	if _, err := io.ReadFull(w, body); err != nil || header.CorrelationID != w.awaited[0] {
		w.t.Fatalf("got response %d, want %d: %v", header.CorrelationID, w.awaited[0], err)
	}
	w.awaited = w.awaited[1:]
	if request.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		return body[1:]
	}
	return body
}

func receive[R kmsg.Response](w *wire, request kmsg.Request) R {
	w.t.Helper()
	response := request.ResponseKind()
	response.SetVersion(request.GetVersion())
	if err := response.ReadFrom(w.receiveBody(request)); err != nil {
		w.t.Fatal(err)
	}
	return response.(R)
}

func ask[R kmsg.Response](w *wire, request kmsg.Request) R {
	w.t.Helper()
	w.send(request)
	return receive[R](w, request)
}

func (w *wire) wantClosed() {
	w.t.Helper()
	_ = w.SetReadDeadline(time.Now().Add(patience))
	if n, err := w.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the connection is still open: read %d bytes, %v", n, err)
	}
}

func wantCode(t *testing.T, what string, got int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(got); got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func plainBatch(values ...string) []byte {
	return sequencedBatch(-1, -1, -1, values...)
}

func sequencedBatch(producerID int64, epoch int16, sequence int32, values ...string) []byte {
	bytes := make([][]byte, len(values))
	for i, value := range values {
		bytes[i] = []byte(value)
	}
	return batchtest.New(producerID, epoch, sequence, 1000, bytes...)
}

// produceRequest sends batch i to partition i.
func produceRequest(version int16, topic service.TopicRef, batches ...[]byte) *kmsg.ProduceRequest {
	partitions := make([]kmsg.ProduceRequestTopicPartition, len(batches))
	for i, batch := range batches {
		partitions[i] = kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch}
	}
	return &kmsg.ProduceRequest{Version: version, Acks: -1, TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic.Name, TopicID: topic.ID, Partitions: partitions},
	}}
}

func withAcks(acks int16, request *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	request.Acks = acks
	return request
}

// fetchRequest reads partition i from offset i, and waits for one byte.
func fetchRequest(version int16, topic service.TopicRef, maxWait time.Duration, offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxWaitMillis = version, 1, int32(maxWait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, TopicID: topic.ID}}
	for i, offset := range offsets {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(i), offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	return request
}

func createRequest(version int16, name string, partitions int32, replicas int16) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: version, TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas},
	}}
}

func (w *wire) produce(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	w.t.Helper()
	return ask[*kmsg.ProduceResponse](w, request).Topics[0].Partitions[0]
}

func (w *wire) fetch(request *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	w.t.Helper()
	return ask[*kmsg.FetchResponse](w, request).Topics[0].Partitions[0]
}

func (w *wire) wantServed() {
	w.t.Helper()
	wantCode(w.t, "ApiVersions", ask[*kmsg.ApiVersionsResponse](w, &kmsg.ApiVersionsRequest{}).ErrorCode, nil)
}
