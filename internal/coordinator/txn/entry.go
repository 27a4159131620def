package txn

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// An entry is one decision. Its records change the account whose head they follow.
//
//	+---------+------+--------+------+--------+---
//	| version | type | fields | type | fields | ...
//	+---------+------+--------+------+--------+---
//
// A snapshot is the entry that makes the state from nothing.
const formatVersion = 1

// The types of record.
const (
	recordHead = 1
	recordAdd  = 2
	recordEnd  = 3
	// recordMarked says that every participant has the last marker.
	recordMarked = 4
	recordTrim   = 5
)

func (s *state) apply(entry []byte) error {
	r := wire.NewReader(entry)
	if version := wire.Int[int](r); version != formatVersion {
		return wire.Unknown("version %d of a transaction coordinator's entry", version)
	}
	for len(r.Rest()) > 0 {
		switch wire.Int[uint8](r) {
		case recordHead:
			a := s.take(r.Bytes())
			a.apply(r)
			s.put(a)
		case recordTrim:
			if maxBytes, before := wire.Int[int](r), wire.Int[int64](r); r.Err() == nil {
				s.trim(maxBytes, before)
			}
		default:
			r.Fail()
		}
	}
	return r.End("a transaction coordinator's entry")
}

// apply stops at the first record that is not the account's.
func (a *account) apply(r *wire.Reader) {
	a.head = head{
		producer: readProducer(r), previous: readProducer(r), outcome: wire.Enum(r, noOutcome, revoked), serial: wire.Int[int64](r),
		timeout: time.Duration(wire.Int[int32](r)) * time.Millisecond, started: wire.Int[int64](r), updated: wire.Int[int64](r),
		term: wire.Int[raft.Term](r),
	}
	for rest := r.Rest(); len(rest) > 0 && rest[0] != recordHead && rest[0] != recordTrim; rest = r.Rest() {
		switch wire.Int[uint8](r) {
		case recordAdd:
			a.add(readParticipant(r))
		case recordEnd:
			a.end(readMarker(r))
		case recordMarked:
			a.ending = nil
		default:
			r.Fail()
		}
	}
}

func appendHead(b []byte, a *account) []byte {
	b = appendProducer(appendProducer(wire.AppendBytes(append(b, recordHead), a.id), a.producer), a.previous)
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, a.outcome), a.serial), a.timeout.Milliseconds())
	return wire.AppendInt(wire.AppendInt(wire.AppendInt(b, a.started), a.updated), a.term)
}

func appendTrim(b []byte, maxBytes int, before int64) []byte {
	return wire.AppendInt(wire.AppendInt(append(b, recordTrim), maxBytes), before)
}

// appendProducer shifts both numbers, so that nobody takes two bytes.
func appendProducer(b []byte, p Producer) []byte {
	return wire.AppendInt(wire.AppendInt(b, p.ID+1), p.Epoch+1)
}

func readProducer(r *wire.Reader) Producer {
	return Producer{wire.Int[int64](r) - 1, wire.Int[int16](r) - 1}
}

func appendParticipant(b []byte, p participant) []byte {
	return wire.AppendBytes(wire.AppendInt(b, p.partition), p.group)
}

func readParticipant(r *wire.Reader) participant {
	return participant{wire.Int[raft.GroupID](r), string(r.Bytes())}
}

func appendMarker(b []byte, m marker) []byte {
	return wire.AppendBool(wire.AppendBool(wire.AppendInt(appendProducer(b, m.producer), m.serial), m.commit), m.raised)
}

func readMarker(r *wire.Reader) marker {
	return marker{readProducer(r), wire.Int[int64](r), r.Bool(), r.Bool()}
}

// encode gives equal bytes for equal states.
func (s *state) encode() []byte {
	b := []byte{formatVersion}
	for a := s.oldest; a != nil; a = a.newer {
		b = appendHead(b, &a.account)
	}
	for _, a := range s.busy() {
		b = appendAdds(appendHead(b, a), a.ending)
		if len(a.ending) > 0 {
			b = appendMarker(append(b, recordEnd), a.marker)
		}
		b = appendAdds(b, a.open)
	}
	return b
}

func appendAdds(b []byte, all []participant) []byte {
	for _, p := range all {
		b = appendParticipant(append(b, recordAdd), p)
	}
	return b
}

// busy returns the accounts that have a transaction open or ending, in order of id.
func (s *state) busy() (busy []*account) {
	for _, a := range s.accounts {
		if !a.idle() {
			busy = append(busy, &a.account)
		}
	}
	slices.SortFunc(busy, func(a, b *account) int { return strings.Compare(a.id, b.id) })
	return busy
}

func readState(snapshot io.Reader) (state, error) {
	s := state{accounts: map[string]*listed{}}
	entry, err := io.ReadAll(snapshot)
	if err == nil {
		err = s.apply(entry)
	}
	return s, err
}
