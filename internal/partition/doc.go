// Package partition is the state machine of one Kafka partition: its offsets,
// leader epochs and idempotent producers.
//
// The record batches stay in the Raft log, one to an entry, and are served from
// there. Raft's own entries take no offset. Everything here belongs to the
// engine's goroutine.
package partition
