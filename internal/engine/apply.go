package engine

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// A Machine is the state that a group replicates. Its methods are called one
// at a time. An error from Apply or Restore stops the replica.
type Machine interface {
	// Apply is given each committed entry once, in order, of every kind.
	Apply(entries raft.Entries) error
	// Snapshot captures the state. The function that it returns writes that
	// capture, on a worker, while Apply goes on.
	Snapshot() (write func(io.Writer) error, err error)
	// Restore reads a snapshot, always on a worker. If it returns a function,
	// that is then called on the engine's goroutine, which is where an inline
	// machine must replace its state.
	Restore(at raft.Position, snapshot io.Reader) (adopt func() error, err error)
}

// WriteBytes makes the result of Machine.Snapshot from a state that is already encoded.
func WriteBytes(encoded []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(encoded)
		return err
	}
}

// MachineOptions say how a Machine is run.
type MachineOptions struct {
	// Inline calls Apply and Snapshot on the engine's goroutine. They must be quick.
	Inline bool
	// OnDisk keeps Apply behind the local disk, for a machine whose state outlives a crash.
	OnDisk bool
	// Lasting, if set, picks the entries that the machine must have again after a crash, with no help
	// from its group. Those, and snapshots, wait until the disk says that they are committed.
	Lasting func(raft.Entry) bool
	// RetainLog keeps the log behind snapshots, and gives it to new replicas.
	RetainLog bool
	// Keeper, if set, says how much of a retained log is to be kept.
	Keeper Keeper
	// SnapshotAfterBytes, if set, replaces the one in Limits.
	SnapshotAfterBytes int
	// ShortLog snapshots far sooner while the disk is nearly full, or once the
	// last snapshot is old. It is for a small machine whose log is not retained.
	ShortLog bool
	// UsesReserve lets a group with a ShortLog go on writing to a nearly full disk, until that is exhausted.
	UsesReserve bool
	// SnapshotFrom holds snapshots back until the replay reaches this index,
	// for a machine that starts out ahead of it.
	SnapshotFrom raft.Index
}

// applier feeds a replica's machine.
type applier struct {
	machine        Machine
	machineOptions MachineOptions
	// applied is the last entry that the machine reflects, and lastData the last of them that was for it.
	applied, lastData raft.Index
	// busy is set while the machine, or a read for it, is on a worker.
	busy bool
	// unsaved is the last lasting entry that has had to wait.
	unsaved raft.Index
	// retryAt is when to read damaged entries again.
	retryAt raft.Time
	// cancelled tells workers that the replica has stopped.
	cancelled atomic.Bool
	feed      feed
}

// A feed is the call of Apply that is under way. It is used again, so that a call allocates nothing.
type feed struct {
	runs []raft.Entries
	// These are set by the call.
	last, lastData raft.Index
	err            error

	work, done func()
}

// Attach gives the replica its machine, which must be empty. The machine is
// restored from the latest snapshot, and then given the entries after it.
func (r *Replica) Attach(machine Machine, options MachineOptions) {
	options.SnapshotAfterBytes = cmp.Or(options.SnapshotAfterBytes, r.engine.limits.SnapshotAfterBytes)
	r.machine, r.machineOptions = machine, options
	r.feed.work, r.feed.done = r.feedMachine, r.fromWorker(r.onFed)
	r.Touch()
}

// Intercept puts a checker between the replica and the machine that it was just given.
func (r *Replica) Intercept(wrap func(Machine) Machine) { r.machine = wrap(r.machine) }

// Applied returns the last entry that the machine reflects.
func (r *Replica) Applied() raft.Index { return r.applied }

// MachineIdle reports whether no call of the machine is under way.
func (r *Replica) MachineIdle() bool { return !r.busy && !r.taker.writing }

func (r *Replica) advanceMachine() {
	for r.machine != nil && r.err == nil && !r.busy {
		if r.applied < r.snapshot.Index {
			r.restore()
			return
		}
		if r.advanceSnapshot(); r.busy {
			return
		}
		through := r.raft.Commit()
		if r.machineOptions.OnDisk {
			through = min(through, r.raft.Durable())
		}
		if r.applied >= through || r.engine.now < r.retryAt || r.raft.SavedCommit() < r.unsaved {
			return
		}
		r.applyNext(through)
	}
}

func (r *Replica) applyNext(through raft.Index) {
	room := r.engine.limits.BatchBytes
	if r.feed.runs = r.raft.AppendCached(r.feed.runs, r.applied+1, through, room); len(r.feed.runs) > 0 {
		r.apply()
		return
	}
	r.busy = true
	r.readDisk(r.applied+1, through, room, func(entries raft.Entries, err error) {
		r.busy = false
		r.afterWorker()
		switch {
		case err == nil:
			r.feed.runs = append(r.feed.runs, entries)
			r.apply()
		case isDamage(err):
			r.retryAt = r.engine.now + r.engine.options.Timing.Heartbeat
			r.engine.After(r.engine.options.Timing.Heartbeat, r.Touch)
		case !errors.Is(err, store.ErrTrimmed) || r.applied >= r.snapshot.Index:
			r.fail(err)
		}
	})
}

