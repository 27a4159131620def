package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/quorlog/quorlog/bench/writers"
)

const (
	queueLength = 4096
	bufferBytes = 64 << 10
)

// connect returns a queue whose messages reach inbox over TCP.
func connect(inbox chan<- *raftpb.Message) (chan<- *raftpb.Message, error) {
	sender, receiver, err := writers.Loopback()
	if err != nil {
		return nil, err
	}
	outbox := make(chan *raftpb.Message, queueLength)
	writers.Forever(func() error { return send(bufio.NewWriterSize(sender, bufferBytes), outbox) })
	writers.Forever(func() error { return receive(bufio.NewReaderSize(receiver, bufferBytes), inbox) })
	return outbox, nil
}

func send(w *bufio.Writer, outbox <-chan *raftpb.Message) (err error) {
	for frame := make([]byte, 4); err == nil; {
		if frame, err = (proto.MarshalOptions{}).MarshalAppend(frame[:4], <-outbox); err != nil {
			break
		}
		binary.LittleEndian.PutUint32(frame, uint32(len(frame)-4))
		if _, err = w.Write(frame); err == nil && len(outbox) == 0 {
			err = w.Flush()
		}
	}
	return err
}

func receive(r io.Reader, inbox chan<- *raftpb.Message) error {
	for frame := make([]byte, 4); ; {
		if _, err := io.ReadFull(r, frame[:4]); err != nil {
			return err
		}
		size := int(binary.LittleEndian.Uint32(frame[:4]))
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := io.ReadFull(r, frame); err != nil {
			return err
		}
		m := &raftpb.Message{}
		if err := proto.Unmarshal(frame, m); err != nil {
			return err
		}
		inbox <- m
	}
}
