// Package sim runs the shipped raft, store, engine, partition, controller and
// command code on one thread, over a simulated network, disk and clock. One
// seed replays one run exactly.
//
// A [World] checks named invariants after every step, and panics with a
// [*Violation] when one breaks. A test can script one by hand. [Run] drives
// one with clients and faults that the seed chooses.
package sim
