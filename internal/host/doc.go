// Package host runs an engine in the real world: it owns the goroutines, the
// clock, the workers and the transport that the engine itself does without.
package host
