package engine

import (
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// A settlement is what a reunion has decided. Each survivor keeps it until the next.
type settlement struct {
	// Attendees are the survivors, lowest first.
	Attendees []attendee    `json:"attendees"`
	Era       int           `json:"era"`
	Gone      []raft.Member `json:"gone,omitempty"`
	// Held are the groups that can go on from a survivor's log, and
	// Successions are for those of them that cannot elect. Both are in order.
	Held        []raft.GroupID `json:"held"`
	Successions []succession   `json:"successions,omitempty"`
}

type attendee struct {
	raft.Member
	// ID is the survivor's reunion's.
	ID      uint64 `json:"id"`
	Address string `json:"address,omitempty"`
}

// A succession adds a membership of survivors to the most recent log of a group.
type succession struct {
	Group raft.GroupID  `json:"group"`
	At    raft.Position `json:"at"`
	// Voters begin with the heir, whose log that is.
	Voters []raft.NodeID `json:"voters"`
}

// Recovered is the directory's record of a settlement.
type Recovered struct {
	ID uint64 `json:"id"`
	// Count is how many recoveries there have been.
	Count int `json:"count"`
	// Gone are the disks that have been given up, by this recovery or an earlier one.
	Gone []raft.Member `json:"gone,omitempty"`
	// Emptied names the groups of which no survivor had a log.
	Emptied map[raft.GroupID]string `json:"emptied,omitempty"`
}

const (
	// UnheardTerms is more terms than a lost majority is taken to have gone through without the survivors.
	UnheardTerms = 1 << 16
	// maxSettledGroups keeps a change of the directory well within an entry.
	maxSettledGroups = 4096
)

func (s *settlement) id() uint64 { return s.Attendees[0].ID }

func (s *settlement) includes(m raft.Member, id uint64) bool {
	return slices.ContainsFunc(s.Attendees, func(a attendee) bool { return a.Member == m && a.ID == id })
}

// surviving returns those of some members whose very disks have survived.
func (s *settlement) surviving(members []raft.Member) []raft.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m raft.Member) bool { return s.member(m.Node) != m })
}

func (s *settlement) member(node raft.NodeID) raft.Member {
	if i := slices.IndexFunc(s.Attendees, func(a attendee) bool { return a.Node == node }); i >= 0 {
		return s.Attendees[i].Member
	}
	return raft.Member{}
}

// A claim is a survivor's holding.
type claim struct {
	holding
	holder raft.Member
}

// outranks prefers the more recent log, which has every committed entry that the other has, and then a voter.
func (c claim) outranks(other claim) bool {
	if c.end != other.end {
		return other.end.Before(c.end)
	}
	return c.config.IsVoter(c.holder) && !other.config.IsVoter(other.holder)
}

func settle(inventories []inventory) *settlement {
	s, claims := &settlement{}, map[raft.GroupID][]claim{}
	for _, in := range inventories {
		s.Attendees, s.Gone, s.Era = append(s.Attendees, in.attendee), union(s.Gone, in.gone), max(s.Era, in.era+1)
		for _, h := range in.holdings {
			claims[h.group] = append(claims[h.group], claim{h, in.Member})
		}
	}
	var directoryEnd raft.Index
	for _, id := range slices.Sorted(maps.Keys(claims)) {
		var best claim
		var term raft.Term
		for _, c := range claims[id] {
			if term = max(term, c.term); len(c.config.Voters) > 0 && (best.holder.Node == 0 || c.outranks(best)) {
				best = c
			}
		}
		if best.holder.Node == 0 {
			continue
		}
		if s.Held = append(s.Held, id); id == DirectoryGroup {
			directoryEnd = best.end.Index
		}
		// A group that follows a plan which is lost would never take up another. And the
		// directory may not have heard of the last succession, and so not know of its voters.
		if s.canWin(best, claims[id]) && best.config.Generation <= uint64(directoryEnd) && !best.inherited {
			continue
		}
		next := succession{Group: id, At: raft.Position{Term: term + UnheardTerms, Index: best.end.Index + 1}}
		for _, m := range union([]raft.Member{best.holder}, s.surviving(slices.Concat(best.config.Voters, best.config.Outgoing))) {
			next.Voters = append(next.Voters, m.Node)
		}
		s.Successions = append(s.Successions, next)
	}
	return s
}

// canWin reports whether the survivors would elect the holder of the best log as things are.
func (s *settlement) canWin(best claim, all []claim) bool {
	voters := slices.Concat(best.config.Voters, best.config.Outgoing)
	return best.config.IsVoter(best.holder) && !best.config.LacksMajority(without(voters, s.surviving(voters))) &&
		!slices.ContainsFunc(all, func(c claim) bool { return best.end.Before(c.vouched) })
}

