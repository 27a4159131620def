// Package store keeps the logs, votes and snapshots of all of a node's Raft
// groups in one directory. docs/storage.md has the formats and the reasoning.
//
// Writes are staged, and become durable a round at a time: one record in the
// shared journal, and beside it, for a group with much to write, a piece of
// that group's segment. Small appends stay in memory as the group's tail until
// a fill moves them to a segment. The journal alternates between two files,
// each of which starts with a checkpoint of everything.
//
// Entries and snapshots that are found damaged are recorded, and never served.
// The log keeps its outline, and a repair lays a patch over the hole. A write
// that finds no space waits, and is tried again.
//
// The store has no clock and starts no goroutine. One goroutine owns it and
// calls every method that does not say otherwise. After Open, and until Close,
// it touches the disk only in jobs that it hands to a [Runner].
package store
