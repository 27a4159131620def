package sim

import "time"

type event struct {
	at time.Duration
	// seq keeps events of the same time in the order in which they were made.
	seq  uint64
	call func()
}

// eventQueue is a binary heap. It is written out because container/heap would
// allocate for each event, and this is the simulator's inner loop.
type eventQueue struct {
	heap []event
	seq  uint64
}

func (a event) before(b event) bool { return a.at < b.at || (a.at == b.at && a.seq < b.seq) }

func (q *eventQueue) push(at time.Duration, call func()) {
	q.seq++
	added, i := event{at: at, seq: q.seq, call: call}, len(q.heap)
	q.heap = append(q.heap, added)
	for ; i > 0 && added.before(q.heap[(i-1)/2]); i = (i - 1) / 2 {
		q.heap[i] = q.heap[(i-1)/2]
	}
	q.heap[i] = added
}

func (q *eventQueue) pop() event {
	n := len(q.heap) - 1
	first, moved, i := q.heap[0], q.heap[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && q.heap[child+1].before(q.heap[child]) {
			child++
		}
		if !q.heap[child].before(moved) {
			break
		}
		q.heap[i] = q.heap[child]
	}
	q.heap[i] = moved
	q.heap[n], q.heap = event{}, q.heap[:n]
	return first
}
