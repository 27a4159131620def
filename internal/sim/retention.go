package sim

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// soonMilli is the longest of the times that runs draw, apart from those that never come.
const soonMilli = 4000

// drawConfigs returns settings under which a run sees records removed.
func (r *run) drawConfigs() map[string]string {
	w := r.World
	return map[string]string{
		"cleanup.policy":            pick(w, "delete", "compact", "compact", "compact,delete"),
		"retention.ms":              pick(w, "-1", "0", "1000", "4000", "3600000"),
		"retention.bytes":           pick(w, "-1", "-1", "0", "2000", "20000"),
		"segment.ms":                pick(w, "1", "500", "3600000"),
		"delete.retention.ms":       pick(w, "0", "1000", "4000", "3600000"),
		"min.compaction.lag.ms":     pick(w, "0", "0", "300", "2000"),
		"max.compaction.lag.ms":     pick(w, "2000", "4000", "3600000"),
		"min.cleanable.dirty.ratio": pick(w, "0", "0.1", "0.5", "1"),
		"message.timestamp.type":    pick(w, "CreateTime", "CreateTime", "LogAppendTime"),
	}
}

// Configure asks, through this node, for configs of a partition's topic to be set.
func (n *Node) Configure(group raft.GroupID, configs map[string]string, done func(error)) {
	n.Do(func(e *engine.Engine) {
		topic := n.Controller().Topic("", n.world.history(group).topic)
		if topic == nil {
			done(kerr.UnknownTopicID)
			return
		}
		edit := controller.Edit{Topic: topic.ID, Base: topic.Revision}
		binary.BigEndian.PutUint64(edit.ID[:], n.world.rand.Uint64())
		for _, name := range slices.Sorted(maps.Keys(configs)) {
			edit.Configs = append(edit.Configs, controller.ConfigOp{Name: name, Value: configs[name]})
		}
		askController(e, controller.Request{Edit: []controller.Edit{edit}}, func(reply controller.Reply, err error) {
			if err == nil && reply.Edited[0] != (controller.Edited{}) {
				err = fmt.Errorf("the edit is refused: %+v", reply.Edited[0])
			}
			done(err)
		})
	})
}

// DeleteBefore asks this node's replica of a partition, which it must have, to delete records.
func (n *Node) DeleteBefore(group raft.GroupID, offset partition.Offset, done func(partition.Offset, *kerr.Error)) {
	h := &n.world.history(group).removals
	if h.requested = max(h.requested, offset); offset == -1 {
		h.requested = math.MaxInt64
	}
	n.Do(func(*engine.Engine) {
		n.Partition(group).DeleteBefore(offset, func(start partition.Offset, err *kerr.Error) {
			if err == nil && (start < offset || int64(start) > h.removedAt(math.MaxUint64).start) {
				n.world.violate("a deletion that is acknowledged is committed", "group %d: the start is %d after a deletion before %d", group, start, offset)
			}
			done(start, err)
		})
	})
}

func (r *run) beginRemovals() {
	r.repeat(r.between(time.Second, 30*time.Second), func() {
		if r.resting() {
			return
		}
		r.withReplica(func(watched *watchedReplica) {
			switch n, p := watched.process.node, watched.partition; {
			case p == nil:
			case p.Epoch() >= 0 && r.rand.IntN(2) == 0:
				n.DeleteBefore(watched.history.id, partition.Offset(r.rand.Int64N(int64(p.End())+2)), func(partition.Offset, *kerr.Error) {})
			default:
				n.Configure(watched.history.id, r.drawConfigs(), func(error) {})
			}
		})
	})
}

// SetWallError puts the node's wall clock ahead of the true time, or behind it.
func (n *Node) SetWallError(ahead time.Duration) {
	n.world.note("the wall clock of node %d is %v ahead", n.ID, ahead)
	n.wallError, n.world.wallsErred = ahead, n.world.wallsErred || ahead != 0
	n.Do(func(*engine.Engine) {})
}

