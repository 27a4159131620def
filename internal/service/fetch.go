package service

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// maxFetchBytes bounds a response, but for a first batch that is larger.
const maxFetchBytes = 8 << 20

// A fetching is a Fetch under way. It makes a pass over the cursors that are
// due, and while that gives too little, waits for more to be and makes another.
type fetching struct {
	*Fetch
	service *Service
	session *session
	// resumed is set if the consumer knows what earlier fetches have told it.
	resumed  bool
	finish   func()
	deadline *engine.Timer
	// last is set once the next pass to end must be the last.
	last bool
	// seen are the cursors that any pass has read.
	seen []*cursor
	// cold is set once records have come from the disk.
	cold bool

	pass
	waiting bool
}

type pass struct {
	cursors []*cursor
	bytes   int
	arrears
	// full is set once the rest of the pass is to read no records.
	full bool
	// newBytes and stale are what the partitions have told since the pass began.
	newBytes int
	stale    bool
	// nearby are the live nodes in the client's rack, or nil until they are needed.
	nearby []raft.NodeID
}

// Fetch reads records, waiting for them if need be. The end of ctx only ends the wait.
// The caller must then Release the request.
func (s *Service) Fetch(ctx context.Context, request *Fetch) error {
	f := s.newFetching(request)
	stop := context.AfterFunc(ctx, func() { s.host.Post(f.expire) })
	defer stop()
	return s.call(f.start)
}

func (s *Service) newFetching(request *Fetch) *fetching {
	return &fetching{Fetch: request, service: s, last: request.MaxWait <= 0}
}

func (f *fetching) start(finish func()) {
	s := f.service
	var err *kerr.Error
	if f.session, f.resumed, err = s.sessions.enter(f.Fetch); err != nil {
		f.Reads, f.Session.ID, f.Session.Err = nil, 0, err
		finish()
		return
	}
	due := f.session.due
	f.last = f.last || (f.session.id == 0 && (f.resumed || len(due) == 0)) // there is nothing to wait for
	f.session.fetch, f.finish, f.deadline = f, finish, s.engine.After(f.MaxWait, f.expire)
	forEach(len(due), func(i int, done func()) { s.whenReadable(due[i].PartitionRef, done) }, f.startPass)
}

func (f *fetching) maxBytes() int { return min(f.MaxBytes, maxFetchBytes) }

func (f *fetching) startPass() {
	f.pass = pass{cursors: slices.DeleteFunc(f.session.due, func(c *cursor) bool { return c.forgotten })}
	f.session.due = nil
	f.readFrom(0)
}

// readFrom reads the cursors in order, as they share one budget. It loops while
// the reads end at once, and is resumed by one that goes to the disk.
func (f *fetching) readFrom(first int) {
	for i := first; i < len(f.cursors); i++ {
		c, ended, suspended := f.cursors[i], false, false
		if c.due = false; !c.seen {
			c.seen, f.seen = true, append(f.seen, c)
		}
		f.read(c, func() {
			if ended = true; suspended {
				f.readFrom(i + 1)
			}
		})
		if suspended = !ended; suspended {
			f.cold = true
			f.readAhead(f.cursors[i+1:], f.maxBytes()-f.bytes-c.MaxBytes)
			return
		}
	}
	f.endPass()
}

