// Package cluster runs Quorlog, Apache Kafka or NATS nodes as real processes on loopback, fails them, and tells what they consume.
//
// The benchmark and the checks in compat share it. One goroutine owns a Cluster.
package cluster
