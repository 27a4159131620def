package engine

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A packet is all that one node has for another at the end of a turn.
// Integers are varints, but for two little-endian words: the length of all before
// the checksum, and the checksum of that. The entries of the items' Raft messages
// come last, in order. They have checksums of their own, and are not summed twice.
//
//	version length header | kind group body | ... | CRC32C | entries ...
//	                        <---- item ---->
//
// A packet with no items is the pair's heartbeat. The version is the cluster's.

// headerAt is where a packet's length ends.
const headerAt = 1 + 4

type itemKind uint8

const (
	itemRaft itemKind = iota + 1
	itemEmpty
	itemFounding
	itemHello
	itemLeadership
	itemReadRequest
	itemReadReply
	itemSnapshotOffer
	itemSnapshotRequest
	itemSnapshotPiece
	itemDirectoryRequest
	itemDirectoryReply
	itemApp
	itemRepairRequest
	itemRepairReply
	itemSnapshotWanted
	itemIntroduction
	itemSurvey
	itemReport
	itemPreferLeader
	itemInventory
	itemSettlement
	itemTold
	itemQuery
	itemAnswer
	itemWitness
)

// isForNode reports whether an item is the app's own traffic, which must not wake the directory's group.
func (k itemKind) isForNode() bool {
	return k == itemTold || k == itemQuery || k == itemAnswer || k == itemWitness
}

const (
	// copyBelowBytes is the size under which a copy is cheaper than a part of its own.
	copyBelowBytes  = 1 << 10
	fullPacketBytes = 1 << 20
	scratchBytes    = 16 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type header struct {
	version          int
	cluster          uint64
	fromDisk, toDisk raft.DiskID
	run, seq         uint64
	// openedAt and rounds are the store's counts of rounds.
	openedAt, rounds uint64
	unixMilli        int64
	// distrusted is the latest run of the receiver whose disk was caught forgetting.
	distrusted uint64
	wantsHello bool
	fullness   fullness
	// tight says that the disk has no Room, leaving that the node waits to stop, and stopping that it is handing over.
	tight, leaving, stopping bool
	// copiers is how many nodes are sending this one copies, and writing says that it takes writes.
	copiers int
	writing bool
	// era is the founding record's. It counts for nothing while the sender
	// is blank, with no log, or is meeting the other survivors of a loss.
	era            int
	blank, meeting bool
	// branch is the founding record's too, and always counts.
	branch uint64
	// delayMilli is how much later than usual the sender may answer.
	delayMilli uint32
}

func appendHeader(b []byte, h header) []byte {
	b = wire.AppendInt(append(b, byte(h.version), 0, 0, 0, 0), h.cluster)
	b = wire.AppendInt(wire.AppendInt(b, h.fromDisk), h.toDisk)
	for _, field := range [...]uint64{h.run, h.seq, h.openedAt, h.rounds, h.distrusted} {
		b = wire.AppendInt(b, field)
	}
	b = wire.AppendInt(b, h.unixMilli)
	b = wire.AppendInt(wire.AppendBool(b, h.wantsHello), h.fullness)
	b = wire.AppendInt(wire.AppendBool(wire.AppendBool(wire.AppendBool(b, h.tight), h.leaving), h.stopping), h.copiers)
	b = wire.AppendBool(b, h.writing)
	b = wire.AppendBool(wire.AppendBool(wire.AppendInt(wire.AppendInt(b, h.era), h.branch), h.blank), h.meeting)
	return wire.AppendInt(b, h.delayMilli)
}

// content is what is left to read of a packet.
type content struct{ items, entries wire.Reader }

// open checks a packet, and returns its header.
func (c *content) open(packet []byte, latestVersion int) (header, error) {
	if len(packet) < headerAt+crc32.Size {
		return header{}, wire.ErrMalformed
	}
	if version := int(packet[0]); version > latestVersion {
		return header{}, unknownVersion(version, latestVersion)
	}
	end := int64(binary.LittleEndian.Uint32(packet[1:]))
	if end < headerAt || end > int64(len(packet)-crc32.Size) ||
		crc32.Checksum(packet[:end], castagnoli) != binary.LittleEndian.Uint32(packet[end:]) {
		return header{}, wire.ErrMalformed
	}
	c.items, c.entries = *wire.NewReader(packet[headerAt:end]), *wire.NewReader(packet[end+crc32.Size:])
	r := &c.items
	h := header{
		cluster:    wire.Int[uint64](r),
		fromDisk:   wire.Int[raft.DiskID](r),
		toDisk:     wire.Int[raft.DiskID](r),
		run:        wire.Int[uint64](r),
		seq:        wire.Int[uint64](r),
		openedAt:   wire.Int[uint64](r),
		rounds:     wire.Int[uint64](r),
		distrusted: wire.Int[uint64](r),
		unixMilli:  wire.Int[int64](r),
		wantsHello: r.Bool(),
		fullness:   wire.Int[fullness](r),
		tight:      r.Bool(),
		leaving:    r.Bool(),
		stopping:   r.Bool(),
		copiers:    wire.Int[int](r),
		writing:    r.Bool(),
		era:        wire.Int[int](r),
		branch:     wire.Int[uint64](r),
		blank:      r.Bool(),
		meeting:    r.Bool(),
		delayMilli: wire.Int[uint32](r),
	}
	return h, r.Err()
}

// An outbox builds a packet out of small fields and shared, uncopied bulk.
type outbox struct {
	open           bool
	parts, entries [][]byte
	// bytes is the size of parts, and entryBytes of entries.
	bytes, entryBytes int
	// fields is the part being written. Its spare room serves later packets.
	fields []byte
}

func (o *outbox) begin(h header) {
	if cap(o.fields) < copyBelowBytes {
		o.fields = make([]byte, 0, scratchBytes)
	}
	o.open, o.fields = true, appendHeader(o.fields, h)
}

func (o *outbox) addBulk(bulk []byte) {
	if len(bulk) < copyBelowBytes {
		o.fields = append(o.fields, bulk...)
		return
	}
	o.cutFields()
	o.parts, o.bytes = append(o.parts, bulk), o.bytes+len(bulk)
}

func (o *outbox) addEntries(entries raft.Entries) {
	if len(entries) > 0 {
		o.entries, o.entryBytes = append(o.entries, entries), o.entryBytes+len(entries)
	}
}

func (o *outbox) cutFields() {
	if n := len(o.fields); n > 0 {
		o.parts, o.bytes, o.fields = append(o.parts, o.fields[:n:n]), o.bytes+n, o.fields[n:]
	}
}

func (o *outbox) full() bool { return o.bytes+len(o.fields)+o.entryBytes >= fullPacketBytes }

// seal returns the finished packet, which is good until the next begin.
func (o *outbox) seal() [][]byte {
	front := o.fields
	if len(o.parts) > 0 {
		front = o.parts[0]
	}
	binary.LittleEndian.PutUint32(front[1:], uint32(o.bytes+len(o.fields)))
	var sum uint32
	for _, part := range o.parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	o.fields = binary.LittleEndian.AppendUint32(o.fields, crc32.Update(sum, castagnoli, o.fields))
	o.cutFields()
	packet := append(o.parts, o.entries...)
	clear(o.entries)
	*o = outbox{parts: packet[:0], entries: o.entries[:0], fields: o.fields}
	return packet
}
