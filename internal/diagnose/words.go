package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/event"
)

var preventions = map[Cause]string{
	ProcessPaused:  "Look for swapping, a CPU limit, a debugger or a suspended virtual machine, and give the node processors and memory of its own.",
	ProcessCrashed: "Read the node's log, and the kernel's for an out-of-memory kill or a power cut. Stop nodes with SIGTERM, which hands their leaderships over first.",
	Shutdown:       "Nothing, if it was planned. Stop one node at a time, and wait until it is in sync before the next.",
	Network:        "Check the links, firewalls and proxies between these nodes' peer ports.",
	DiskSlow:       "Check the disk's health and what else uses it, or give the node a faster one.",
	DiskFull:       "Shorten retention, add space or add nodes, and alert on free space.",
	DiskDamaged:    "Check the disk and its cabling, and replace it if this recurs.",
	DiskReplaced:   "Keep data on a volume that outlasts the node, never put back a copy of it, and replace one disk at a time.",
	Rebalance:      "Nothing: this is the cluster's upkeep, or an operator's order.",
	UnknownCause:   "Bring back any node that does not answer, and ask again: its own record may tell. Otherwise read the nodes' logs for that time.",
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// listed returns "a", "a and b" or "a, b and c", and names no more than a few.
func listed[T any](items []T) string {
	const most = 6
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(items) > most {
		words = append(words, "more")
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

func nodesNamed(nodes []int32) string {
	if len(nodes) == 1 {
		return "node " + listed(nodes)
	}
	return "nodes " + listed(nodes)
}

func lasting(milli int64) string {
	d := time.Duration(milli) * time.Millisecond
	if d >= time.Second {
		d = d.Round(100 * time.Millisecond)
	}
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return d.String()
}

func (t *thread) opening() string {
	who, long := nodesNamed(t.nodes), " for "+lasting(t.ended-t.began)
	if t.open {
		long += " so far"
	}
	away := " It was away" + long + "."
	if t.ended == t.began {
		away = ""
	}
	switch t.cause {
	case ProcessPaused:
		return "The process of " + who + " stood still" + long + "."
	case ProcessCrashed:
		if t.root.Detail != "" {
			return fmt.Sprintf("The process of %s stopped by itself (%s).%s", who, t.root.Detail, away)
		}
		if t.open {
			return "The connections of " + who + " closed without a word, so its process has probably died." + away
		}
		return "The process of " + who + " ended without shutting down: it was killed, crashed or lost power." + away
	case Shutdown:
		return "The process of " + who + " was told to stop." + away
	case Network:
		links := make([]string, len(t.links))
		for i, link := range t.links {
			links[i] = fmt.Sprintf("%d-%d", link[0], link[1])
		}
		return fmt.Sprintf("The network failed around %s%s, while the processes ran: %s down (%s).", who, long, counted(len(links), "link was", "links were"), listed(links))
	case DiskSlow:
		return "The disk of " + who + " finished no write" + long + "."
	case DiskFull:
		return "The disk of " + who + " was too full to take records" + long + "."
	case DiskDamaged:
		switch t.root.Kind {
		case event.Stopped:
			return fmt.Sprintf("The disk of %s failed, and the node stopped (%s).%s", who, t.root.Detail, away)
		case event.Started:
			return "The disk of " + who + " was damaged beyond repair. Its files were set aside, and it joined as a new member."
		}
		return "The disk of " + who + " had damaged data, which was not served."
	case DiskReplaced:
		if slices.ContainsFunc(t.effects, func(e Event) bool { return e.Kind == event.Recovered }) {
			return "The disk of " + who + " was lost, and a recovery gave it up."
		}
		return "The disk of " + who + " was emptied, replaced or put back from an older copy, so the node joined as a new member." + away
	case Rebalance:
		if t.root.Kind == event.Drained {
			return "An operator drained " + who + "."
		}
		return "Leaderships or replicas were moved on purpose, to or from " + who + "."
	}
	if t.root.Kind == event.LinkLost {
		return "Nothing was heard from " + who + long + ", and its own record could not say why: it may have been paused, switched off or cut off."
	}
	return "No record shows what disturbed " + who + "."
}

func (q *inquest) word(t *thread) Incident {
	in := Incident{
		Cause: t.cause, Nodes: t.nodes, Began: time.UnixMilli(t.began).UTC(), Ended: time.UnixMilli(t.ended).UTC(), Ongoing: t.open,
		Seconds: float64(t.ended-t.began) / 1000, Prevention: preventions[t.cause], Acknowledged: "no", Discarded: "Nothing was discarded.",
	}
	counts, controllerFell := map[event.Kind]int{}, false
	var truncated []string
	for _, e := range t.effects {
		in.Topics, in.DiscardedEntries = union(in.Topics, e.Topics...), in.DiscardedEntries+e.Entries
		if e.Kind != event.Resigned || e.Reason == event.NoMajority {
			counts[e.Kind] += max(e.Count, 1)
		}
		for _, s := range e.Samples {
			controllerFell = controllerFell || (s.Group == event.Metadata && (e.Kind == event.Elected || e.Kind == event.Resigned))
			if e.Kind == event.Truncated {
				truncated = append(truncated, fmt.Sprintf("%s on node %d (entries %d to %d, with %d committed)", s.Group, e.Node, s.From, s.Through, s.Commit))
			}
		}
	}
	in.Elections = counts[event.Elected]
	sentences := []string{t.opening()}
	for _, effect := range []struct {
		kind      event.Kind
		one, many string
	}{
		{event.Resigned, "leader resigned for want of a majority.", "leaders resigned for want of a majority."},
		{event.Elected, "election followed.", "elections followed."},
		{event.Damaged, "replica was damaged.", "replicas were damaged."},
		{event.Repaired, "replica was repaired.", "replicas were repaired."},
		{event.Moved, "replica was moved.", "replicas were moved."},
		{event.SnapshotInstalled, "replica caught up from a snapshot.", "replicas caught up from snapshots."},
	} {
		if n := counts[effect.kind]; n > 0 {
			sentences = append(sentences, counted(n, effect.one, effect.many))
		}
	}
	if controllerFell {
		sentences = append(sentences, "The controller lost its leader.")
	}
	if counts[event.GivenUp] > 0 {
		sentences = append(sentences, "The controller gave the node up for lost.")
	} else if counts[event.Fenced] > 0 {
		sentences = append(sentences, "The controller fenced the node.")
	}
	in.What = strings.Join(sentences, " ")
	if in.DiscardedEntries > 0 {
		in.Discarded = fmt.Sprintf("%s discarded: %s. None had been committed, so none was ever acknowledged.",
			counted(in.DiscardedEntries, "entry was", "entries were"), listed(truncated))
	}
	q.weighLosses(t, counts, &in)
	return in
}

// weighLosses is for disks that forgot. Only they can lose what was acknowledged.
func (q *inquest) weighLosses(t *thread, counts map[event.Kind]int, in *Incident) {
	if (t.cause != DiskReplaced && t.cause != DiskDamaged) || (t.root.Kind == event.Damaged && counts[event.Repaired] >= counts[event.Damaged]) || t.root.Kind == event.Stopped {
		return
	}
	in.Acknowledged, in.Discarded = "unknown", "What only this disk held is gone. 'quorlog check' says whether the other replicas have all that was acknowledged."
	var lost []string
	for _, loss := range q.losses.Sorted() {
		if loss.Certain() && loss.Recovery && counts[event.Recovered] > 0 {
			lost = union(lost, loss.Name)
		}
	}
	if len(lost) > 0 {
		in.Acknowledged, in.Discarded = "yes", "Acknowledged data was lost from "+listed(lost)+". 'quorlog check' has the offsets."
	}
}

// Text says what happened, in a sentence.
func (e Event) Text() string {
	var groups []string
	for _, s := range e.Samples {
		groups = append(groups, s.Group)
	}
	which := listed(groups)
	if e.Count > 2 {
		which = fmt.Sprintf("%d groups (%s)", e.Count, which)
	}
	peer, long := fmt.Sprint("node ", e.Peer), "for "+lasting(e.Until-e.At)
	what := map[event.Kind]string{
		event.Started: "started", event.Stopping: "began to hand over", event.Stopped: "stopped", event.Paused: "stood still " + long,
		event.DiskStalled: "waited for its disk " + long, event.DiskFull: "had a full disk " + long,
		event.RolledBack: "learned from " + peer + " that its disk had gone back in time", event.LinkLost: "did not hear " + peer + " " + long,
		event.Recovered: "recovered without the disk of " + peer, event.Fenced: "fenced " + peer, event.Unfenced: "let " + peer + " back in",
		event.GivenUp: "gave " + peer + " up for lost", event.Drained: "began to drain " + peer, event.DiskReplaced: "saw a new disk on " + peer,
		event.Elected: "was elected in " + which, event.Resigned: "gave up leading " + which, event.Truncated: "discarded uncommitted entries of " + which,
		event.SnapshotTaken: "took snapshots of " + which, event.SnapshotInstalled: "was sent snapshots of " + which,
		event.Damaged: "found damage in " + which, event.Repaired: "repaired " + which, event.Moved: "ordered moves of " + which,
	}[e.Kind]
	switch {
	case e.Kind == event.Elected && e.Peer != 0:
		what += ", after " + peer
	case e.Kind == event.Resigned && e.Peer != 0:
		what += ", in favour of " + peer
	}
	if e.Reason != "" && e.Reason != event.Succeeding {
		what += ": " + strings.ReplaceAll(string(e.Reason), "-", " ")
	}
	return fmt.Sprintf("Node %d %s.", e.Node, what)
}
