// Package sim runs the shipped raft, store, engine, command, partition,
// controller and coordinator code on one thread, over a simulated network, disk
// and clock. One seed replays one run exactly.
//
// A [World] checks named invariants after every step, and panics with a
// [*Violation] when one breaks. A test can script one by hand. [Run] drives
// one with clients and faults that the seed chooses.
//
// Begin with world.go and run.go. The methods of World and Node are what a
// script may do, those of run are what a seed does, and those of watchedReplica
// are the checks of one replica.
package sim
