package sim

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
)

// cutBetweenCommits is a backup's part in transactions. If its counts are equal, no commit was half done between them.
func (r *run) cutBetweenCommits() {
	count := func(how func(*txn.Node, func(int64, *kerr.Error)), done func(int64)) {
		if n := pick(r.World, r.nodes...); n.listens() {
			n.WithTransactions(func(node *txn.Node) {
				how(node, func(count int64, err *kerr.Error) {
					if err == nil {
						done(count)
					}
				})
			})
		}
	}
	count(pick(r.World, (*txn.Node).CountCommits, (*txn.Node).PauseCommits), func(before int64) {
		r.After(r.between(time.Millisecond, 100*time.Millisecond), func() {
			torn := r.halfCommitted()
			count((*txn.Node).ResumeCommits, func(after int64) {
				if after != before {
					return
				}
				if r.Reached["cut between commits"]++; torn != nil {
					r.violate("a cut tears no transaction", "%v had committed, and was still open in a partition", torn)
				}
			})
		})
	})
}

// halfCommitted returns a transaction that is known to have committed, and whose marker a partition lacks.
func (r *run) halfCommitted() *transaction {
	for _, id := range r.live {
		deleted := slices.ContainsFunc(r.nodes, func(n *Node) bool {
			return n.Up() && n.Engine().Replica(engine.DirectoryGroup) != nil && n.Engine().Directory().IsDeleted(id)
		})
		h := &r.history(id).records
		for _, open := range h.open {
			if t := h.batches[open[0]].transaction; !deleted && t != nil && t.committed {
				return t
			}
		}
	}
	return nil
}
