package store

import (
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/raft"
)

// chunkBytes bounds the buffers that small runs are packed into.
const chunkBytes = 64 << 10

// A run is entries in memory, with the indexes that they cover.
type run struct {
	first, last raft.Index
	entries     raft.Entries
}

// runs is a stretch of a log in memory. Jobs may hold its bytes, so bytes that
// have been added are never overwritten.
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
		rs.list = append(rs.list, run{first: r.first})
		n++
		if room := min(rs.bytes, chunkBytes); room > 4*len(r.entries) {
			rs.list[n].entries = make(raft.Entries, 0, room)
		}
	}
	rs.list[n].entries, rs.list[n].last = append(rs.list[n].entries, r.entries...), r.last
	rs.bytes += len(r.entries)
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
		r.entries, r.first = rest, index+1
	}
}

// find returns the place of the first run that reaches index.
func (rs *runs) find(index raft.Index) int {
	return sort.Search(len(rs.list), func(i int) bool { return rs.list[i].last >= index })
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
