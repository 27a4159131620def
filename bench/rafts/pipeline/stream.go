package main

import (
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/quorlog/quorlog/bench/cluster"
)

// ringBytes is how far the slowest replica may fall behind.
const ringBytes = 16 << 20

// A stream is the leader: a ring of bytes that each replica reads at its own pace.
type stream struct {
	mu            sync.Mutex
	filled, freed sync.Cond
	ring          []byte
	end           int64
	read, durable [cluster.Size]int64
	waiters       []waiter
	// crowded is set if the last acknowledgement woke several writers.
	crowded bool
}

type waiter struct {
	end          int64
	acknowledged chan<- struct{}
}

func newStream() *stream {
	s := &stream{ring: make([]byte, ringBytes)}
	s.filled.L, s.freed.L = &s.mu, &s.mu
	return s
}

func (s *stream) append(command []byte, acknowledged chan<- struct{}) {
	s.mu.Lock()
	for s.end+int64(len(command))-slices.Min(s.read[:]) > ringBytes {
		s.freed.Wait()
	}
	copy(s.ring, command[copy(s.ring[s.end%ringBytes:], command):])
	s.end += int64(len(command))
	s.waiters = append(s.waiters, waiter{s.end, acknowledged})
	s.mu.Unlock()
	s.filled.Broadcast()
}

// synced acknowledges what a majority now has.
func (s *stream) synced(node int, end int64) {
	s.mu.Lock()
	s.durable[node] = end
	sorted, n := s.durable, 0
	slices.Sort(sorted[:])
	for n < len(s.waiters) && s.waiters[n].end <= sorted[cluster.Size/2] {
		n++
	}
	if n > 0 {
		s.crowded = n > 1
	}
	done := s.waiters[:n]
	s.waiters = s.waiters[n:]
	s.mu.Unlock()
	for _, w := range done {
		w.acknowledged <- struct{}{}
	}
}

// A reader is one replica's place in the stream.
type reader struct {
	*stream
	node int
}

func (s *stream) reader(node int) reader { return reader{s, node} }

// take waits for bytes, and passes over as many as use says that it has used.
func (r reader) take(use func([]byte) (int, error)) (int, error) {
	r.mu.Lock()
	for r.read[r.node] == r.end {
		// The writers that were woken together should share a batch.
		if r.filled.Wait(); r.crowded {
			r.mu.Unlock()
			runtime.Gosched()
			r.mu.Lock()
		}
	}
	from := r.read[r.node] % ringBytes
	unread := r.ring[from:min(ringBytes, from+r.end-r.read[r.node])]
	r.mu.Unlock()
	n, err := use(unread)
	r.mu.Lock()
	r.read[r.node] += int64(n)
	r.mu.Unlock()
	r.freed.Broadcast()
	return n, err
}

func (r reader) Read(p []byte) (int, error) {
	return r.take(func(unread []byte) (int, error) { return copy(p, unread), nil })
}

func (r reader) sendTo(w io.Writer) error {
	for write := w.Write; ; {
		if _, err := r.take(write); err != nil {
			return err
		}
	}
}
