package txn

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	maxIDBytes = 1 << 10
	// MaxTimeout is Kafka's default for transaction.max.timeout.ms.
	MaxTimeout = 15 * time.Minute
)

// Options are a node's settings for its coordinators. Zero fields take their defaults.
type Options struct {
	// Retention is how long an id outlives its use.
	Retention time.Duration
	// MaxBytes bounds one coordinator's idle ids, and apart from them its open transactions.
	MaxBytes int
	// ProducerBytes bounds the producers that all the node's partitions remember.
	ProducerBytes int
}

// Participants finds what takes part in transactions on this node.
type Participants struct {
	// Partition returns nil if the node has no such replica.
	Partition func(raft.GroupID) *partition.Partition
	Groups    func(id string) *group.Node
}

// A Node is one node's part in transactions: its replicas of the coordinators, and its
// dealings with those elsewhere. It answers NOT_COORDINATOR unless an id's coordinator leads here.
type Node struct {
	engine       *engine.Engine
	topics       *controller.Controller
	local        Participants
	options      Options
	coordinators [coordinator.Count]*Coordinator
	courier      courier
	census       *partition.Census
	// inquiries are the inherited transactions that are due to be asked after. The first is under way.
	inquiries []*holding
}

// NewNode returns a Node with no replicas. An engine has one, which takes its Told.
func NewNode(e *engine.Engine, topics *controller.Controller, local Participants, options Options) *Node {
	options.Retention, options.MaxBytes = cmp.Or(options.Retention, 7*24*time.Hour), cmp.Or(options.MaxBytes, 16<<20)
	n := &Node{engine: e, topics: topics, local: local, options: options}
	n.courier = courier{engine: e, serve: n.answer, calls: map[uint64]*call{}}
	n.census = partition.NewCensus(e, cmp.Or(options.ProducerBytes, 512<<20), n.askToForget)
	e.Told = n.courier.receive
	return n
}

// Open makes a replica a coordinator's. It returns nil if the replica is another's.
func (n *Node) Open(replica *engine.Replica) *Coordinator {
	i := coordinator.Transactions.Find(replica)
	if i < 0 {
		return nil
	}
	c := &Coordinator{node: n, replica: replica, state: state{accounts: map[string]*listed{}}}
	c.desk = coordinator.Desk{Replica: replica, Lead: c.lead, Abandon: c.abandon}
	n.coordinators[i] = c
	c.desk.Attach(c, func() {
		if n.coordinators[i] == c {
			n.coordinators[i] = nil
		}
	})
	return c
}

// at returns nil unless this node has a replica of the coordinator at an index, which another node may have sent.
func (n *Node) at(index int) *Coordinator {
	if index < 0 || index >= coordinator.Count {
		return nil
	}
	return n.coordinators[index]
}

func checkID(id string) *kerr.Error {
	if id == "" || len(id) > maxIDBytes {
		return kerr.InvalidRequest
	}
	return nil
}
