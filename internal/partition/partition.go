package partition

import (
	"io"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Partition is one node's replica of a partition.
type Partition struct {
	// Inherited, if set, is told of each producer that has a transaction open when the replica begins to lead.
	Inherited func(Producer)

	replica *engine.Replica
	state
	settings Settings
	limits   Limits
	storage
	// alarm is set for when an order or a snapshot next falls due.
	alarm   *engine.Timer
	alarmAt raft.Time
	// overlay is set while the replica leads and has applied its term's start.
	overlay *overlay
	// strangers outlive a term, since a batch may be refused just before one begins.
	strangers map[int64]stranger

	// held are the requests that wait, in order, for an election or the disk.
	held      []heldRequest
	holdTimer *engine.Timer

	bookmarks bookmarks
	// firstNewest is about the time of the first batch, once a search has had to read that.
	firstNewest int64
	audience    audience
	recency     recency
	census      *Census
}

// Open makes a replica the partition's.
func Open(replica *engine.Replica) *Partition {
	p := &Partition{replica: replica, state: newState(), limits: DefaultLimits, storage: storage{cleaned: nothingCleaned}}
	replica.Changed, replica.NameEntries, replica.Received = p.changed, p.nameEntries, p.received
	replica.Attach(p, engine.MachineOptions{Inline: true, RetainLog: true, Keeper: p})
	return p
}

// Replica returns the replica that the partition runs on.
func (p *Partition) Replica() *engine.Replica { return p.replica }

// Epoch returns the leader epoch, which is the term, if this replica serves
// clients. Otherwise it returns -1.
func (p *Partition) Epoch() int32 {
	if p.serving() {
		return int32(p.overlay.term)
	}
	return -1
}

// Start returns the first offset that is kept.
func (p *Partition) Start() Offset { return p.start.offset }

// End returns the offset after the last committed record.
func (p *Partition) End() Offset { return p.end }

// TombstonesBefore returns the offset before which compaction has been ordered to remove tombstones.
func (p *Partition) TombstonesBefore() Offset { return p.tombstonesBefore }

// Bytes returns the space that this replica takes.
func (p *Partition) Bytes() int64 { return p.replica.Bytes() }

// Apply implements engine.Machine.
func (p *Partition) Apply(entries raft.Entries) error {
	p.recency.advance(p.replica.Engine().Now(), extent{p.end, p.total})
	stable := p.stable().total
	for entry := range entries.All() {
		start := p.start.offset
		if err := p.apply(entry, p.limits.Producers); err != nil {
			return err
		}
		if p.start.offset != start {
			if p.audience.trimmed = true; p.overlay != nil {
				p.overlay.deletedAt = entry.Index()
			}
		}
		if e := batchIn(entry); e != nil {
			p.audience.newBytes += len(e.batch())
			p.overlay.committed(e.batch())
			p.welcome(e.batch())
		}
	}
	p.audience.newStableBytes += int(p.stable().total - stable)
	return nil
}

// Snapshot implements engine.Machine. It is for a partition with nothing compacted, whose records are all in the log.
func (p *Partition) Snapshot() (func(io.Writer) error, error) {
	return engine.WriteBytes(append(p.encode(), make([]byte, sizeBytes)...)), nil
}

// Restore implements engine.Machine.
func (p *Partition) Restore(_ raft.Position, snapshot io.Reader) (func() error, error) {
	restored, err := decodeState(snapshot)
	return func() error {
		p.state, p.strangers = restored, nil
		return nil
	}, err
}

func (p *Partition) changed() {
	stale := p.overlay != nil && p.overlay.term != p.replica.Leading()
	if ended := p.overlay; stale {
		p.overlay = nil
		ended.abandonOpenings()
	}
	if p.overlay == nil && p.replica.Leading() != 0 {
		p.overlay = newOverlay(p.replica.Leading(), &p.state)
		p.overlay.deletedAt = p.replica.Applied()
		p.inherit()
	}
	p.census.count(p)
	p.audience.tell(stale)
	if p.release(); p.replica.Err() != nil {
		p.alarm.Stop()
		return
	}
	if p.save(); p.serving() {
		p.resumeOpenings()
		p.turnPage()
		p.plan()
		p.tellLaggards()
	}
}

// serving is false until changed has made the overlay for this very term.
func (p *Partition) serving() bool { return p.overlay != nil && p.overlay.term == p.replica.Leading() }
