package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// Requests that concern one group each are decided together, and share an entry. Else a
// program that opens a thousand groups would wait for a thousand commits, one after another.

// maxBatchedRequests keeps a batch within what the leader remembers of its verdicts.
const maxBatchedRequests = maxVerdicts / 4

// groupOf returns the name of the only group that a request can read or change, if there is one.
func (d *Directory) groupOf(r request) (name string, single bool) {
	switch {
	case r.Create != nil:
		return r.Create.Name, true
	case r.Place != nil:
		return d.Groups[r.Place.Group].Name, true
	case r.Settle != nil:
		return d.Groups[r.Settle.Group].Name, true
	default:
		return d.Groups[r.Delete].Name, r.Delete != 0
	}
}

// batch adds to the first request's change those of others that cannot affect it or each other.
// It moves these to the front of the queue, and returns how many the change now answers.
// Whatever changes nothing, or is refused, waits for its own turn.
func (d *directoryMachine) batch(change *Change) int {
	first := d.queue[0]
	name, single := d.groupOf(first.request)
	if !single || len(d.queue) == 1 {
		return 1
	}
	joined, passed, taken := []queuedRequest{first}, []queuedRequest(nil), map[string]bool{name: true}
	for _, q := range d.queue[1:] {
		if len(joined) == maxBatchedRequests {
			break
		}
		name, single := d.groupOf(q.request)
		var its Change
		// NewGroup counts on from the change's last group, so creations mix with nothing else.
		if single && !taken[name] && q.term == first.term && (q.Create == nil) == (first.Create == nil) {
			its, _ = d.decideForGroup(q.request, *change)
		}
		if taken[name] = true; its.isEmpty() {
			passed = append(passed, q)
			continue
		}
		change.PutGroups, change.DeleteGroups = append(change.PutGroups, its.PutGroups...), append(change.DeleteGroups, its.DeleteGroups...)
		joined = append(joined, q)
	}
	copy(d.queue, slices.Concat(joined, passed))
	return len(joined)
}

// decideForGroup decides a request that concerns one group, which will follow earlier in its entry.
func (d *Directory) decideForGroup(r request, earlier Change) (change Change, _ Refusal) {
	switch {
	case r.Create != nil:
		return d.decideCreate(*r.Create, earlier)
	case r.Place != nil:
		return d.decidePlace(*r.Place)
	case r.Settle != nil:
		if g := d.Groups[r.Settle.Group]; g.Unsettled && g.Revision == r.Settle.Revision {
			g.Unsettled, g.Forming, g.Leaving, g.Move = false, false, nil, nil
			change.PutGroups = []GroupRecord{g}
		}
	default:
		if _, exists := d.Groups[r.Delete]; exists {
			change.DeleteGroups = []raft.GroupID{r.Delete}
		}
	}
	return change, ""
}
