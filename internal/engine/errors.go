package engine

import "errors"

// Every write that fails does so with an error that is one of these two.
var (
	// ErrNotCommitted means that the write has not taken effect and never will.
	ErrNotCommitted = errors.New("not committed")
	// ErrOutcomeUnknown means that the write may have taken effect, or may yet.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Causes of failure.
var (
	ErrBusy     = errors.New("the disk is behind")
	ErrDiskFull = errors.New("too many of the group's disks are nearly full: free some space")
	ErrNoLeader = errors.New("no leader answered in time; a majority of the group may be down")
	ErrBehind   = errors.New("the leader answered, but this replica did not catch up in time")
	ErrStopped  = errors.New("the node has stopped")
	ErrRemoved  = errors.New("this node is not a member of the group")
	ErrDeleted  = errors.New("the group has been deleted")
)
