// Package engine hosts a node's replicas of many Raft groups over one store
// and one link to each peer.
//
// It has no clock, goroutine or socket. One goroutine owns an [Engine], its
// replicas and everything that they call back, and drives it in turns:
//
//	e.Advance(now)
//	... e.Receive, finished jobs, calls on replicas ...
//	e.Flush()
//
// Whatever arrives during one turn leaves in one packet for each peer and one
// round of the store. Blocking work goes to the store.Runner.
//
// The engine's first group is the [Directory], which says what nodes and groups
// there should be. Each node opens and removes replicas to match it, and each
// leader moves its group's membership toward it.
package engine
