package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
)

// IDs calls done with the groups of the coordinator at an index. ListGroups can
// miss a coordinator that changes leader meanwhile, and this cannot. The node's
// copy of the directory must be up to date.
func (n *Node) IDs(index int, done func([]string, *kerr.Error)) {
	if index < 0 || index >= coordinator.Count {
		done(nil, kerr.InvalidRequest)
		return
	}
	c := n.coordinators[index]
	switch _, exists := n.engine.Directory().Group(coordinator.Groups[index]); {
	case !exists:
		done(nil, nil)
	case c == nil:
		done(nil, kerr.NotCoordinator)
	default:
		c.replica.Barrier(coordinator.Patience(n.engine), func(err error) {
			if err != nil {
				done(nil, kerr.CoordinatorNotAvailable)
			} else {
				done(slices.Sorted(maps.Keys(c.groups)), nil)
			}
		})
	}
}
