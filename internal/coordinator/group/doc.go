// Package group coordinates Kafka's consumer groups: their members, in the
// classic protocol and in that of KIP-848, and their committed offsets.
//
// A group's id chooses one of a few coordinators, each a state machine on a Raft
// group of its own. The leader decides against an overlay, which is a copy of
// each active group's roster together with what is never written: sessions, and
// the requests that wait for a rebalance. A decision is at most one entry, and
// is answered once that is committed. So the next leader knows all that any
// member was told, and has only to start the sessions afresh.
//
// Requests and responses are Kafka's own. Everything here belongs to the
// engine's goroutine, and each request's done is called there, once.
package group
