package secure

import (
	"container/list"
	"io"
	"sync"
	"time"
)

// lobbyGrace is how long a caller keeps its place in a full lobby.
const lobbyGrace = time.Second

// A Lobby bounds the connections that have yet to say who they are. When it is
// full, the one that has been there longest makes way. So callers that say
// nothing slow the others, but cannot keep them out.
type Lobby struct {
	places chan struct{}

	mu      sync.Mutex
	waiting list.List // of visit, oldest first
}

type visit struct {
	socket io.Closer
	since  time.Time
}

// NewLobby returns a lobby with so many places.
func NewLobby(places int) *Lobby { return &Lobby{places: make(chan struct{}, places)} }

// Enter waits for a place, for about a second at most. The socket may be closed
// at any time until leave is called, which must then follow soon.
func (l *Lobby) Enter(socket io.Closer) (leave func()) {
	select {
	case l.places <- struct{}{}:
	default:
		l.makeWay()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.waiting.PushBack(visit{socket: socket, since: time.Now()})
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(place)
		<-l.places
	})
}

func (l *Lobby) makeWay() {
	for {
		select {
		case l.places <- struct{}{}:
			return
		case <-time.After(l.evict()):
		}
	}
}

// evict closes the oldest socket if its grace is over, and returns when to look again.
func (l *Lobby) evict() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first := l.waiting.Front(); first != nil && len(l.places) == cap(l.places) {
		oldest := first.Value.(visit)
		if left := lobbyGrace - time.Since(oldest.since); left > 0 {
			return left
		}
		_ = oldest.socket.Close()
		l.waiting.Remove(first)
	}
	return lobbyGrace
}
