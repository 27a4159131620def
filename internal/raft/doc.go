// Package raft is the consensus protocol for one replica of one group.
//
// It has no I/O, clock, goroutine or randomness of its own. One goroutine owns
// a [Raft]: it passes in messages, disk completions and the time, then calls
// [Raft.Flush]. Everything that the replica wants done goes out through [Host].
//
// A replica has one of six roles. A higher term leads from any of them to
// unattached, and an append from its leader leads to follower.
//
//	unattached --+
//	follower ----+--timeout--> prospective --pre-votes--> candidate --votes--> leader
//	resigned ----+                  ^                         |                  |
//	    ^                           +---refused and timeout---+                  |
//	    +------------------no quorum, hung disk, transfer or removal-------------+
package raft
