package coordinator

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// Count is how many coordinators a Set has. It can never change, since it
// decides where each key is.
const Count = 6

const replicas = 3

// A Set is the directory's names for the coordinators of one kind. Each is a
// Raft group, made when it is first needed.
type Set [Count]string

// The coordinators of consumer groups, and those of transactional ids.
var (
	Groups       = newSet("@groups-")
	Transactions = newSet("@transactions-")
)

func newSet(prefix string) *Set {
	s := new(Set)
	for i := range s {
		s[i] = fmt.Sprint(prefix, i)
	}
	return s
}

// IndexOf says which coordinator of a Set has a key.
func IndexOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % Count) }

// NameOf returns the name of a key's coordinator.
func (s *Set) NameOf(key string) string { return s[IndexOf(key)] }

// Find returns which of the coordinators a replica belongs to, or -1.
func (s *Set) Find(replica *engine.Replica) int {
	return slices.Index(s[:], replica.Engine().Directory().Groups[replica.ID()].Name)
}

// Create makes sure that a key's coordinator exists.
func (s *Set) Create(e *engine.Engine, key string, timeout time.Duration, done func(error)) {
	if _, exists := e.Directory().Group(s.NameOf(key)); exists {
		done(nil)
		return
	}
	e.CreateGroup(s.NameOf(key), engine.Plan{Voters: place(e, IndexOf(key))}, false, timeout, done)
}

// place starts each coordinator at another node, which spreads the leaders. A
// node that is down gets a replica only if there are too few without it.
func place(e *engine.Engine, index int) []raft.NodeID {
	nodes := e.Directory().Nodes
	var up, down []raft.NodeID
	for i := range nodes {
		node := nodes[(index+i)%len(nodes)].Node
		if _, isUp := e.Node(node); isUp {
			up = append(up, node)
		} else {
			down = append(down, node)
		}
	}
	return append(up, down...)[:min(replicas, len(nodes))]
}

// Spread adds replicas to a coordinator that was made when there were fewer nodes.
func (s *Set) Spread(replica *engine.Replica) {
	e := replica.Engine()
	record := e.Directory().Groups[replica.ID()]
	if record.Unsettled || len(record.Voters) >= replicas {
		return
	}
	// Two replicas would survive no failure, and be stopped by twice as many.
	if nodes := place(e, s.Find(replica)); len(nodes) == replicas {
		nodes = slices.DeleteFunc(nodes, func(node raft.NodeID) bool { return slices.Contains(record.Voters, node) })
		for _, node := range nodes[:replicas-len(record.Voters)] {
			e.PlaceNode(record.ID, node, engine.Voter, e.Limits().WriteTimeout, func(error) {})
		}
	}
}

// EachLed visits the coordinators that this node leads, each once it is known to be current. Clients
// that list ask every node, so it fails rather than let a coordinator with no leader go missing.
func (s *Set) EachLed(e *engine.Engine, visit func(index int), done func(*kerr.Error)) {
	var failure *kerr.Error
	left := 1
	end := func() {
		if left--; left == 0 {
			done(failure)
		}
	}
	for i, name := range s {
		record, exists := e.Directory().Group(name)
		switch leader, replica := e.Leadership(record.ID).Leader, e.Replica(record.ID); {
		case !exists:
		case leader == 0:
			failure = kerr.CoordinatorLoadInProgress
		case replica != nil && leader == e.Self().Node:
			left++
			replica.Barrier(Patience(e), func(err error) {
				if err != nil || replica.Err() != nil {
					failure = kerr.CoordinatorLoadInProgress
				} else {
					visit(i)
				}
				end()
			})
		}
	}
	end()
}
