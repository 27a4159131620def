package transport

import (
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorlog/quorlog/internal/secure"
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

	run      uint64 // of the process that answered
	began    time.Time
	pulsedAt atomic.Int64 // of its latest pulse, since began

	mu     sync.Mutex
	direct *directWriter // nil unless the socket is TCP
	queue  queue
	// sealed is the end of what a direct write encrypted. It goes before the queue.
	sealed   []byte
	writing  bool   // writeLoop has the stream, or has been woken to take it
	finished bool   // takes no more frames
	cluster  uint64 // the last id that the peer was told
}

func newLink(socket, stream net.Conn, cluster, run uint64) *link {
	l := &link{
		socket: socket, stream: stream, cluster: cluster, direct: newDirectWriter(socket), run: run, began: time.Now(),
		wake: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	l.abort = sync.OnceFunc(func() {
		_ = socket.Close()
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
		l.writeDirectly()
	}
	if l.queue.size > 0 || len(l.sealed) > 0 {
		l.writing = true
		signal(l.wake)
	}
}

// writeDirectly writes as much of the queue as the socket takes at once.
func (l *link) writeDirectly() {
	encrypted, ok := l.stream.(*secure.Conn)
	if !ok {
		l.queue.discard(l.direct.write(l.queue.parts))
		return
	}
	sealed, err := encrypted.Seal(l.sealed[:0], l.queue.parts)
	if err != nil {
		return // the error lasts, so writeLoop finds it
	}
	l.queue.reset()
	l.queue.parts = append(l.queue.parts, sealed) // so that the write allocates nothing
	written := l.direct.write(l.queue.parts)
	l.queue.reset()
	l.sealed = append(sealed[:0], sealed[written:]...)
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
		sealed, finished := l.sealed, l.finished
		l.sealed, l.writing = sealed[:0], batch.size > 0 || len(sealed) > 0
		l.mu.Unlock()

		switch {
		case batch.size > 0 || len(sealed) > 0:
			var err error
			if len(sealed) > 0 {
				_, err = l.socket.Write(sealed)
			}
			if buffers = batch.parts; err != nil || secure.WriteBuffers(l.stream, &buffers) != nil {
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
		l.pulsedAt.Store(int64(time.Since(l.began)))
	}
}
