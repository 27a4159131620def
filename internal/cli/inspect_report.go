package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
)

// maxListedDamage bounds the report on a ruined disk. The rest is only counted.
const maxListedDamage = 1000

// A directoryReport is what inspect finds in a node's directory.
type directoryReport struct {
	Directory string         `json:"directory"`
	Verdict   string         `json:"verdict"`
	Format    uint32         `json:"format_version,omitempty"`
	Node      raft.NodeID    `json:"node,omitempty"`
	Disk      string         `json:"disk,omitempty"`
	Cluster   string         `json:"cluster_id,omitempty"`
	Groups    []groupReport  `json:"groups"`
	Torn      *tornReport    `json:"torn_tail"`
	Damage    []damageReport `json:"damage"`
	Unlisted  int            `json:"unlisted_damage,omitempty"`
	SetAside  []string       `json:"set_aside,omitempty"`
}

type groupReport struct {
	ID        raft.GroupID `json:"group"`
	Name      string       `json:"name"`
	Topic     string       `json:"topic,omitempty"`
	Partition *int32       `json:"partition,omitempty"`
	// Replicas are those of the latest membership in the log.
	Replicas    []int32         `json:"replicas"`
	Term        raft.Term       `json:"term"`
	Vote        raft.NodeID     `json:"vote,omitempty"`
	FirstIndex  raft.Index      `json:"first_index"`
	LastIndex   raft.Index      `json:"last_index"`
	LastTerm    raft.Term       `json:"last_term"`
	Commit      raft.Index      `json:"commit_index"`
	StartOffset *int64          `json:"start_offset,omitempty"`
	EndOffset   *int64          `json:"end_offset,omitempty"`
	LogBytes    int64           `json:"log_bytes"`
	Snapshot    *snapshotReport `json:"snapshot"`
	Damaged     bool            `json:"damaged"`
}

type snapshotReport struct {
	Index raft.Index `json:"index"`
	Term  raft.Term  `json:"term"`
	Bytes int64      `json:"bytes"`
}

type tornReport struct {
	File     string `json:"file"`
	FromByte int64  `json:"from_byte"`
	Kept     bool   `json:"kept"`
}

type damageReport struct {
	File      string        `json:"file"`
	Problem   string        `json:"problem"`
	Bytes     *stretch      `json:"bytes,omitempty"`
	Cost      store.Cost    `json:"cost"`
	Group     *raft.GroupID `json:"group,omitempty"`
	Name      string        `json:"name,omitempty"`
	Topic     string        `json:"topic,omitempty"`
	Partition *int32        `json:"partition,omitempty"`
	Entries   *stretch      `json:"entries,omitempty"`
	// Offsets is nil unless the entries may hold records that are kept.
	Offsets *stretch `json:"offsets,omitempty"`
	Remedy  string   `json:"remedy"`
}

// A stretch includes both its ends. Through is nil if it is unknown.
type stretch struct {
	From    int64  `json:"from"`
	Through *int64 `json:"through"`
}

func (s stretch) String() string {
	if s.Through == nil {
		return fmt.Sprintf("from %d on", s.From)
	}
	return fmt.Sprintf("%d to %d", s.From, *s.Through)
}

// An inspector is the store.Visitor of each group in turn. The directory's comes first, and names the rest.
type inspector struct {
	report   directoryReport
	progress func(bytes int64)
	bytes    int64

	topics    *controller.Controller
	directory *engine.Directory
	replay    engine.Machine

	group   *groupReport
	offsets partition.Reckoning
	// unbounded are the damaged offsets that end where the next sound batch begins.
	unbounded []*stretch
	// lacksEnd is set by damage, until a sound batch follows it.
	lacksSnapshot, lacksEnd bool
}

func inspect(ctx context.Context, dir string, in *store.Inspection, progress func(bytes int64)) (directoryReport, error) {
	i := inspector{progress: progress, topics: controller.New(nil), directory: &engine.Directory{}}
	r := &i.report
	*r = directoryReport{
		Directory: dir, Verdict: verdictSound, Format: in.Version, Node: in.Node,
		Groups: []groupReport{}, Torn: (*tornReport)(in.Torn), Damage: []damageReport{}, SetAside: in.SetAside,
	}
	if in.Disk != 0 {
		r.Disk = fmt.Sprintf("%x", uint64(in.Disk))
	}
	if in.Founding != nil {
		cluster, directory, replay, err := engine.ReplayDirectory(in.Founding, i.topics)
		if err != nil {
			return *r, fmt.Errorf("%w: use the release that the node runs", err)
		}
		r.Cluster, i.directory, i.replay = service.ClusterID(cluster), directory, replay
	}
	for _, fault := range in.Faults {
		i.Fault(fault)
	}
	for _, id := range in.Groups {
		if err := i.inspectGroup(ctx, in, id); err != nil {
			return *r, err
		}
	}
	return *r, nil
}

