package service

import (
	"strings"

	"github.com/quorlog/quorlog/internal/engine"
)

// coordinators are this node's replicas of the group coordinators.
type coordinators struct{}

// openCoordinator reports whether the replica is a coordinator's, and if so gives it its machine.
func (s *Service) openCoordinator(r *engine.Replica) bool {
	return strings.HasPrefix(r.Engine().Directory().Groups[r.ID()].Name, "@")
}
