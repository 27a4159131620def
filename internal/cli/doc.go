// Package cli is the quorlog command, with one file for each subcommand. Only
// cmd/quorlog calls it.
//
// serve and dev run on package broker, and inspect reads a node's files. Most
// others are ordinary Kafka clients.
// Results go to standard output; notes, logs and errors to standard error.
//
// Scripts wait for a line that contains "ready", so no other message of serve
// or dev may contain those letters, not even inside a longer word.
package cli
