// Package cluster runs three Quorlog, Apache Kafka or NATS nodes as real processes on loopback, fails them, and tells what they consume.
//
// The benchmark and the client round-trip check share it. One goroutine owns a Cluster.
package cluster
