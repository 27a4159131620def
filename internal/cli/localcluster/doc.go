// Package localcluster runs a cluster of real "quorlog serve" processes on
// loopback, and kills, pauses and restarts them. It needs a Unix system.
//
// One goroutine drives a Cluster.
package localcluster
