// Package backup copies a running cluster into one file, and that file into a
// new cluster. It is a client: all that it does goes over the Kafka port.
// docs/storage.md has the format, and docs/operations.md says what moment a backup holds.
//
// Only the command line calls it. Each call works on its caller's goroutine, but
// for a restore's importers, which end before it returns.
package backup
