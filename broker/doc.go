// Package broker runs Quorlog's Kafka-compatible broker inside a Go program.
//
// [Start] starts a whole cluster, as a test would want. [Open] starts one node
// of a cluster whose other nodes may be anywhere.
package broker
