package store

import (
	"errors"

	"github.com/quorlog/quorlog/internal/store/vfs"
)

var journalNames = [2]string{"journal-0", "journal-1"}

// The journal is a sequence of rounds. Generation n of it overwrites file n%2
// from the start, and its first round is a checkpoint: it restates everything.
// A round carries its header and manifest twice, in different sectors:
//
//	+--------+----------+---------+-----+--------+----------+-----+
//	| header | manifest | entries | pad | header | manifest | pad |
//	+--------+----------+---------+-----+--------+----------+-----+
type journal struct {
	files     [2]vfs.File
	sizes     [2]int64 // how much of each has been written before
	sector    sectorSize
	secret    uint64
	fileBytes int64 // the usual length of a generation, which is between these:
	minBytes  int64
	maxBytes  int64

	generation uint64
	round      uint64 // the latest one started
	offset     int64  // where the next one goes
	limit      int64  // the offset that ends this generation
	retireOld  bool   // the other file still looks like a usable generation
	sealed     bool   // the latest round is empty, so every change has a witness
	spoiled    bool   // the scrub found damage in this generation
	cramped    bool   // the disk is nearly full, so the files should not grow
	shortLimit int64  // the least that this generation should reach, even so

	durableRound uint64
	settled      journalCheck // the durable rounds of this generation

	// One round is in flight at a time, so each reuses these.
	manifest []byte
	parts    [][]byte
}

// A header starts a sector. Integers are little-endian.
//
//	0        8         12        16           24      32      40         48        56             60       64
//	+--------+---------+---------+------------+-------+-------+----------+---------+--------------+--------+
//	| secret | version | retired | generation | round | start | manifest | entries | manifest sum | CRC32C |
//	+--------+---------+---------+------------+-------+-------+----------+---------+--------------+--------+
//
// A round starts only when the one before is durable, so any header is a
// witness that all rounds with lower numbers were synced. A user's payload
// cannot pass for a header, because the secret never leaves the directory.
type header struct {
	version                   uint32 // set only by decodeHeader
	retired                   bool   // it stands alone, at the start of a file that is done with
	generation, round         uint64
	start                     int64
	manifestBytes, entryBytes int64
	manifestSum               uint32
}

const headerBytes = 64

func (j *journal) encodeHeader(h header) []byte {
	var retired uint32
	if h.retired {
		retired = 1
	}
	b := le.AppendUint64(make([]byte, 0, headerBytes), j.secret)
	b = le.AppendUint32(le.AppendUint32(b, formatVersion), retired)
	for _, field := range [...]uint64{h.generation, h.round, uint64(h.start), uint64(h.manifestBytes), uint64(h.entryBytes)} {
		b = le.AppendUint64(b, field)
	}
	return appendChecksum(le.AppendUint32(b, h.manifestSum))
}

// decodeHeader returns the header that b starts with, if it belongs at offset in its file. One of a later version may belong anywhere.
func (j *journal) decodeHeader(b []byte, offset int64) (h header, ok bool) {
	if len(b) < headerBytes || le.Uint64(b) != j.secret {
		return h, false
	}
	if b, ok = cutChecksum(b[:headerBytes]); !ok {
		return h, false
	}
	h = header{
		version:       le.Uint32(b[8:]),
		retired:       le.Uint32(b[12:]) != 0,
		generation:    le.Uint64(b[16:]),
		round:         le.Uint64(b[24:]),
		start:         int64(le.Uint64(b[32:])),
		manifestBytes: int64(le.Uint64(b[40:])),
		entryBytes:    int64(le.Uint64(b[48:])),
		manifestSum:   le.Uint32(b[56:]),
	}
	return h, h.version > formatVersion || offset == h.start || offset == j.secondCopy(h)
}

func (h header) entriesAt() int64 { return h.start + headerBytes + h.manifestBytes }

func (j *journal) secondCopy(h header) int64 { return j.sector.roundUp(h.entriesAt() + h.entryBytes) }

func (j *journal) end(h header) int64 {
	return j.sector.roundUp(j.secondCopy(h) + headerBytes + h.manifestBytes)
}

// groupsPerJournal is how many groups share a generation of the least length.
const groupsPerJournal = 2048

// fitTo lengthens the generations for many groups. Their tails can then grow
// to a few sectors each, where a fill would otherwise move only a fraction of one.
func (j *journal) fitTo(groups int) {
	j.fileBytes = min(max(j.minBytes*int64(groups)/groupsPerJournal, j.minBytes), j.maxBytes)
	j.limit = max(j.limit, j.fileBytes)
}

// room returns the bytes left in this generation.
func (j *journal) room() int64 { return j.limit - j.offset }

