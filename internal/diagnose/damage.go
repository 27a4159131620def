package diagnose

import (
	"slices"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// examineDamage looks for committed entries of which no replica has a sound copy.
func (j *judgement) examineDamage(g operator.Group, best holder, end int64, seenAll bool) {
	var damaged []int32
	common, committed, snapshots := best.Damage, j.marks[g.ID].Last().Index, true
	for _, h := range j.holders[g.ID] {
		if len(h.Damage) > 0 || h.SnapshotDamaged {
			damaged = append(damaged, int32(h.Node))
		}
		committed, snapshots = max(committed, h.Commit.Index), snapshots && h.SnapshotDamaged
		common = intersect(common, append(slices.Clip(h.Damage), operator.Damage{From: h.Last.Index + 1, Through: ^raft.Index(0), End: -1}))
	}
	if len(damaged) == 0 {
		return
	}
	j.find(damagedCopy, damaged, named(g.Name))
	if snapshots {
		j.find(noSoundCopy, damaged, named(g.Name))
	}
	for _, d := range common {
		loss := controller.Loss{Group: g.ID, Name: g.Name, Era: j.era, From: d.First, End: d.End}
		if d.End < 0 {
			loss.End = end
		} else if d.End == 0 { // it is no partition
			loss.From, loss.End = int64(d.From-1), int64(d.Through)
		}
		switch {
		case d.From > committed || !loss.Certain():
		case seenAll:
			j.losses.Add(loss)
		default:
			j.find(noSoundCopy, nil, affectedBy(loss))
		}
	}
}

func intersect(these, those []operator.Damage) (common []operator.Damage) {
	for _, a := range these {
		for _, b := range those {
			both := operator.Damage{From: max(a.From, b.From), Through: min(a.Through, b.Through), First: max(a.First, b.First), End: min(a.End, b.End)}
			if both.End < 0 {
				both.End = max(a.End, b.End)
			}
			if both.From <= both.Through {
				common = append(common, both)
			}
		}
	}
	return common
}
