package sim

import (
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// transactions returns the process's part in transactions.
func (p *process) transactions() *txn.Node {
	if p.txn == nil {
		p.txn = txn.NewNode(p.engine, p.controller, txn.Participants{
			Partition: func(id raft.GroupID) *partition.Partition {
				if watched := p.find(id); watched != nil {
					return watched.partition
				}
				return nil
			},
			Groups: p.groupNode,
		}, p.node.world.config.Transactions)
	}
	return p.txn
}

// groupNode returns what answers for a consumer group.
func (p *process) groupNode(id string) *group.Node {
	record, exists := p.engine.Directory().Group(group.CoordinatorOf(id))
	if watched := p.find(record.ID); exists && watched != nil {
		return watched.coordinator.node
	}
	return p.newGroupNode()
}

// WithTransactions calls f in the node's next turn, if it is up.
func (n *Node) WithTransactions(f func(*txn.Node)) {
	p := n.process
	n.Do(func(*engine.Engine) { f(p.transactions()) })
}
