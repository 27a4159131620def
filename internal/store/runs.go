package store

import (
	"slices"
	"sort"
	"sync"

	"github.com/quorlog/quorlog/internal/raft"
)

// chunkBytes bounds the buffers that small runs are packed into.
const chunkBytes = 128 << 10

// chunks are reused, because copying into memory fresh from the system costs several times the copy.
var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// A run is entries in memory, with the indexes that they cover.
type run struct {
	first, last raft.Index
	entries     raft.Entries
	chunk       *[chunkBytes]byte // if entries began in one
}

// runs is a stretch of a log in memory. Jobs may hold its bytes, so bytes that
// have been added stay as they are until recycle.
type runs struct {
	list  []run
	bytes int
}

// add appends r without copying its bytes.
func (rs *runs) add(r run) {
	r.entries = slices.Clip(r.entries)
	rs.list, rs.bytes = append(rs.list, r), rs.bytes+len(r.entries)
}

// addCopy appends a copy of r, so that the buffer around r can be freed.
func (rs *runs) addCopy(r run) {
	n := len(rs.list) - 1
	if n < 0 || rs.list[n].last+1 != r.first || cap(rs.list[n].entries)-len(rs.list[n].entries) < len(r.entries) {
		rs.list, n = append(rs.list, rs.emptyRun(r.first, len(r.entries))), n+1
	}
	rs.list[n].entries, rs.list[n].last = append(rs.list[n].entries, r.entries...), r.last
	rs.bytes += len(r.entries)
}

// emptyRun returns a run with room for bytes, and to spare in proportion to what rs holds.
func (rs *runs) emptyRun(first raft.Index, bytes int) run {
	if rs.bytes < chunkBytes/2 || bytes > chunkBytes {
		return run{first: first, entries: make(raft.Entries, 0, max(bytes, min(rs.bytes, chunkBytes/2)))}
	}
	chunk := chunks.Get().(*[chunkBytes]byte)
	return run{first: first, entries: chunk[:0], chunk: chunk}
}

// recycle is trim for entries that no job holds any more.
func (rs *runs) recycle(index raft.Index) {
	for _, r := range rs.list[:rs.find(index+1)] {
		if r.chunk != nil {
			chunks.Put(r.chunk)
		}
	}
	rs.trim(index)
}

// cut discards the entries after last.
func (rs *runs) cut(last raft.Index) {
	for n := len(rs.list) - 1; n >= 0 && rs.list[n].last > last; n-- {
		r := &rs.list[n]
		rs.bytes -= len(r.entries)
		if r.first > last {
			rs.list = slices.Delete(rs.list, n, n+1)
		} else {
			r.entries, r.last = r.entries.Through(last, len(r.entries)), last
			rs.bytes += len(r.entries)
		}
	}
}

// trim discards the entries up to and including index.
func (rs *runs) trim(index raft.Index) {
	n := rs.find(index + 1)
	for _, r := range rs.list[:n] {
		rs.bytes -= len(r.entries)
	}
	rs.list = slices.Delete(rs.list, 0, n)
	if len(rs.list) > 0 && rs.list[0].first <= index {
		r := &rs.list[0]
		rest := slices.Clone(r.entries.From(index + 1)) // a small remainder must not pin a large buffer
		rs.bytes -= len(r.entries) - len(rest)
		*r = run{first: index + 1, last: r.last, entries: rest}
	}
}

// find returns the place of the first run that reaches index.
func (rs *runs) find(index raft.Index) int {
	return sort.Search(len(rs.list), func(i int) bool { return rs.list[i].last >= index })
}

// stretch returns the unbroken entries that start with the first run that reaches index, or zero.
func (rs *runs) stretch(index raft.Index) (held Span) {
	for i, r := range rs.list[rs.find(index):] {
		if i == 0 {
			held.From = r.first
		} else if r.first != held.Through+1 {
			break
		}
		held.Through = r.last
	}
	return held
}

// appendParts appends the bytes of each run.
func (rs *runs) appendParts(parts [][]byte) [][]byte {
	for _, r := range rs.list {
		parts = append(parts, r.entries)
	}
	return parts
}

// read copies out the entries from from to through that fit in maxBytes, and the first in any case.
func (rs *runs) read(from, through raft.Index, maxBytes int) raft.Entries {
	var parts []raft.Entries
	for _, r := range rs.list[rs.find(from):] {
		part := r.entries.From(from).Through(through, maxBytes)
		if len(part) == 0 || (len(parts) > 0 && len(part) > maxBytes) {
			break
		}
		parts, maxBytes = append(parts, part), maxBytes-len(part)
		if part.Last().Index() < r.last {
			break
		}
	}
	return slices.Concat(parts...)
}
