// Package backup copies a running cluster into one file, and that file into a
// new cluster. It is a client: all that it does goes over the Kafka port.
// docs/operations.md has the format, and says what moment a backup holds.
package backup
