package group

import (
	"io"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// An entry is one decision about one group, which it creates if need be.
//
//	+---------+----------+-----------------+------+--------+------+--------+---
//	| version | group id | directory index | type | fields | type | fields | ...
//	+---------+----------+-----------------+------+--------+------+--------+---
//
// A snapshot is its version and the directory index, and then for each group the
// entry that makes it from nothing, behind its length.
const formatVersion = 1

// The types of record.
const (
	recordHeader   = 1
	recordProfile  = 2
	recordStanding = 3
	recordNoMember = 4
	// recordTopic gives the topic and lifetime of the offsets that follow it.
	recordTopic    = 5
	recordOffset   = 6
	recordNoOffset = 7
	recordDate     = 8
	recordNoGroup  = 9
	// recordTransaction makes the offsets that follow it pending, until its recordMarker.
	recordTransaction = 10
	recordMarker      = 11
)

func beginEntry(b []byte, id string, directory raft.Index) []byte {
	return wire.AppendInt(wire.AppendBytes(append(b, formatVersion), id), directory)
}

func (s *state) apply(entry []byte) error {
	r := wire.NewReader(entry)
	if version := wire.Int[int](r); version != formatVersion {
		return wire.Unknown("version %d of a group coordinator's entry", version)
	}
	id := r.Bytes()
	s.directory = max(s.directory, wire.Int[raft.Index](r))
	g := s.groups[string(id)]
	if g == nil {
		g = &group{offsets: map[uuid.UUID]map[int32]offset{}}
		s.groups[string(id)] = g
	} else {
		s.bytes -= len(id) + g.size()
	}
	if g.apply(r) {
		s.bytes += len(id) + g.size()
	} else {
		delete(s.groups, string(id))
	}
	return r.End("a group coordinator's entry")
}

// apply reports whether the group still exists.
func (g *group) apply(r *wire.Reader) bool {
	var topic uuid.UUID
	var life lifetime
	var within transaction
	for len(r.Rest()) > 0 {
		switch record := wire.Int[uint8](r); record {
		case recordHeader:
			g.header = readHeader(r)
		case recordProfile:
			g.putProfile(readProfile(r))
		case recordStanding, recordNoMember:
			if m := g.member(readString(r)); m == nil {
				r.Fail()
			} else if record == recordStanding {
				g.putStanding(m, readStanding(r))
			} else {
				g.dropMember(m)
			}
		case recordTopic:
			topic, life = readID(r), lifetime{since: wire.Int[int64](r), keep: wire.Int[int64](r)}
		case recordOffset:
			p := partition{topic, wire.Int[int32](r)}
			g.commit(p, offset{offset: wire.Int[int64](r), leaderEpoch: wire.Int[int32](r) - 1, metadata: readString(r), lifetime: life}, within)
		case recordTransaction:
			within = readTransaction(r)
		case recordMarker:
			g.end(readTransaction(r), r.Bool())
		case recordNoOffset:
			g.dropOffset(partition{topic, wire.Int[int32](r)})
		case recordDate:
			g.date(wire.Int[int64](r))
		case recordNoGroup:
			return false
		default:
			r.Fail()
		}
	}
	return true
}

func readString(r *wire.Reader) string { return string(r.Bytes()) }

func readID(r *wire.Reader) (id uuid.UUID) {
	copy(id[:], r.Bytes())
	return id
}

func appendStrings(b []byte, all ...string) []byte {
	for _, s := range all {
		b = wire.AppendBytes(b, s)
	}
	return b
}

func appendHeader(b []byte, h header) []byte {
	b = wire.AppendInt(append(b, recordHeader, byte(h.kind), byte(h.phase)), h.epoch)
	b = appendStrings(b, h.protocolType, h.protocol, h.leader)
	return wire.AppendInt(wire.AppendInt(wire.AppendInt(b, h.emptySince), h.assignedEpoch), h.topics)
}

func readHeader(r *wire.Reader) header {
	return header{
		kind: wire.Enum(r, classic, consumer), phase: wire.Enum(r, empty, stable), epoch: wire.Int[int32](r),
		protocolType: readString(r), protocol: readString(r), leader: readString(r),
		emptySince: wire.Int[int64](r), assignedEpoch: wire.Int[int32](r), topics: wire.Int[uint64](r),
	}
}

func appendProfile(b []byte, p *profile) []byte {
	b = appendStrings(append(b, recordProfile), p.id, p.instance, p.clientID, p.host, p.pattern, p.assignor, p.rack, p.user)
	b = wire.AppendInt(wire.AppendInt(b, p.timeout), p.rebalance)
	b = wire.AppendList(b, p.protocols, func(b []byte, p protocol) []byte { return appendStrings(b, p.name, p.metadata) })
	return wire.AppendList(b, p.topics, wire.AppendBytes)
}

func readProfile(r *wire.Reader) profile {
	return profile{
		id: readString(r), instance: readString(r), clientID: readString(r), host: readString(r),
		pattern: readString(r), assignor: readString(r), rack: readString(r), user: readString(r),
		timeout: wire.Int[time.Duration](r), rebalance: wire.Int[time.Duration](r),
		protocols: wire.List(r, func(r *wire.Reader) protocol { return protocol{readString(r), readString(r)} }),
		topics:    wire.List(r, readString),
	}
}

// A partitionCodec gives a partition's topic only if it is not that of the one before.
type partitionCodec struct{ topic uuid.UUID }

func (c *partitionCodec) append(b []byte, p partition) []byte {
	if b = wire.AppendBool(b, p.topic != c.topic); p.topic != c.topic {
		b, c.topic = wire.AppendBytes(b, p.topic[:]), p.topic
	}
	return wire.AppendInt(b, p.index)
}

func (c *partitionCodec) read(r *wire.Reader) partition {
	if r.Bool() {
		c.topic = readID(r)
	}
	return partition{c.topic, wire.Int[int32](r)}
}

func appendStanding(b []byte, id string, s *standing) []byte {
	var codec partitionCodec
	b = appendStrings(append(b, recordStanding), id, s.assignment)
	b = wire.AppendList(wire.AppendInt(wire.AppendInt(b, s.epoch), s.previous), s.target, codec.append)
	return wire.AppendList(b, s.grants, func(b []byte, g grant) []byte {
		return wire.AppendBool(wire.AppendInt(codec.append(b, g.partition), g.since), g.revoked)
	})
}

func readStanding(r *wire.Reader) standing {
	var codec partitionCodec
	return standing{
		assignment: readString(r), epoch: wire.Int[int32](r), previous: wire.Int[int32](r), target: wire.List(r, codec.read),
		grants: wire.List(r, func(r *wire.Reader) grant { return grant{codec.read(r), wire.Int[int32](r), r.Bool()} }),
	}
}

func appendTopic(b []byte, topic uuid.UUID, life lifetime) []byte {
	return wire.AppendInt(wire.AppendInt(wire.AppendBytes(append(b, recordTopic), topic[:]), life.since), life.keep)
}

// appendOffset shifts the epoch so that the usual -1 takes one byte.
func appendOffset(b []byte, index int32, o offset) []byte {
	b = wire.AppendInt(wire.AppendInt(append(b, recordOffset), index), o.offset)
	return wire.AppendBytes(wire.AppendInt(b, o.leaderEpoch+1), o.metadata)
}

func appendTransaction(b []byte, record byte, t transaction) []byte {
	return wire.AppendInt(wire.AppendInt(append(b, record), t.producerID), t.serial)
}

func readTransaction(r *wire.Reader) transaction {
	return transaction{producerID: wire.Int[int64](r), serial: wire.Int[int64](r)}
}

// capture returns a copy that later entries leave alone.
func (s *state) capture() *state {
	copied := &state{groups: make(map[string]*group, len(s.groups)), directory: s.directory}
	for id, g := range s.groups {
		offsets := make(map[uuid.UUID]map[int32]offset, len(g.offsets))
		for topic, byIndex := range g.offsets {
			offsets[topic] = maps.Clone(byIndex)
		}
		copied.groups[id] = &group{roster: g.clone(), offsets: offsets, pending: maps.Clone(g.pending)}
	}
	return copied
}

// write gives equal bytes for equal states.
func (s *state) write(w io.Writer) error {
	b := wire.AppendInt([]byte{formatVersion}, s.directory)
	var entry []byte
	for _, id := range slices.Sorted(maps.Keys(s.groups)) {
		entry = s.groups[id].appendRecords(beginEntry(entry[:0], id, 0))
		if b = wire.AppendBytes(b, entry); len(b) >= 64<<10 {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	_, err := w.Write(b)
	return err
}

func (g *group) appendRecords(b []byte) []byte {
	b = appendHeader(b, g.header)
	for _, m := range g.members {
		b = appendStanding(appendProfile(b, &m.profile), m.id, &m.standing)
	}
	var topic uuid.UUID
	var life lifetime
	for _, p := range g.partitions() {
		o := g.offsets[p.topic][p.index]
		if p.topic != topic || o.lifetime != life {
			b, topic, life = appendTopic(b, p.topic, o.lifetime), p.topic, o.lifetime
		}
		b = appendOffset(b, p.index, o)
	}
	for _, p := range slices.SortedFunc(maps.Keys(g.pending), partition.compare) {
		for _, o := range g.pending[p] {
			b = appendOffset(appendTransaction(appendTopic(b, p.topic, o.lifetime), recordTransaction, o.transaction), p.index, o.offset)
		}
	}
	return b
}

// partitions returns those that have an offset, in order.
func (g *group) partitions() (all []partition) {
	for topic, offsets := range g.offsets {
		for index := range offsets {
			all = append(all, partition{topic, index})
		}
	}
	slices.SortFunc(all, partition.compare)
	return all
}

func readState(snapshot io.Reader) (state, error) {
	s := state{groups: map[string]*group{}}
	encoded, err := io.ReadAll(snapshot)
	if err != nil {
		return s, err
	}
	r := wire.NewReader(encoded)
	if version := wire.Int[int](r); version != formatVersion {
		return s, wire.Unknown("version %d of a group coordinator's snapshot", version)
	}
	for s.directory = wire.Int[raft.Index](r); len(r.Rest()) > 0; {
		if err := s.apply(r.Bytes()); err != nil {
			return s, err
		}
	}
	return s, r.End("a group coordinator's snapshot")
}
