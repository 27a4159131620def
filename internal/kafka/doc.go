// Package kafka serves the Kafka protocol in front of a Backend. It frames,
// decodes, checks and orders requests, and keeps no state of the cluster.
//
// Each connection has two goroutines, joined by a bounded queue of calls:
//
//	socket → reader → queue → writer → socket
//	           ↓                ↓
//	    Backend.Produce    every other API
//
// The reader hands a produce to the backend at once, so many are in flight. The
// writer answers in order, and runs any other request when its turn comes, so
// that it sees all that went before. A produce in turn waits for any other
// request ahead of it. Clients thus see the order of a broker that takes one
// request at a time. An OffsetCommit is pipelined as a produce is.
//
// To add an API, write its file and its rule (see authorize.go), and list them in servedAPIs.
// If a small request can have a large answer, mark it there as describing.
package kafka