func (i *inspector) inspectGroup(ctx context.Context, in *store.Inspection, id raft.GroupID) error {
	stored, logBytes := in.Stored(id)
	g := groupReport{
		ID: id, Name: i.directory.Groups[id].Name, Replicas: []int32{}, Term: stored.Hard.Term, Vote: stored.Hard.Vote.Node, Commit: stored.Hard.Commit,
		FirstIndex: stored.Log.Base.Index + 1, LastIndex: stored.Log.Last, LastTerm: stored.Log.End().Term, LogBytes: logBytes,
	}
	if id == engine.DirectoryGroup {
		g.Name = "metadata"
	}
	if topic, index := i.topics.PartitionOf(id); topic != nil {
		g.Topic, g.Partition = topic.Name, &index
	}
	for _, m := range stored.Log.ConfigAt(stored.Log.Last).Config.Members() {
		g.Replicas = append(g.Replicas, int32(m.Node))
	}
	if s := stored.Snapshot; s.File != 0 {
		g.Snapshot = &snapshotReport{s.Index, s.Term, s.Bytes}
	}
	i.group, i.offsets, i.unbounded = &g, partition.Reckoning{}, nil
	i.lacksSnapshot, i.lacksEnd = false, false
	earlier := len(i.report.Damage)
	if err := in.Verify(ctx, id, i); err != nil {
		return err
	}
	if g.Partition != nil {
		if !i.lacksSnapshot {
			g.StartOffset = new(int64(i.offsets.Start))
		}
		if !i.lacksEnd {
			g.EndOffset = new(int64(i.offsets.End))
		}
		for n := earlier; n < len(i.report.Damage); n++ {
			i.report.Damage[n].clipOffsets(int64(i.offsets.Start))
		}
	}
	i.report.Groups = append(i.report.Groups, g)
	return nil
}

// clipOffsets leaves out the records that have been deleted anyway.
func (d *damageReport) clipOffsets(start int64) {
	if s := d.Offsets; s != nil {
		if s.From = max(s.From, start); s.Through != nil && *s.Through < s.From {
			d.Offsets = nil
		}
	}
}

// Snapshot implements store.Visitor. Damage is reported to Fault, so here it only leaves names or offsets unknown.
func (i *inspector) Snapshot(at raft.Position, content io.Reader) {
	switch {
	case i.group.Partition != nil:
		_ = i.offsets.Restore(content)
	case i.group.ID == engine.DirectoryGroup && i.replay != nil:
		if adopt, err := i.replay.Restore(at, content); err == nil {
			_ = adopt()
		}
	}
	i.advance(i.group.Snapshot.Bytes)
}

// Entries implements store.Visitor.
func (i *inspector) Entries(entries raft.Entries) {
	g := i.group
	for entry := range entries.All() {
		if g.Partition != nil {
			if first, hasBatch := i.offsets.Add(entry); hasBatch {
				for _, damaged := range i.unbounded {
					damaged.Through = new(int64(first) - 1)
				}
				i.unbounded, i.lacksEnd = nil, false
			}
		} else if g.ID == engine.DirectoryGroup && i.replay != nil && (g.Snapshot == nil || entry.Index() > g.Snapshot.Index) {
			// After damage an entry may not fit. A group's name never changes, so the others still tell the truth.
			_ = i.replay.Apply(raft.Entries(entry))
		}
	}
	i.advance(int64(len(entries)))
}

func (i *inspector) advance(bytes int64) {
	i.bytes += bytes
	i.progress(i.bytes)
}

// Fault implements store.Visitor.
func (i *inspector) Fault(f store.Fault) {
	r, g := &i.report, i.group
	if r.Verdict = verdictDamaged; g != nil {
		g.Damaged = true
		i.lacksSnapshot, i.lacksEnd = i.lacksSnapshot || f.Cost == store.CostsSnapshot, i.lacksEnd || f.Cost != store.CostsNothing
	}
	if len(r.Damage) == maxListedDamage {
		r.Unlisted++
		return
	}
	d := damageReport{File: f.File, Problem: f.Problem, Cost: f.Cost, Remedy: remedyFor(f, g, r.Node)}
	if f.ToByte > 0 {
		d.Bytes = &stretch{f.FromByte, new(f.ToByte - 1)}
	}
	if g != nil {
		d.Group, d.Name, d.Topic, d.Partition = &g.ID, g.Name, g.Topic, g.Partition
	}
	if f.Cost == store.CostsEntries {
		if d.Entries = (&stretch{int64(f.Entries.From), new(int64(f.Entries.Through))}); d.Partition != nil {
			d.Offsets = &stretch{From: int64(i.offsets.Next)}
			i.unbounded = append(i.unbounded, d.Offsets)
		}
	}
	r.Damage = append(r.Damage, d)
}