// cutAtUnsaved ends the feed before the first lasting entry that a crash could take back.
func (r *Replica) cutAtUnsaved() {
	for i, run := range r.feed.runs {
		for entry := range run.All() {
			if entry.Index() > r.raft.SavedCommit() && r.machineOptions.Lasting(entry) {
				r.raft.SaveCommit()
				clear(r.feed.runs[i:])
				r.unsaved, r.feed.runs = entry.Index(), r.feed.runs[:i]
				if before := run[:len(run)-len(run.From(entry.Index()))]; len(before) > 0 {
					r.feed.runs = append(r.feed.runs, before)
				}
				return
			}
		}
	}
}

func (r *Replica) apply() {
	if r.machineOptions.Lasting != nil {
		if r.cutAtUnsaved(); len(r.feed.runs) == 0 {
			return
		}
	}
	if r.machineOptions.Inline {
		r.feedMachine()
		r.onFed()
		return
	}
	r.busy = true
	r.engine.Run(r.feed.work, r.feed.done)
}

func (r *Replica) feedMachine() {
	f := &r.feed
	if f.err = checkKinds(f.runs); f.err != nil {
		return
	}
	for _, run := range f.runs {
		if f.err = r.machine.Apply(run); f.err != nil {
			return
		}
		for entry := range run.All() {
			if f.last = entry.Index(); entry.Kind() == raft.KindData {
				f.lastData = f.last
			}
		}
	}
}

func (r *Replica) onFed() {
	f, bytes := &r.feed, 0
	for _, run := range f.runs {
		bytes += len(run)
	}
	clear(f.runs)
	if f.runs = f.runs[:0]; f.err != nil {
		r.fail(fmt.Errorf("apply: %w", f.err))
		return
	}
	r.applied, r.lastData, r.taker.lastApply = f.last, f.lastData, r.engine.now
	r.taker.unsavedBytes += bytes
	r.creditCopies(bytes)
	r.noteAdvance()
	r.engine.stats.AppliedBytes += uint64(bytes)
}

func (r *Replica) callMachine(inline bool, call, done func()) {
	if inline {
		call()
		done()
		return
	}
	r.busy = true
	r.engine.Run(call, r.fromWorker(done))
}

func (r *Replica) fromWorker(done func()) func() {
	return func() {
		r.busy = false
		done()
		r.afterWorker()
	}
}

// afterWorker also tells the owner of a stopped replica, who may be waiting for MachineIdle.
func (r *Replica) afterWorker() {
	if r.Touch(); r.err != nil && r.Changed != nil {
		r.Changed()
	}
}

func (r *Replica) restore() {
	if r.taker.writing || r.Damage().Snapshot || (r.machineOptions.OnDisk && r.raft.Durable() < r.raft.Log().Base.Index) {
		return
	}
	if r.machineOptions.Lasting != nil && r.raft.SavedCommit() < min(r.snapshot.Index, r.raft.Commit()) {
		r.raft.SaveCommit()
		return
	}
	snapshot, file := r.snapshot, r.engine.store.OpenSnapshot(r.id)
	var adopt func() error
	failure := new(error)
	var err error
	r.callMachine(false, func() {
		content := cancellable{Reader: io.NewSectionReader(file, 0, snapshot.Bytes), failure: failure, cancelled: &r.cancelled}
		adopt, err = r.machine.Restore(snapshot.Position, bufio.NewReaderSize(content, int(min(snapshot.Bytes, 256<<10))))
	}, func() {
		if file.Close(); isDamage(*failure) {
			return // it is restored again, from a sound snapshot
		}
		if err == nil && adopt != nil && r.err == nil {
			err = adopt()
		}
		if err != nil {
			r.fail(fmt.Errorf("restore the snapshot at %d: %w", snapshot.Index, err))
			return
		}
		r.applied, r.taker.unsavedBytes = snapshot.Index, 0
	})
}

// cancellable ends a long copy when its replica stops.
type cancellable struct {
	io.Reader
	io.Writer
	cancelled *atomic.Bool
	// failure keeps the error of a read, whatever the machine makes of it.
	failure *error
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.cancelled.Load() {
		return 0, ErrStopped
	}
	n, err := c.Reader.Read(p)
	*c.failure = cmp.Or(*c.failure, err)
	return n, err
}

func (c cancellable) Write(p []byte) (int, error) {
	if c.cancelled.Load() {
		return 0, ErrStopped
	}
	return c.Writer.Write(p)
}
