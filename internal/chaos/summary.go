//go:build unix

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const longestShown = 5

func (r *run) summarize(history History) {
	counts := map[string]int{}
	for _, round := range r.rounds {
		for _, name := range round.faults {
			counts[name]++
		}
	}
	fmt.Fprintf(r.Out, "\n%v\n%d rounds of faults:\n", history, len(r.rounds))
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(r.Out, "%8d  %s\n", counts[name], name)
	}

	fmt.Fprintln(r.Out, "longest stalls of a partition, time without a majority included:")
	for _, stall := range r.workload.LongestStalls(longestShown) {
		fmt.Fprintf(r.Out, "%8v  partition %d from %s%s\n", stall.Length.Round(time.Millisecond),
			stall.Partition, stall.Start.Format(clockFormat), r.roundAt(stall.Start.Add(stall.Length)))
	}

	fmt.Fprintln(r.Out, "longest times from healing until all clients and replicas kept up:")
	slowest := slices.SortedFunc(slices.Values(r.rounds), func(a, b round) int { return cmp.Compare(b.recovery, a.recovery) })
	for _, round := range slowest[:min(len(slowest), longestShown)] {
		fmt.Fprintf(r.Out, "%8v  from %s%s\n", round.recovery.Round(time.Millisecond), round.start.Format(clockFormat), r.roundAt(round.start))
	}
}

// roundAt describes the last round that had begun by then, if any.
func (r *run) roundAt(t time.Time) string {
	for i, round := range slices.Backward(r.rounds) {
		if !round.start.After(t) {
			return fmt.Sprintf(", in or after round %d (%s)", i+1, strings.Join(round.faults, ", "))
		}
	}
	return ""
}
