// Package cli is the quorlog command, whose files are named for the subcommands.
// Only cmd/quorlog calls it.
//
// serve and dev run on package broker, and inspect reads a node's files. Most
// others are ordinary Kafka clients.
// Results go to standard output; notes, logs and errors to standard error.
//
// With --json a result is one value on one line, and a list is an array. Names
// are in snake_case, times in RFC 3339, and an inclusive range is from and through.
//
// Scripts wait for a line that contains "ready", so no other message of serve
// or dev may contain those letters, not even inside a longer word.
package cli
