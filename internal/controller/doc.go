// Package controller is the broker's metadata: which topics there are, which
// groups are their partitions, the configs of topics and brokers, and who may
// use them. Its leader fences silent nodes, and plans the moves that repair and balance the cluster.
//
// It extends the engine's directory, so a topic and its groups are created in
// one entry. It is on neither the data path nor the failover path. Everything
// here belongs to the engine's goroutine, but for NameOf and the Policy.
package controller
