package service

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

const (
	// maxFetchBytes bounds a response, but for a first batch that is larger.
	maxFetchBytes = 8 << 20
	// maxGatheredBytes bounds what all fetches hold while they wait for their
	// next read. Past it, those that have something answer with that.
	maxGatheredBytes = 32 << 20
)

// A fetching is a Fetch under way. It makes a pass over its reads, and while
// that gives too little, watches their partitions and makes another.
type fetching struct {
	*Fetch
	service  *Service
	finish   func()
	deadline *engine.Timer
	// last is set once the next pass to end must be the last.
	last bool

	bytes  int
	failed bool
	// full is set once the rest of a pass is to read no records.
	full bool

	watching bool
	watched  []*partition.Partition
	wake     *engine.Timer
	// recheck is set while a follower is watched, since it tells no one when it is cut off.
	recheck *engine.Timer

	// nearby are the live nodes in the client's rack, or nil until a pass needs them.
	nearby []raft.NodeID
}

// Fetch reads records, waiting for them if need be.
func (s *Service) Fetch(ctx context.Context, request *Fetch) error {
	f := s.newFetching(request)
	stop := context.AfterFunc(ctx, func() { s.host.Post(f.expire) })
	defer stop()
	return errors.Join(s.call(f.start), ctx.Err())
}

func (s *Service) newFetching(request *Fetch) *fetching {
	return &fetching{Fetch: request, service: s, last: request.MaxWait <= 0}
}

func (f *fetching) start(finish func()) {
	s := f.service
	f.finish, f.deadline = finish, s.engine.After(f.MaxWait, f.expire)
	forEach(len(f.Reads), func(i int, done func()) { s.whenReadable(f.Reads[i].PartitionRef, done) }, f.pass)
}

func (f *fetching) pass() {
	for _, p := range f.watched {
		p.Unwatch(f)
	}
	f.recheck.Stop()
	f.recheck, f.nearby = nil, nil
	f.watched, f.wake, f.bytes, f.failed, f.full = f.watched[:0], nil, 0, false, false
	f.readFrom(0)
}

// readFrom makes the reads in order, as they share one budget. It loops while
// they end at once, and is resumed by one that goes to the disk.
func (f *fetching) readFrom(first int) {
	for i := first; i < len(f.Reads); i++ {
		ended, suspended := false, false
		f.read(&f.Reads[i], func() {
			if ended = true; suspended {
				f.readFrom(i + 1)
			}
		})
		if suspended = !ended; suspended {
			return
		}
	}
	f.service.gatheredBytes -= f.bytes
	if f.last || f.failed || f.bytes >= f.MinBytes || len(f.Reads) == 0 {
		f.deadline.Stop()
		f.finish()
		return
	}
	f.watch()
}

func (f *fetching) read(r *Read, done func()) {
	s := f.service
	p, err := f.source(r)
	r.Err, r.Batches, r.StartOffset, r.EndOffset = nil, nil, -1, -1
	fail := func(err *kerr.Error) {
		r.Err, r.Leader, f.failed = err, s.leaderHint(r.PartitionRef), true
		done()
	}
	if err != nil {
		fail(err)
		return
	}
	offset := partition.Offset(r.Offset)
	r.StartOffset, r.EndOffset = int64(p.Start()), int64(p.End())
	sendTo := func(node int32) {
		r.Instead, f.last = node, true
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
				f.read(r, done)
			}
		})
		return
	}
	if follower := f.nearerReplica(p); follower != 0 {
		sendTo(follower)
		return
	}
	room := min(f.MaxBytes, maxFetchBytes) - f.bytes
	if f.full = f.full || f.bytes > 0 && s.gatheredBytes > maxGatheredBytes; f.full {
		room = 0
	}
	p.Fetch(offset, min(r.MaxBytes, room), f.bytes == 0, func(batches [][]byte, err error) {
		if err != nil {
			fail(readFailure(err))
			return
		}
		r.Batches = batches
		for _, b := range batches {
			f.bytes, s.gatheredBytes = f.bytes+len(b), s.gatheredBytes+len(b)
		}
		// A batch is read before its size is known, so one that does not fit is enough.
		f.full = f.full || len(batches) == 0 && room < r.MaxBytes && leftBehind(r)
		// Waiting cannot help a read that had to leave records behind.
		f.last = f.last || leftBehind(r)
		done()
	})
}

func leftBehind(r *Read) bool {
	if n := len(r.Batches); n > 0 {
		return batch.Batch(r.Batches[n-1]).LastOffset()+1 < r.EndOffset
	}
	return r.Offset < r.EndOffset
}

func readFailure(err error) *kerr.Error {
	if damage := (*store.DamageError)(nil); errors.As(err, &damage) {
		return kerr.KafkaStorageError
	}
	return kerr.NotLeaderForPartition
}

func (f *fetching) watch() {
	for i := range f.Reads {
		r := &f.Reads[i]
		r.Batches = nil // the next pass reads them again
		p, err := f.source(r)
		if err != nil || int64(p.End()) != r.EndOffset { // it changed while a read was at the disk
			f.wakeSoon()
			return
		}
		p.Watch(f)
		f.watched = append(f.watched, p)
		if e := f.service.engine; p.Epoch() < 0 && f.recheck == nil {
			f.recheck = e.After(e.Timing().Election, f.wakeSoon)
		}
	}
	f.watching = true
}

// Grew implements partition.Watcher.
func (f *fetching) Grew(bytes int, stale bool) {
	if f.bytes += bytes; stale || f.bytes >= f.MinBytes {
		f.wakeSoon()
	}
}

func (f *fetching) expire() {
	if f.last = true; f.watching {
		f.wakeSoon()
	}
}

// wakeSoon waits for the turn to end, so that one pass takes all that it committed.
func (f *fetching) wakeSoon() {
	if f.watching = false; f.wake == nil {
		f.wake = f.service.engine.After(0, f.pass)
	}
}
