package store

import (
	"cmp"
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
		if h, ok := j.decodeHeader(found.content, at); ok {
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
func (j *journal) rounds(found scan, generation uint64) (rounds []foundRound) {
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
		if m, err := readManifest(encoded); err == nil {
			rounds = append(rounds, foundRound{h.header, m, within(found.content, h.entriesAt(), h.entryBytes)})
			next = j.end(h.header)
		}
	}
	return rounds
}

// within returns as much of the n bytes at offset as b has.
func within(b []byte, offset, n int64) []byte {
	b = b[min(uint64(offset), uint64(len(b))):]
	return b[:min(uint64(n), uint64(len(b)))]
}

// eachRecord yields each record with its entries, which are nil if they fail their checksum.
func (r foundRound) eachRecord(yield func(record, []byte) bool) {
	var offset int64
	for _, rec := range r.records {
		entries := within(r.entries, offset, rec.entryBytes)
		offset += rec.entryBytes
		if int64(len(entries)) != rec.entryBytes || checksum(entries) != rec.entrySum {
			entries = nil
		}
		if !yield(rec, entries) {
			return
		}
	}
}
