// Package quorlog replicates state machines with Raft. Storage and transport
// are included, and one node hosts any number of groups.
//
//	node, err := quorlog.Open(quorlog.Config{ID: 1, Dir: "data", Peers: peers})
//	group, err := node.Group("kv", machine)    // machine: Apply, Snapshot, Restore
//	result, err := group.Propose(ctx, command) // on any member
//	err = group.Barrier(ctx)                   // machine is now safe for a linearizable read
//
// A write that succeeds is synced to the disks of a majority, and is applied
// once on every member. One that fails is either [ErrNotCommitted] or
// [ErrOutcomeUnknown].
//
// Any goroutine may call any method, but a [StateMachine] must not wait for its
// own group or node.
package quorlog
