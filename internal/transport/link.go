package transport

import (
	"encoding/binary"
	"net"
	"sync"
	"time"
)

const (
	// maxQueueBytes bounds what waits behind the write in progress.
	maxQueueBytes = 64 << 20
	// Up to maxDirectBytes, writing costs the caller little more than waking
	// the writer would.
	maxDirectBytes = 64 << 10

	headerBytes   = 4
	clusterNotice = 1<<32 - 1 // in place of a length
)

// A link is an established connection to a peer, with its queue.
type link struct {
	socket net.Conn
	stream net.Conn // the socket, or TLS over it
	wake   chan struct{}
	ended  chan struct{}
	abort  func() // ends the link at once

	mu       sync.Mutex
	direct   *directWriter // nil unless the stream is plain TCP
	queue    queue
	writing  bool   // writeLoop has the stream, or has been woken to take it
	finished bool   // takes no more frames
	cluster  uint64 // the last id that the peer was told
}

func newLink(socket, stream net.Conn, cluster uint64) *link {
	l := &link{
		socket: socket, stream: stream, cluster: cluster, direct: newDirectWriter(stream),
		wake: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	l.abort = sync.OnceFunc(func() {
		_ = socket.Close() // not the stream: closing TLS writes, and so may block
		close(l.ended)
	})
	return l
}

func (l *link) send(cluster uint64, parts [][]byte, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.finished || l.queue.size > 0 && l.queue.size+size > maxQueueBytes {
		return
	}
	header := make([]byte, 0, 2*headerBytes+8)
	if cluster != l.cluster {
		l.cluster = cluster
		header = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(header, clusterNotice), cluster)
	}
	l.queue.addCopy(binary.BigEndian.AppendUint32(header, uint32(size)))
	for _, part := range parts {
		l.queue.add(part)
	}
	if l.writing {
		return
	}
	if l.direct != nil && size <= maxDirectBytes {
		l.queue.discard(l.direct.write(l.queue.parts))
	}
	if l.queue.size > 0 {
		l.writing = true
		signal(l.wake)
	}
}

// finish ends the link once the peer has read what is queued.
func (l *link) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished = true
	signal(l.wake)
}

// writeLoop writes all that has been queued at a time. It needs no deadline,
// because watch ends a link on which nothing arrives.
func (l *link) writeLoop() {
	var (
		batch   queue
		buffers net.Buffers
	)
	for {
		l.mu.Lock()
		batch, l.queue = l.queue, batch
		l.writing = batch.size > 0
		finished := l.finished
		l.mu.Unlock()

		switch {
		case batch.size > 0:
			buffers = batch.parts
			if _, err := buffers.WriteTo(l.stream); err != nil {
				l.abort()
				return
			}
			batch.reset()
		case finished:
			// Closing outright with a pulse unread would reset the connection
			// and discard the last frames. The peer closes when it has them.
			if s, ok := l.stream.(interface{ CloseWrite() error }); !ok || s.CloseWrite() != nil {
				l.abort()
			}
			return
		default:
			select {
			case <-l.wake:
			case <-l.ended:
				return
			}
		}
	}
}

// watch ends the link when the peer closes it or its pulse stops.
func (l *link) watch() {
	defer l.abort()
	_ = l.socket.SetWriteDeadline(time.Time{})
	pulses := make([]byte, 16)
	for {
		_ = l.socket.SetReadDeadline(time.Now().Add(idleTimeout))
		if _, err := l.stream.Read(pulses); err != nil {
			return
		}
	}
}
