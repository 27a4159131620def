// Package coordinator is what the group and transaction coordinators share:
// which of them has a key and where it runs (a [Set]), and how its leader takes
// requests and answers only what is certain (a [Desk]).
//
// Everything here belongs to the engine's goroutine.
package coordinator
