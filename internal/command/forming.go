package command

import "errors"

var errForming = errors.New("the group was imported, and takes no writes until all of its voters have the state: start or remove those that are down")

// awaitsVoters reports whether an imported group's founder is still a majority
// by itself, so that a command would be acknowledged from one disk.
func (r *Replica) awaitsVoters() bool {
	if len(r.Raft().Config().Voters) > 1 {
		return false
	}
	g := r.Engine().Directory().Groups[r.ID()]
	return g.Forming && len(g.Voters) > 1
}
