//go:build unix

package chaos

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/pause"
)

// An abuse is some clients that misbehave in the same way. Each dials again when it is closed.
type abuse struct {
	name    string
	clients int
	// behave returns when the connection fails. It calls took whenever the node shows that it has met the abuse.
	behave func(conn net.Conn, client int, took func())
	// least is how often that must happen.
	least int64
	// alone is how long it lasts when it is the only one.
	alone time.Duration
}

// run misbehaves until ctx ends.
func (a abuse) run(ctx context.Context, address string, taken *atomic.Int64) {
	var clients sync.WaitGroup
	defer clients.Wait()
	dialling := make(chan struct{}, 64)
	for client := range a.clients {
		clients.Go(func() {
			for ctx.Err() == nil {
				dialling <- struct{}{}
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if <-dialling; err == nil {
					_ = conn.(*net.TCPConn).SetLinger(0) // A reset leaves no port in TIME_WAIT.
					stop := context.AfterFunc(ctx, func() { conn.Close() })
					a.behave(conn, client, func() { taken.Add(1) })
					stop()
					conn.Close()
				}
				_ = pause.For(ctx, 200*time.Millisecond)
			}
		})
	}
}

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)
}

// receive reads a response of a version that has no tags.
func receive(conn net.Conn, response kmsg.Response) error {
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(conn, int64(header.Size)-4))
	return errors.Join(err, response.ReadFrom(body))
}

func awaitClose(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) }

func produceFrame(topic Topic, partition int32, records []byte) []byte {
	return frameOf(&kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic.Name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}},
	}})
}

func receiveProduced(conn net.Conn) (outcome kmsg.ProduceResponseTopicPartition, _ error) {
	response := kmsg.ProduceResponse{Version: 8}
	if err := receive(conn, &response); err != nil {
		return outcome, err
	}
	return response.Topics[0].Partitions[0], nil
}

// crowd is connections that are served once, and then stop part way through a request.
func crowd() abuse {
	const clients = 5000
	greeting := frameOf(&kmsg.ApiVersionsRequest{})
	unfinished := produceFrame(Topic{}, 0, make([]byte, 3000))[:2900]
	return abuse{name: "5,000 connections", clients: clients, least: clients, alone: 3 * time.Second, behave: func(conn net.Conn, _ int, took func()) {
		if _, err := conn.Write(greeting); err == nil && receive(conn, &kmsg.ApiVersionsResponse{}) == nil {
			took()
			_, _ = conn.Write(unfinished)
			awaitClose(conn)
		}
	}}
}

// deafness asks for large answers, and reads none. The node must close those that are in its way.
func deafness(full Topic) abuse {
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.Topics = 11, []kmsg.FetchRequestTopic{{Topic: full.Name}}
	fetch.Topics[0].Partitions = []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, PartitionMaxBytes: 1 << 30}}
	questions := [][]byte{frameOf(fetch), frameOf(&kmsg.MetadataRequest{Version: 8})}
	return abuse{name: "readers that never read", clients: 200, least: 1, alone: 8 * time.Second, behave: func(conn net.Conn, client int, took func()) {
		_ = conn.(*net.TCPConn).SetReadBuffer(4 << 10)
		for frames := bytes.Repeat(questions[client%8/7], 100); ; time.Sleep(100 * time.Millisecond) {
			if _, err := conn.Write(frames); errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				took()
				return
			}
		}
	}}
}

// boasting claims frames of gigabytes, which must be refused, and the largest that are allowed, of which it sends a part.
func boasting() abuse {
	frame := produceFrame(Topic{}, 0, make([]byte, 3<<20))
	return abuse{name: "frames that claim gigabytes", clients: 200, least: 100, alone: 4 * time.Second, behave: func(conn net.Conn, client int, took func()) {
		claim := []uint32{2<<30 - 1, 4<<30 - 1, 11 << 20, 11 << 20}[client%4]
		_, _ = (&net.Buffers{binary.BigEndian.AppendUint32(nil, claim), frame[4 : len(frame)>>(client%5)]}).WriteTo(conn)
		if awaitClose(conn); claim > 1<<30 {
			took()
		}
	}}
}

// inflation sends batches that grow a thousandfold or more: some to just under the limit, and some past it.
func inflation(topic Topic) (abuse, error) {
	var frames [][]byte
	for _, size := range []int{60 << 20, 130 << 20} {
		records := batchtest.EncodeRecords(kmsg.Record{Value: make([]byte, size)})
		var gzipped, zstded bytes.Buffer
		zstdWriter, err := zstd.NewWriter(&zstded, zstd.WithEncoderLevel(zstd.SpeedFastest))
		if err != nil {
			return abuse{}, err
		}
		for _, w := range []io.WriteCloser{gzip.NewWriter(&gzipped), zstdWriter} {
			if _, err := w.Write(records); errors.Join(err, w.Close()) != nil {
				return abuse{}, fmt.Errorf("compressing: %w", err)
			}
		}
		for codec, compressed := range map[int16][]byte{1: gzipped.Bytes(), 4: zstded.Bytes()} {
			fields := kmsg.RecordBatch{Magic: 2, Attributes: codec, ProducerID: -1, NumRecords: 1, Records: compressed}
			frames = append(frames, produceFrame(topic, 0, batchtest.Encode(fields)))
		}
	}
	return abuse{name: "batches that inflate a thousandfold", clients: 32, least: 4, alone: 4 * time.Second, behave: func(conn net.Conn, client int, took func()) {
		want := []int16{0, kerr.MessageTooLarge.Code}[client%4/2]
		for {
			_, _ = conn.Write(frames[client%4])
			outcome, err := receiveProduced(conn)
			if err != nil {
				return
			}
			if outcome.ErrorCode == want {
				took()
			}
		}
	}}, nil
}

// A glut is producers that wait for no answer, and so offer whatever the node will read, however slow its disk.
type glut struct {
	topic Topic
	mutex sync.Mutex
	// ends has the offset after each partition's last acknowledged record.
	ends map[int32]int64
}

const glutBatchBytes = 1_000_000

func (g *glut) abuse() abuse {
	value := make([]byte, glutBatchBytes)
	rand.Read(value)
	records, frames := batchtest.New(-1, -1, -1, time.Now().UnixMilli(), value), [][]byte{}
	for partition := range g.topic.Partitions {
		frames = append(frames, produceFrame(g.topic, partition, records))
	}
	return abuse{name: "producers far ahead of the disk", clients: 100, least: 20, alone: 4 * time.Second, behave: func(conn net.Conn, client int, took func()) {
		go func() {
			for err := error(nil); err == nil; {
				_, err = conn.Write(frames[client%len(frames)])
			}
		}()
		for outcome, err := receiveProduced(conn); err == nil; outcome, err = receiveProduced(conn) {
			if outcome.ErrorCode == 0 {
				took()
				g.mutex.Lock()
				g.ends[outcome.Partition] = max(g.ends[outcome.Partition], outcome.BaseOffset+1)
				g.mutex.Unlock()
			}
		}
	}}
}
