// Package writers is the one load that every Raft library, and the bare pipeline, is measured under: goroutines that
// each write a command, wait for it to be acknowledged, and write the next.
//
// A system is a program that calls [Main]. It holds all three replicas and the writers, and lives for one turn.
package writers