// stepWall puts a clock ahead only where every group has others to outvote it.
func (r *run) stepWall(*Node) {
	step := r.between(100*time.Millisecond, 1000*time.Hour)
	if r.minVoters < 3 || r.rand.IntN(3) == 0 {
		step = -step
	}
	r.Reached["wall clock stepped"]++
	r.bad.SetWallError(step)
	r.After(4*r.faultLength(), func() { r.bad.SetWallError(0) })
}

// awaitRemovals waits until all that falls due soon is gone from every disk, and then reads all that is left.
func (r *run) awaitRemovals() {
	for _, group := range r.live {
		if r.history(group).removals.revisions == nil {
			continue
		}
		settings := r.history(group).removals.inForceSince(math.MaxInt64)[0]
		r.Await(fmt.Sprintf("the space of group %d to be freed, under %+v", group, settings), 2*progressLimit, func() bool {
			return r.agrees(group) && r.Freed(group) && r.nothingFallsDue(group)
		})
		r.ReadEverywhere(group)
	}
}

// nothingFallsDue reports whether a partition has been ordered to remove all that it soon must.
func (r *run) nothingFallsDue(group raft.GroupID) bool {
	h := r.history(group)
	s, now := h.removals.inForceSince(math.MaxInt64)[0], h.removals.removedAt(math.MaxUint64)
	soon := func(limit int64) bool { return limit >= 0 && limit <= soonMilli }
	var bytes int64
	due := false
	for _, b := range slices.Backward(h.records.batches[h.records.search(now.start):]) {
		if r.wallsErred && (b.MaxTimestamp() == partition.NoTimestamp || b.MaxTimestamp() > r.UnixMilli()+soonMilli) {
			return true // a leader that could not tell whose clock was wrong may have dated it far ahead
		}
		kept := h.records.kept(b, now)
		due = due || (s.Delete && (soon(s.RetentionMs) || (s.RetentionBytes >= 0 && bytes >= s.RetentionBytes && len(kept) > 0)))
		due = due || (s.Compact && b.LastOffset() >= now.clean && (soon(s.MaxCompactionLagMs) || (soon(s.SegmentMs) && s.MinDirtyRatio == 0)))
		for _, record := range kept {
			due = due || (s.Compact && soon(s.DeleteRetentionMs) && record.Key != nil && record.Value == nil && record.Offset < now.clean)
			bytes += int64(len(record.Value))
		}
	}
	return !due
}

// Freed reports whether every replica that is up has carried out a partition's orders, and trimmed its log.
func (w *World) Freed(group raft.GroupID) bool {
	h := w.history(group)
	now, last := h.removals.removedAt(math.MaxUint64), raft.Index(0)
	if n := h.records.search(max(now.start, now.clean)); n > 0 {
		last = h.records.batches[n-1].index
	}
	return !slices.ContainsFunc(w.nodes, func(n *Node) bool {
		p := n.Partition(group)
		return p != nil && (n.process.find(group).removedHere() != now || p.Cleaning() || p.Replica().Raft().Log().Base.Index < last)
	})
}

// ReadEverywhere checks all that each replica of a partition serves.
func (w *World) ReadEverywhere(group raft.GroupID) {
	for _, n := range w.nodes {
		if n.Partition(group) != nil {
			n.readAll(group, (*watchedReplica).fetchFrom)
			n.readAll(group, (*watchedReplica).fetchCommitted)
		}
	}
}

func (n *Node) readAll(group raft.GroupID, fetch func(r *watchedReplica, offset int64, times int, done func(int64, error))) {
	ended := false
	var readFrom func(int64)
	readFrom = func(offset int64) {
		fetch(n.process.find(group), offset, math.MaxInt, func(offset int64, err error) {
			if ended = err == nil; !ended { // as for damage that it has just found
				n.process.after(time.Second, func() { readFrom(offset) })
			}
		})
	}
	n.Do(func(*engine.Engine) { readFrom(0) })
	n.world.Await(fmt.Sprintf("node %d to serve all of group %d", n.ID, group), 10*progressLimit, func() bool { return ended })
}