// obey changes this node's logs as a settlement says, unless they have been. The
// heir gets the new membership. Every other survivor vouches for that entry, so
// it neither stands nor helps another to win, whatever membership it remembers.
func (e *Engine) obey(s *settlement) {
	for _, next := range s.Successions {
		stored, found := e.store.Stored(next.Group)
		isHeir := next.Voters[0] == e.self.Node
		if stored.Hard.Term >= next.At.Term || (isHeir && !found) { // done, or deleted since
			continue
		}
		w := raft.Write{Hard: raft.HardState{Term: next.At.Term, Commit: stored.Hard.Commit, Floor: next.At}}
		switch {
		case isHeir:
			var config raft.Config
			for _, node := range next.Voters {
				config.Voters = append(config.Voters, s.member(node))
			}
			w.Hard.Floor, w.Entries = raft.Position{}, []raft.Entries{raft.AppendEntry(nil, next.At, raft.KindConfig, raft.AppendConfig(nil, config))}
		case stored.Snapshot.Index >= next.At.Index: // an unfinished copy, of entries that are lost
			w.Hard.Commit, w.Snapshot, w.Reset = 0, &raft.Snapshot{}, &raft.Base{}
		}
		e.stage(next.Group, w)
	}
}

// DirectoryAge says how new this node's directory is, for another group to store.
// It rises even through a recovery, which may shorten the directory's log.
func (e *Engine) DirectoryAge() raft.Index {
	return raft.Index(e.directory.Recovered.Count)<<40 + e.directory.replica.applied
}

// awaitsSettlement reports whether the directory has yet to record this node's
// settlement. Until then its plans could drop a log that a group is to go on from.
func (d *directoryMachine) awaitsSettlement() bool {
	s := d.engine.founding.Settlement
	return s != nil && d.Recovered.ID != s.id() && !d.engine.options.Offline
}

// recordSettlement returns the next change that brings the plans into line with a settlement.
func (d *Directory) recordSettlement(s *settlement, gone []raft.Member) (change Change) {
	heirs, emptied := map[raft.GroupID][]raft.NodeID{}, map[raft.GroupID]string{}
	for _, next := range s.Successions {
		heirs[next.Group] = next.Voters
	}
	for _, id := range slices.Sorted(maps.Keys(d.Groups)) {
		g, changed := d.Groups[id], false
		if _, held := slices.BinarySearch(s.Held, id); !held {
			emptied[id] = g.Name
			g, changed = g.unheld(s)
		} else if voters := heirs[id]; voters != nil {
			g, changed = g.inheritedBy(voters, s)
		}
		if changed {
			if change.PutGroups = append(change.PutGroups, g); len(change.PutGroups) == maxSettledGroups {
				return change
			}
		}
	}
	change.Recovered = &Recovered{ID: s.id(), Count: d.Recovered.Count + 1, Gone: gone, Emptied: emptied}
	return change
}

// unheld leaves a group of which no survivor has a log to its surviving founders, who
// have yet to open it. With none, or if they may have left it since, it is an orphan.
func (g GroupRecord) unheld(s *settlement) (GroupRecord, bool) {
	was := g.Founders
	if g.Founders = s.surviving(was); g.Revision > 0 || len(g.Founders) == 0 {
		g.Founders, g.Seeded = nil, false
	}
	return g, len(g.Founders) != len(was)
}

// IsOrphan reports whether a recovery has left the group with nobody to go on, or to start it.
func (g GroupRecord) IsOrphan() bool { return len(g.Founders) == 0 }

// inheritedBy makes sure that a succession's voters keep their replicas until
// the group has reached its plan, and that the plan has a voter that survives.
func (g GroupRecord) inheritedBy(voters []raft.NodeID, s *settlement) (GroupRecord, bool) {
	planned := slices.ContainsFunc(g.Voters, func(node raft.NodeID) bool { return s.member(node).Node != 0 })
	if planned && g.Move == nil && !slices.ContainsFunc(voters, func(node raft.NodeID) bool { return !g.Hosts(node) }) {
		return g, false
	}
	if !planned {
		g = g.MoveTo(slices.Concat(voters[:1], g.Voters[1:]))
	}
	g.Leaving = without(union(g.Leaving, voters), slices.Concat(g.Voters, g.Learners))
	g.Revision, g.Unsettled, g.Move = g.Revision+1, true, nil // there is no going back to the lost
	return g, true
}
