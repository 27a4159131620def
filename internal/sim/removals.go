package sim

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// removalHistory is a partition's committed orders, and what may justify them.
type removalHistory struct {
	orders []committedOrder
	// revisions are the topic's settings, by revision.
	revisions map[uint64]revision
	// requested is the highest offset before which a client has asked to delete.
	requested partition.Offset
}

type committedOrder struct {
	partition.Order
	index raft.Index
	// removed sums up this order and those before it.
	removed
}

// removed says which records the orders up to some point remove.
type removed struct{ start, clean, tombstones int64 }

type revision struct {
	partition.Settings
	// since is when a node first had it.
	since int64
}

// removedAt sums up the orders through an index.
func (h *removalHistory) removedAt(index raft.Index) removed {
	if n := sort.Search(len(h.orders), func(i int) bool { return h.orders[i].index > index }); n > 0 {
		return h.orders[n-1].removed
	}
	return removed{}
}

// configure is told by the controller of each partition whose settings may have changed.
func (p *process) configure(group raft.GroupID, settings partition.Settings) {
	p.reconfigured = true
	if watched := p.find(group); watched != nil && watched.partition != nil {
		watched.partition.Configure(settings)
	}
}

func (p *process) noteSettings() {
	if !p.reconfigured {
		return
	}
	p.reconfigured = false
	w := p.node.world
	for _, topic := range p.controller.Topics() {
		for _, group := range topic.Groups {
			h := &w.history(group).removals
			if h.revisions == nil {
				h.revisions = map[uint64]revision{}
			}
			if _, known := h.revisions[topic.Revision]; !known {
				h.revisions[topic.Revision] = revision{Settings: p.controller.SettingsOf(group), since: w.UnixMilli()}
			}
			w.history(group).topic = topic.ID
		}
	}
}

// inForceSince returns the settings that no node had replaced before a time, the latest first.
func (h *removalHistory) inForceSince(at int64) (settings []partition.Settings) {
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(h.revisions))) {
		if settings = append(settings, h.revisions[number].Settings); h.revisions[number].since < at {
			break
		}
	}
	return settings
}

// noteData checks a partition's entry when the first replica applies it.
func (w *World) noteData(h *history, entry raft.Entry) {
	if entry.Index() <= h.records.lastIndex {
		return
	}
	if h.records.lastIndex = entry.Index(); partition.BatchIn(entry) != nil {
		w.noteBatch(h, entry.Index(), partition.BatchIn(entry))
		return
	}
	if partition.IsPage(entry) {
		w.Reached["page of aborted transactions"]++
		return
	}
	order, err := partition.OrderIn(entry)
	before := h.removals.removedAt(entry.Index())
	if err != nil || int64(order.Before()) > h.records.end() || order.At > w.UnixMilli() {
		w.violate("nothing is removed before it is due", "group %d: %+v, at %d with %d records: %v", h.id, order, w.UnixMilli(), h.records.end(), err)
	}
	after, justifies := before, func(partition.Settings) bool { return order.Before() <= h.removals.requested }
	switch order.Reason {
	case partition.Idle:
		w.Reached["idle producers forgotten"]++
		justifies = func(partition.Settings) bool {
			return h.records.at(int64(order.Before())-1).notBefore+w.partitionLimits().ProducerExpiryMs <= order.At
		}
	case partition.Crowded:
		justifies = func(partition.Settings) bool { return w.config.Transactions.ProducerBytes != 0 }
	case partition.Requested:
		w.Reached["records deleted on request"]++
		after.start = max(before.start, int64(order.Before()))
	case partition.Expired:
		w.Reached["records expired"]++
		after.start = max(before.start, int64(order.Before()))
		justifies = func(s partition.Settings) bool { return h.records.expired(s, order.At, before, after) }
	case partition.Compaction:
		w.Reached["compaction"]++
		after.clean, after.tombstones = max(before.clean, int64(order.Before())), max(before.tombstones, int64(order.TombstonesBefore))
		justifies = func(s partition.Settings) bool { return w.cleanable(h, s, order.At, before, after) }
	}
	if settings := h.removals.inForceSince(order.At); !slices.ContainsFunc(settings, justifies) {
		w.violate("nothing is removed before it is due", "group %d: %+v follows %+v, under %+v", h.id, order, before, settings)
	}
	if after.tombstones > before.tombstones {
		w.Reached["tombstones removed"]++
	}
	h.removals.orders = append(h.removals.orders, committedOrder{Order: order, index: entry.Index(), removed: after})
}

// expired reports whether the records between two starts are too old, or too many.
func (h *recordHistory) expired(s partition.Settings, at int64, before, after removed) bool {
	left := int64(0)
	for _, b := range slices.Backward(h.batches[h.search(before.start):]) {
		young := func(record batch.Record) bool {
			// A deletion on request can overtake an expiry, and leave the start inside a batch.
			goes := before.start <= record.Offset && record.Offset < after.start
			return goes && (s.RetentionMs < 0 || max(record.Timestamp, b.notBefore)+s.RetentionMs > at)
		}
		if b.BaseOffset() < after.start && (s.RetentionBytes < 0 || left < s.RetentionBytes) && slices.ContainsFunc(h.kept(b, before), young) {
			return false
		}
		left += int64(len(b.Batch))
	}
	return s.Delete
}

// cleanable reports whether a compaction respects the open transactions, the least lag and the tombstones' time.
func (w *World) cleanable(h *history, s partition.Settings, at int64, before, after removed) bool {
	if after.clean > h.records.stableAt(math.MaxUint64) {
		return false
	}
	if after.clean > before.clean && s.MinCompactionLagMs > 0 && h.records.at(after.clean-1).notBefore+s.MinCompactionLagMs > at {
		return false
	}
	return s.Compact && (after.tombstones == before.tombstones || slices.ContainsFunc(h.removals.orders, func(o committedOrder) bool {
		return o.Reason == partition.Compaction && o.clean >= after.tombstones && o.At+s.DeleteRetentionMs <= at
	}))
}
