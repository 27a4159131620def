// Package cluster runs three Quorlog or Apache Kafka nodes as real processes on loopback, and tells what they consume.
//
// The benchmark and the client round-trip check share it. One goroutine owns a Cluster.
package cluster
