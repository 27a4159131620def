package service

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// maxSessions is Kafka's default for max.incremental.fetch.session.cache.slots.
	maxSessions = 1000
	// cursorBytes estimates the memory of a cursor, without its topic's name.
	cursorBytes = 416
	// sessionLease is how long a session lasts unused, and how long a new one is safe from eviction.
	sessionLease = 2 * time.Minute
)

// A session is the cursors of one consumer. A fetch that asks for no session,
// or finds no room for one, has one with no id, which ends with it.
type session struct {
	// due are the cursors that the next pass reads, in order.
	due []*cursor
	// fetch is the one under way.
	fetch     *fetching
	committed bool

	id, nextEpoch int32
	owner         string
	byTopicID     bool
	cursors       map[PartitionRef]*cursor
	bytes         int
	openedAt      raft.Time
	expiry        *engine.Timer
}

// sessions are those of a node that have an id.
type sessions struct {
	engine            *engine.Engine
	byID              map[int32]*session
	bytes, limitBytes int
}

// enter returns the session for a fetch, with its reads due, and whether it has had a fetch before.
func (t *sessions) enter(request *Fetch) (_ *session, resumed bool, _ *kerr.Error) {
	named := request.Session
	if named == nil {
		return passingSession(request), false, nil
	}
	s := t.byID[named.ID]
	if s != nil && s.owner != named.Owner {
		s = nil
	}
	if named.Epoch != OpeningEpoch && named.Epoch != ClosingEpoch {
		return s, true, t.resume(s, request)
	}
	if s != nil {
		t.close(s)
	}
	if named.Epoch == ClosingEpoch || len(request.Reads) == 0 || !t.makeRoom(cursorCost(request.Reads...)) {
		return passingSession(request), false, nil
	}
	s = &session{nextEpoch: 1, owner: named.Owner, committed: request.Committed, byTopicID: named.ByTopicID, cursors: map[PartitionRef]*cursor{}, openedAt: t.engine.Now()}
	for s.id == 0 || t.byID[s.id] != nil {
		s.id = t.engine.Rand().Int32()
	}
	t.byID[s.id] = s
	t.update(s, request.Reads, nil)
	return s, false, nil
}

func passingSession(request *Fetch) *session {
	reads := request.Reads
	s, cursors := &session{committed: request.Committed, due: make([]*cursor, 0, len(reads))}, make([]cursor, len(reads))
	for i := range cursors {
		cursors[i].session = s
		cursors[i].aim(&reads[i])
	}
	return s
}

func (t *sessions) resume(s *session, request *Fetch) *kerr.Error {
	switch named := request.Session; {
	case s == nil || s.committed != request.Committed:
		return kerr.FetchSessionIDNotFound
	case s.nextEpoch != named.Epoch || s.fetch != nil:
		return kerr.InvalidFetchSessionEpoch
	case s.byTopicID != named.ByTopicID:
		return kerr.FetchSessionTopicIDError
	}
	s.expiry.Stop()
	s.nextEpoch = s.nextEpoch%math.MaxInt32 + 1
	t.update(s, request.Reads, request.Session.Forgotten)
	if t.bytes > t.limitBytes {
		t.close(s)
		return kerr.FetchSessionIDNotFound
	}
	if len(s.cursors) == 0 {
		t.close(s)
	}
	return nil
}

func (t *sessions) update(s *session, reads []Read, forgotten []PartitionRef) {
	t.bytes -= s.bytes
	for i := range reads {
		c := s.cursors[reads[i].PartitionRef]
		if c == nil {
			c = &cursor{session: s, toldStart: -1, toldEnd: -1}
			s.cursors[reads[i].PartitionRef], s.bytes = c, s.bytes+cursorCost(reads[i])
		}
		c.aim(&reads[i])
	}
	for _, ref := range forgotten {
		if c := s.cursors[ref]; c != nil {
			delete(s.cursors, ref)
			c.watch.Stop()
			c.forgotten, s.bytes = true, s.bytes-cursorCost(c.Read)
		}
	}
	t.bytes += s.bytes
}

func cursorCost(reads ...Read) (bytes int) {
	for i := range reads {
		bytes += cursorBytes + len(reads[i].Topic.Name)
	}
	return bytes
}

// makeRoom evicts as Kafka does: the smallest session that has had its lease, and only for a larger one.
func (t *sessions) makeRoom(bytes int) bool {
	lacking := t.bytes + bytes - t.limitBytes
	if len(t.byID) < maxSessions && lacking <= 0 {
		return true
	}
	var victim *session
	for _, s := range t.byID {
		if lacking <= s.bytes && s.bytes < bytes && t.engine.Now()-s.openedAt > sessionLease {
			victim, bytes = s, s.bytes
		}
	}
	if victim != nil {
		t.close(victim)
	}
	return victim != nil
}

// leave ends a fetch that has seen some cursors. If the session has no id, they are all that it still watches.
func (t *sessions) leave(s *session, seen []*cursor) {
	if s.fetch = nil; s.id != 0 {
		s.expiry = t.engine.After(sessionLease, func() { t.close(s) })
		return
	}
	for _, c := range seen {
		c.watch.Stop()
	}
}

// close takes the session's id away. A fetch that is under way ends soon, and says so.
func (t *sessions) close(s *session) {
	delete(t.byID, s.id)
	s.id, t.bytes = 0, t.bytes-s.bytes
	s.expiry.Stop()
	for _, c := range s.cursors {
		c.watch.Stop()
	}
	if s.fetch != nil {
		s.fetch.expire()
	}
}