func (f *fetching) read(c *cursor, done func()) {
	s := f.service
	p, err := f.source(&c.Read)
	c.Err, c.Instead, c.StartOffset, c.StableOffset, c.EndOffset = nil, 0, -1, -1, -1
	fail := func(err *kerr.Error) {
		c.Err, c.Leader, f.last = err, s.leaderHint(c.PartitionRef), true
		done()
	}
	if err != nil {
		c.watch.Stop()
		fail(err)
		return
	}
	c.watch.Start(p, c, f.Committed)
	offset := partition.Offset(c.Offset)
	c.StartOffset, c.StableOffset, c.EndOffset = int64(p.Start()), int64(p.Stable()), int64(p.End())
	sendTo := func(node int32) {
		c.Instead, f.last = node, true
		done()
	}
	if leader := s.wayBack(p); leader != 0 {
		sendTo(leader)
		return
	}
	if offset < p.Start() {
		fail(kerr.OffsetOutOfRange)
		return
	}
	if offset > p.End() {
		// That error makes a consumer reset, so neither a deposed leader nor a lagging follower may give it.
		s.confirm(p, func(err *kerr.Error) {
			switch {
			case err != nil:
				fail(err)
			case offset > p.End():
				fail(kerr.OffsetOutOfRange)
			default:
				f.read(c, done)
			}
		})
		return
	}
	if follower := f.nearerReplica(p); follower != 0 {
		sendTo(follower)
		return
	}
	room := f.maxBytes() - f.bytes
	if f.full = f.full || f.bytes > 0 && s.gatheredBytes > s.memory.Gathered; f.full {
		room = 0
	}
	ahead := f.fetch(f.positionIn(p, offset), min(c.MaxBytes, room), func(batches [][]byte, aborted []partition.Aborted, err error) {
		if err != nil {
			fail(readFailure(err))
			return
		}
		bytes := totalBytes(batches)
		c.Batches, c.Aborted = batches, aborted
		c.EndOffset = max(c.EndOffset, c.nextOffset()) // the partition may have grown meanwhile
		if f.Committed && bytes > 0 {
			c.StableOffset = max(c.StableOffset, c.nextOffset())
		}
		f.bytes, s.gatheredBytes = f.bytes+bytes, s.gatheredBytes+bytes
		f.note(p, c)
		leftBehind := c.nextOffset() < c.limit()
		// A batch is read before its size is known, so one that does not fit is enough.
		f.full = f.full || bytes == 0 && room < c.MaxBytes && leftBehind
		// Waiting cannot help a read that had to leave records behind.
		f.last = f.last || leftBehind
		done()
	})
	f.cold = f.cold || ahead
}

// fetch reports whether the batches had been read ahead.
func (f *fetching) fetch(at position, maxBytes int, done func([][]byte, []partition.Aborted, error)) bool {
	return f.service.readAhead.fetch(f.Fetch, at, maxBytes, f.bytes == 0, func(batches [][]byte, err error) {
		if f.Committed && len(batches) > 0 {
			at.partition.AbortedIn(batches, func(aborted []partition.Aborted, err error) { done(batches, aborted, err) })
		} else {
			done(batches, nil, err)
		}
	})
}

// endPass puts the cursors that got records at the back, so that none is starved.
func (f *fetching) endPass() {
	f.service.gatheredBytes -= f.bytes
	moved := f.session.due
	f.session.due = nil
	for _, c := range f.cursors {
		if !c.atRest() && len(c.Batches) == 0 {
			c.markDue()
		}
	}
	f.session.due = append(f.session.due, moved...)
	for _, c := range f.cursors {
		if len(c.Batches) > 0 {
			c.markDue()
		}
	}
	if f.last || f.bytes >= f.MinBytes {
		f.answer()
		return
	}
	f.dropBatches() // the next pass reads them again
	f.Release()
	f.waiting = true
	f.moved(0, false)
}

func (f *fetching) answer() {
	f.deadline.Stop()
	f.Reads = f.Reads[:0]
	for _, c := range f.seen {
		if !f.resumed || c.hasNews() {
			f.Reads = append(f.Reads, c.Read)
		}
		c.seen, c.toldStart, c.toldStable, c.toldEnd = false, c.StartOffset, c.StableOffset, c.EndOffset
	}
	if f.Session != nil {
		f.Session.ID = f.session.id
	}
	if s := f.service; f.cold {
		f.Rest = f.affordable(s.catchUpPace.charge(s.engine.Now(), f.oldBytes, s.engine.Strain()), f.bytes)
		f.readAhead(f.session.due, f.maxBytes())
	}
	f.dropBatches()
	f.service.sessions.leave(f.session, f.seen)
	f.finish()
}

func (f *fetching) dropBatches() {
	for _, c := range f.cursors {
		c.Batches, c.Aborted = nil, nil
	}
}

func (f *fetching) moved(bytes int, stale bool) {
	if f.newBytes, f.stale = f.newBytes+bytes, f.stale || stale; f.stale || f.bytes+f.newBytes >= f.MinBytes {
		f.wakeSoon()
	}
}

func (f *fetching) expire() {
	f.last = true
	f.wakeSoon()
}

// wakeSoon waits for the turn to end, so that one pass takes all that it committed.
func (f *fetching) wakeSoon() {
	if f.waiting {
		f.waiting = false
		f.service.engine.After(0, f.startPass)
	}
}

func readFailure(err error) *kerr.Error {
	if damage := (*store.DamageError)(nil); errors.As(err, &damage) {
		return kerr.KafkaStorageError
	}
	return kerr.NotLeaderForPartition
}
