// Package diagnose answers two questions from what the nodes testify: whether
// acknowledged data has been lost, and why the cluster was disturbed. It needs
// no controller. Any goroutine may call it.
package diagnose
