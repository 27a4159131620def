// Package witness is a node's part in a diagnosis. It remembers how far every
// group of the cluster has committed, reports what a recovery or an older disk
// has lost, and testifies. It belongs to the engine's goroutine.
package witness
