package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Reign is one leader's time in one term. Disks that are put back from older copies use a term again, but in another run of their nodes.
type Reign struct {
	Term raft.Term `json:"term,omitempty"`
	Run  uint32    `json:"run,omitempty"`
}

// CompareReigns gives an order, which need not be that of time.
func CompareReigns(a, b Reign) int {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Run, b.Run))
}

// A Loss is a stretch of a group that was acknowledged and is gone, or that a recovery may have lost.
// Its bounds are a partition's offsets. For any other group they count entries.
type Loss struct {
	Group raft.GroupID `json:"group"`
	Name  string       `json:"name"`
	Era   int          `json:"era,omitempty"`
	// Recovery says that it came of the recovery that began the era.
	Recovery bool `json:"recovery,omitempty"`
	// Reign is that of the mark which shows the loss, if one does. It tells two losses of the same offsets apart.
	Reign
	// From is where what was kept ends, or -1 until that is known. End is as far as the group is known to have reached.
	From int64 `json:"from"`
	End  int64 `json:"end"`
	// Acknowledged says that an operator has taken note of it.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

// Certain reports whether something is proven to be gone.
func (l Loss) Certain() bool { return l.From >= 0 && l.From < l.End }

type lossKey struct {
	group raft.GroupID
	era   int
	reign Reign
	// end is set only for damage. Of any other loss, each node may know another.
	end int64
}

func (l Loss) key() lossKey {
	key := lossKey{group: l.Group, era: l.Era, reign: l.Reign, end: -1}
	if !l.Recovery && l.Reign == (Reign{}) {
		key.end = l.End
	}
	return key
}

// Losses merges accounts of the same losses, in any order and however often each comes.
type Losses map[lossKey]Loss

// Of returns the loss that a reign's mark has shown, or zero.
func (ls Losses) Of(group raft.GroupID, era int, reign Reign) Loss {
	return ls[Loss{Group: group, Era: era, Reign: reign}.key()]
}

// Merged returns the loss as it would be known with one more account, and whether that is news.
// One that turns out to be greater must be acknowledged again.
func (ls Losses) Merged(account Loss) (_ Loss, news bool) {
	known, found := ls[account.key()]
	if !found {
		return account, true
	}
	merged := known
	if merged.End = max(known.End, account.End); known.From < 0 || account.From >= 0 && account.From < known.From {
		merged.From = account.From
	}
	covers := func(l Loss) bool { return l.Acknowledged && l.From == merged.From && l.End == merged.End }
	merged.Acknowledged = covers(known) || covers(account)
	return merged, merged != known
}

// Add merges some accounts in.
func (ls Losses) Add(accounts ...Loss) {
	for _, account := range accounts {
		ls[account.key()], _ = ls.Merged(account)
	}
}

// Sorted returns them by era and group.
func (ls Losses) Sorted() []Loss {
	return slices.SortedFunc(maps.Values(ls), func(a, b Loss) int {
		return cmp.Or(cmp.Compare(a.Era, b.Era), cmp.Compare(a.Group, b.Group), CompareReigns(a.Reign, b.Reign), cmp.Compare(a.key().end, b.key().end))
	})
}

// Losses returns those that the controller has recorded, for reading only.
func (c *Controller) Losses() Losses { return c.losses }

func (c *Controller) decideLosses(accounts []Loss) engine.Change {
	news := slices.DeleteFunc(accounts, func(account Loss) bool {
		_, news := c.losses.Merged(account)
		return !news
	})
	if len(news) == 0 {
		return engine.Change{}
	}
	return engine.Change{Extension: change{Losses: news}.encode()}
}

// applyLosses forgets what was acknowledged in earlier eras, since no node reports that again.
func (c *Controller) applyLosses(accounts []Loss) {
	if len(accounts) == 0 {
		return
	}
	c.losses.Add(accounts...)
	era := 0
	for key := range c.losses {
		era = max(era, key.era)
	}
	maps.DeleteFunc(c.losses, func(key lossKey, l Loss) bool { return l.Acknowledged && key.era < era })
}
