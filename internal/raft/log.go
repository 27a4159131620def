package raft

import "sort"

// A log is an outline and a write-through cache of the newest entries. The
// cache always ends at the log's end, and holds every entry that is not yet
// durable, so there is one end marker and no entry is ever "not there yet".
type log struct {
	Outline
	runs []run
	// unwritten counts the runs at the end that the disk has not been given.
	unwritten int
	// chunk is where a leader builds entries. The last run is its end, and
	// may grow, while growing is set.
	chunk   Entries
	growing bool
}

type run struct {
	first, last Index
	entries     Entries
}

const (
	maxChunkBytes = 256 << 10
	recentRuns    = 4
)

// add makes one entry and appends it.
func (l *log) add(term Term, kind Kind, parts ...[]byte) Index {
	size := EntryHeaderBytes
	for _, part := range parts {
		size += len(part)
	}
	if cap(l.chunk)-len(l.chunk) < size {
		l.chunk, l.growing = make(Entries, 0, l.nextChunkBytes(size)), false
	}
	index, start := l.Last+1, len(l.chunk)
	l.chunk = AppendEntry(l.chunk, Position{Term: term, Index: index}, kind, parts...)
	l.Append(l.chunk[start:])
	if l.growing {
		last := &l.runs[len(l.runs)-1]
		last.last, last.entries = index, l.chunk[start-len(last.entries):]
	} else {
		l.runs = append(l.runs, run{first: index, last: index, entries: l.chunk[start:]})
		l.unwritten++
		l.growing = true
	}
	return index
}

// nextChunkBytes sizes a chunk by the latest burst, so that a busy group
// seldom allocates and a trickling one holds little that is unused.
func (l *log) nextChunkBytes(size int) int {
	if size >= maxChunkBytes/4 {
		return 0 // append makes room without clearing it first
	}
	burst := 0
	if len(l.runs) > 0 {
		burst = len(l.runs[len(l.runs)-1].entries)
	}
	return size * max(1, min(4*burst, maxChunkBytes)/size)
}

// extend appends a leader's entries, replacing any that are at their indexes.
func (l *log) extend(entries Entries) {
	first := entries.First().Index()
	for len(l.runs) > 0 && l.runs[len(l.runs)-1].first >= first {
		l.runs[len(l.runs)-1] = run{}
		l.runs, l.unwritten = l.runs[:len(l.runs)-1], max(l.unwritten-1, 0)
	}
	if n := len(l.runs); n > 0 && l.runs[n-1].last >= first {
		last := &l.runs[n-1]
		last.last, last.entries = first-1, last.entries.Through(first-1, len(last.entries))
	}
	l.Append(entries)
	l.runs = append(l.runs, run{first: first, last: l.Last, entries: entries})
	l.unwritten++
	l.growing = false
}

// firstCached returns the lowest index in the cache, or the one after the end.
func (l *log) firstCached() Index {
	if len(l.runs) == 0 {
		return l.Last + 1
	}
	return l.runs[0].first
}

// cached returns some entries at from and after, and the last one's index.
func (l *log) cached(from, through Index, maxBytes int) (Entries, Index) {
	if from < l.firstCached() || from > min(through, l.Last) {
		return nil, 0
	}
	// Nearly every read is of the newest runs, and a search of them all would miss the processor's cache.
	runs := l.runs
	if recent := runs[max(len(runs)-recentRuns, 0):]; recent[0].first <= from {
		runs = recent
	}
	found := runs[sort.Search(len(runs), func(i int) bool { return runs[i].last >= from })]
	entries := found.entries.From(from)
	if found.last <= through && len(entries) <= maxBytes {
		return entries[:len(entries):len(entries)], found.last
	}
	entries = entries.Through(through, maxBytes)
	return entries, entries.Last().Index()
}

// Cached returns a prefix of the entries from one index through another, or
// nil if the first of them is not in memory. An entry that is in the log but
// not in memory is durable.
func (r *Raft) Cached(from, through Index, maxBytes int) Entries {
	entries, _ := r.log.cached(from, through, maxBytes)
	return entries
}

// AppendCached is Cached for as many runs as it takes to reach maxBytes.
func (r *Raft) AppendCached(runs []Entries, from, through Index, maxBytes int) []Entries {
	for maxBytes > 0 {
		entries, last := r.log.cached(from, through, maxBytes)
		if entries == nil {
			break
		}
		runs, from, maxBytes = append(runs, entries), last+1, maxBytes-len(entries)
	}
	return runs
}

// Evict drops cached entries up to through, as far as they are durable.
func (r *Raft) Evict(through Index) {
	l := &r.log
	for len(l.runs) > l.unwritten && l.runs[0].last <= min(through, r.disk.durable) {
		l.runs[0] = run{}
		l.runs = l.runs[1:]
	}
	if len(l.runs) == 0 {
		l.runs, l.chunk = nil, nil
	}
}
