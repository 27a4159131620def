// Package partition is the state machine of one Kafka partition: its offsets,
// leader epochs, idempotent producers, transactions, retention and compaction.
//
// The record batches stay in the Raft log, one to an entry, and are served from
// there. Raft's own entries take no offset. Records are removed only by an
// [Order], which the leader gives and each replica carries out on its own disk:
// it trims the log, after moving what a compaction spares into its snapshot.
//
// Everything here belongs to the engine's goroutine.
package partition
