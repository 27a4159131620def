// Package access says who a client is, what it may do, and how fast.
//
// A Policy is the users, ACLs and quotas. The controller replicates it: the
// engine's goroutine calls Decide and Apply, which read no clock and draw no
// random number. Any goroutine may read it.
//
// A Guard is one node's use of its Policy. It checks passwords, meters bytes,
// and holds clients back while the Policy is behind the controller's.
package access
