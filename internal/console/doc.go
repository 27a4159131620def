// Package console serves a node's HTTP port: probes, metrics, profiles, and a read-only web console of the whole cluster.
//
// The console's pages are the files in assets, as they are. They draw what the handlers under /api return. Those run on the
// HTTP server's goroutines, ask the other nodes through service.Query, and leave out what the viewer's ACLs do not allow.
package console
