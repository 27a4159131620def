package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// IDs calls done with the groups of the coordinator at an index. ListGroups can
// miss a coordinator that changes leader meanwhile, and this cannot. The node's
// copy of the directory must be up to date.
func (n *Node) IDs(index int, done func([]string, *kerr.Error)) {
	if index < 0 || index >= Count {
		done(nil, kerr.InvalidRequest)
		return
	}
	c := n.coordinators[index]
	switch _, exists := n.engine.Directory().Group(names[index]); {
	case !exists:
		done(nil, nil)
	case c == nil:
		done(nil, kerr.NotCoordinator)
	default:
		c.replica.Barrier(holdElections*n.engine.Timing().Election, func(err error) {
			if err != nil {
				done(nil, kerr.CoordinatorNotAvailable)
			} else {
				done(slices.Sorted(maps.Keys(c.groups)), nil)
			}
		})
	}
}