func (j *journal) bytes() int64 { return j.sizes[0] + j.sizes[1] }

// checkpointDue reports that the next round should start a generation. On a
// nearly full disk, one ends with the space that its file already has.
func (j *journal) checkpointDue() bool {
	return j.room() <= 0 || j.spoiled ||
		(j.cramped && j.offset > max(j.shortLimit, j.sizes[j.generation%2]-4*int64(j.sector)))
}

// settle takes note that the latest round is durable.
func (j *journal) settle() {
	j.durableRound, j.settled = j.round, journalCheck{generation: j.generation, end: j.offset}
}

// appendRound appends the jobs that write the next round.
func (j *journal) appendRound(jobs []job, m manifest, entries [][]byte, checkpoint bool) []job {
	j.round++
	if checkpoint {
		j.generation, j.offset, j.spoiled = j.generation+1, 0, false
	} else if j.retireOld {
		jobs = append(jobs, j.retire())
	}
	j.retireOld = checkpoint
	j.sealed = !checkpoint && m.founding == nil && len(m.deleted)+len(m.records) == 0

	j.manifest = appendManifest(j.manifest[:0], m)
	h := header{
		generation: j.generation, round: j.round, start: j.offset,
		manifestBytes: int64(len(j.manifest)), manifestSum: checksum(j.manifest),
	}
	for _, rec := range m.records {
		h.entryBytes += rec.entryBytes
	}
	j.offset = j.end(h)
	if checkpoint {
		// With very many groups a generation is longer, so that restating them stays a small share of it.
		j.limit = max(j.fileBytes, j.offset+8*h.manifestBytes)
		j.shortLimit = 2*j.offset + 4*int64(j.sector)
	}

	encoded := j.encodeHeader(h)
	j.parts = append(append(j.parts[:0], encoded, j.manifest), entries...)
	j.parts = append(j.parts, j.sector.padding(h.entriesAt()+h.entryBytes), encoded, j.manifest,
		j.sector.padding(headerBytes+h.manifestBytes), j.growth(j.offset-h.start))
	file, parts := j.files[j.generation%2], j.parts
	return append(jobs, func() error {
		err := j.sector.writeAndSync(file, h.start, parts...)
		if ahead := &parts[len(parts)-1]; errors.Is(err, ErrDiskFull) && len(*ahead) > 0 {
			*ahead = nil // the round alone may fit
			err = j.sector.writeAndSync(file, h.start, parts...)
		}
		if err == nil {
			clear(parts)
		}
		return err
	})
}

// growth returns zeros to write after a small round that lengthens its file.
// The syncs of the rounds that follow then need not record a new length, which
// halves their cost. The file at most doubles, so a quiet directory stays small.
func (j *journal) growth(roundBytes int64) []byte {
	size := &j.sizes[j.generation%2]
	if j.offset <= *size {
		return nil
	}
	ahead := j.sector.roundUp(min(j.offset, max(0, j.room()), transferBytes))
	if roundBytes > transferBytes/16 || j.cramped {
		ahead = 0
	}
	*size = j.offset + ahead
	return zeros[:ahead]
}

// idleShortfall returns how much the idle file should grow to hold a checkpoint and some rounds after it.
// If another program fills the disk, the store can then still restart, and delete.
func (j *journal) idleShortfall(checkpointBytes int64) int64 {
	if j.cramped {
		return 0
	}
	wanted := min(j.sizes[j.generation%2], j.sector.roundUp(2*checkpointBytes)+16*int64(j.sector))
	return max(wanted-j.sector.roundUp(j.sizes[(j.generation+1)%2]), 0)
}

// growIdle returns a job that lengthens the idle file.
func (j *journal) growIdle(bytes int64) job {
	idle := (j.generation + 1) % 2
	file, end, added := j.files[idle], j.sector.roundUp(j.sizes[idle]), zeros[:j.sector.roundUp(min(bytes, transferBytes))]
	j.sizes[idle] = end + int64(len(added))
	return func() error {
		if err := j.sector.writeAndSync(file, end, added); !errors.Is(err, ErrDiskFull) {
			return err
		}
		return nil // the round must not wait for it
	}
}

// retire returns a job that marks the previous generation's file. Without the
// mark, losing the current file would bring back an old state unnoticed.
func (j *journal) retire() job {
	file, mark := j.files[(j.generation+1)%2], j.encodeHeader(header{retired: true, generation: j.generation, round: j.round})
	return func() error { return j.sector.writeAndSync(file, 0, mark) }
}

func (j *journal) close() {
	for _, file := range j.files {
		if file != nil {
			closeSynced(file)
		}
	}
	j.files = [2]vfs.File{}
}
