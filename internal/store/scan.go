package store

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
)

// A scan is what a journal file holds.
type scan struct {
	content []byte
	copies  []headerCopy // in the order of the file, stale ones too
}

type headerCopy struct {
	header
	at int64
}

// A foundRound is a round of which at least one manifest is sound.
type foundRound struct {
	header
	manifest
	entries []byte // fewer than the header says, if the file is cut short
}

func (j *journal) scanFiles() (scans [2]scan, err error) {
	for i := range scans {
		if scans[i], err = j.scan(i); err != nil {
			break
		}
	}
	return scans, err
}

// scan looks at every sector, so that no damage hides the rounds behind it.
func (j *journal) scan(file int) (found scan, err error) {
	for _, limit := range []int64{headerBytes, math.MaxInt64} {
		if found.content, err = j.sector.readFront(j.files[file], limit); err != nil {
			return found, asDamage(err, DamageError{File: journalNames[file]})
		}
		if h, ok := j.decodeHeader(found.content, 0); ok && h.retired {
			break // nothing else in the file matters
		}
	}
	for at := int64(0); at < int64(len(found.content)); at += int64(j.sector) {
		if h, ok := j.decodeHeader(found.content[at:], at); ok {
			if err := checkVersion(journalNames[file], h.version); err != nil {
				return found, err
			}
			found.copies = append(found.copies, headerCopy{h, at})
		}
	}
	return found, nil
}

// newestHeader returns the last header that was written to either file, or zero.
func newestHeader(scans [2]scan) (newest header) {
	for _, found := range scans {
		for _, h := range found.copies {
			if cmp.Or(cmp.Compare(h.generation, newest.generation), cmp.Compare(h.round, newest.round)) > 0 {
				newest = h.header
			}
		}
	}
	return newest
}

// rounds returns a generation from its checkpoint on, as far as it is unbroken.
func (j *journal) rounds(found scan, generation uint64) (rounds []foundRound, _ error) {
	var next int64
	for _, h := range found.copies {
		if h.retired || h.generation != generation || h.start != next ||
			(len(rounds) > 0 && h.round != rounds[len(rounds)-1].round+1) {
			continue
		}
		encoded := within(found.content, h.at+headerBytes, h.manifestBytes)
		if checksum(encoded) != h.manifestSum {
			continue
		}
		m, err := readManifest(encoded)
		if err != nil {
			return nil, fmt.Errorf("file %s: %w", journalNames[generation%2], err)
		}
		rounds = append(rounds, foundRound{h.header, m, within(found.content, h.entriesAt(), h.entryBytes)})
		next = j.end(h.header)
	}
	return rounds, nil
}

// within returns as much of the n bytes at offset as b has.
func within(b []byte, offset, n int64) []byte {
	b = b[min(uint64(offset), uint64(len(b))):]
	return b[:min(uint64(n), uint64(len(b)))]
}

// eachRecord yields each record with its entries, unchecked.
func (r foundRound) eachRecord(yield func(record, []byte) bool) {
	var offset int64
	for _, rec := range r.records {
		entries := within(r.entries, offset, rec.entryBytes)
		offset += rec.entryBytes
		if !yield(rec, entries) {
			return
		}
	}
}

// entriesSound reports whether all of the round's own entries are as they were written.
func (r foundRound) entriesSound() bool {
	for rec, entries := range r.eachRecord {
		if int64(len(entries)) != rec.entryBytes || checksum(entries) != rec.entrySum {
			return false
		}
	}
	return true
}

// A journalCheck is the rounds of a generation that lie between two offsets.
type journalCheck struct {
	generation  uint64
	offset, end int64
}

// checkRounds moves c past about maxBytes of rounds, and at least one, if every part of them is sound.
func (j *journal) checkRounds(c *journalCheck, maxBytes int64) error {
	file, start := j.files[c.generation%2], c.offset
	b, err := j.sector.read(file, start, min(c.end, j.sector.roundUp(start+maxBytes)))
	for err == nil && len(b) > 0 {
		h, ok := j.decodeHeader(b, c.offset)
		if !ok || h.retired || h.generation != c.generation || h.start != c.offset {
			return errChecksum
		}
		if size := j.end(h) - h.start; size <= int64(len(b)) {
			err = j.checkRound(h, b)
			b, c.offset = b[size:], j.end(h)
		} else if c.offset == start {
			b, err = j.sector.read(file, start, j.end(h))
		} else {
			break
		}
	}
	return err
}

func (j *journal) checkRound(h header, b []byte) error {
	first := b[:headerBytes+h.manifestBytes]
	m, err := readManifest(first[headerBytes:])
	if err != nil || checksum(first[headerBytes:]) != h.manifestSum || !bytes.HasPrefix(b[j.secondCopy(h)-h.start:], first) ||
		!(foundRound{h, m, b[len(first):]}).entriesSound() {
		return errChecksum
	}
	return nil
}
