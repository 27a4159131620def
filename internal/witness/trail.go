package witness

import (
	"cmp"
	"math"
	"slices"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/operator"
)

// A Trail is a group's marks, one for each reign, in order of their ends.
//
// In one history no two reigns commit the same offset. If two have, disks went
// back in time between them, and what one of them acknowledged is gone. The log
// cannot show that: it may be trimmed, and those disks use the same terms again.
type Trail []operator.Mark

func hasWritten(m operator.Mark) bool { return m.Began < m.End }

// Last returns the mark that reaches furthest, or zero.
func (t Trail) Last() operator.Mark {
	if len(t) == 0 {
		return operator.Mark{}
	}
	return t[len(t)-1]
}

// Add reports whether a mark is news.
func (t *Trail) Add(m operator.Mark) bool {
	switch i := slices.IndexFunc(*t, func(known operator.Mark) bool { return known.Reign == m.Reign }); {
	case i >= 0 && m.End > (*t)[i].End:
		m.Began = min(m.Began, (*t)[i].Began) // a leader says no less than the partition's start
		(*t)[i] = m
	case i < 0 && (hasWritten(m) || m.End > t.Last().End):
		*t = append(*t, m)
	default:
		return false
	}
	t.sort()
	return true
}

func (t Trail) sort() {
	slices.SortFunc(t, func(a, b operator.Mark) int {
		return cmp.Or(cmp.Compare(a.End, b.End), controller.CompareReigns(a.Reign, b.Reign))
	})
}

// LossOf returns the loss of what a mark vouches for, from an offset on.
func LossOf(m operator.Mark, era int, from int64) controller.Loss {
	return controller.Loss{Group: m.Group, Name: m.Name, Era: era, Reign: m.Reign, From: from, End: m.End}
}

// Overlaps returns the offsets that two reigns have committed. Those are lost whichever history goes on.
func (t Trail) Overlaps(era int) (losses []controller.Loss) {
	claimed := int64(math.MaxInt64)
	for _, m := range slices.Backward(t) {
		if !hasWritten(m) {
			continue
		}
		if claimed < m.End {
			losses = append(losses, LossOf(m, era, max(claimed, m.Began)))
		}
		claimed = min(claimed, m.Began)
	}
	return losses
}

// Discount takes from each mark what is on record as lost, so that it hides no lower mark and is not counted twice.
func (t Trail) Discount(recorded controller.Losses, era int) {
	if len(recorded) == 0 {
		return
	}
	for i, m := range t {
		if loss := recorded.Of(m.Group, era, m.Reign); loss.Certain() && loss.From < m.End && m.End <= loss.End {
			t[i].End, t[i].Index = loss.From, 0
		}
	}
	t.sort()
}
