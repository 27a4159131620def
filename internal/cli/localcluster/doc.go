// Package localcluster runs a cluster of real "quorlog serve" processes on
// loopback, kills, pauses and restarts them, and cuts the links between them.
// It needs a Unix system.
//
// One goroutine drives a Cluster.
package localcluster
