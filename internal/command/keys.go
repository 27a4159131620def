package command

import (
	"bytes"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// The default bounds of a key table.
const (
	DefaultKeys        = 1 << 16
	DefaultResultBytes = 4 << 20
)

// A keyTable holds the latest keys. Which ones depends only on the log, so
// every replica skips the same repeats. Results have no say in that, since a
// machine that resumes from its own disk does not give them again.
type keyTable struct {
	maxKeys, maxResultBytes int
	// uses are oldest first, and numbered from first. serials finds them by key.
	uses    []keyUse
	first   int
	serials map[string]int
	// No use before oldestResult has its result.
	oldestResult, resultBytes int
}

type keyUse struct {
	key    string
	index  raft.Index
	held   bool
	result []byte
}

func (t *keyTable) find(key []byte) (serial int, found bool) {
	serial, found = t.serials[string(key)]
	return serial, found
}

func (t *keyTable) add(key string, index raft.Index) (serial int) {
	if t.serials == nil {
		t.serials = map[string]int{}
	}
	serial = t.first + len(t.uses)
	t.uses, t.serials[key] = append(t.uses, keyUse{key: key, index: index}), serial
	if len(t.uses) > t.maxKeys {
		t.resultBytes -= len(t.uses[0].result)
		delete(t.serials, t.uses[0].key)
		t.uses[0], t.uses, t.first = keyUse{}, t.uses[1:], t.first+1
	}
	return serial
}

// hold keeps a copy of a result, at the cost of the oldest. One that would
// displace most of the others is not kept.
func (t *keyTable) hold(serial int, result []byte) {
	if serial < t.first || len(result) > t.maxResultBytes/4 {
		return
	}
	use := &t.uses[serial-t.first]
	use.held, use.result, t.resultBytes = true, bytes.Clone(result), t.resultBytes+len(result)
	for t.oldestResult = max(t.oldestResult, t.first); t.resultBytes > t.maxResultBytes; t.oldestResult++ {
		if oldest := &t.uses[t.oldestResult-t.first]; len(oldest.result) > 0 {
			t.resultBytes -= len(oldest.result)
			oldest.held, oldest.result = false, nil
		}
	}
}

func (t *keyTable) outcome(serial int) Outcome {
	use := t.uses[serial-t.first]
	if !use.held {
		return Outcome{Index: use.index, Err: ErrResultForgotten}
	}
	return Outcome{Index: use.index, Result: bytes.Clone(use.result)}
}

func (t *keyTable) restore(uses []keyUse) {
	*t = keyTable{maxKeys: t.maxKeys, maxResultBytes: t.maxResultBytes}
	for _, use := range uses {
		if serial := t.add(use.key, use.index); use.held {
			t.hold(serial, use.result)
		}
	}
}

func appendKeyUse(b []byte, use keyUse) []byte {
	return wire.AppendBytes(wire.AppendBool(wire.AppendInt(wire.AppendBytes(b, use.key), use.index), use.held), use.result)
}

func readKeyUse(r *wire.Reader) keyUse {
	return keyUse{key: string(r.Bytes()), index: wire.Int[raft.Index](r), held: r.Bool(), result: r.Bytes()}
}
