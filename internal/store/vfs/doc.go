// Package vfs is the store's view of a disk: one flat directory of files that
// are read and written in whole sectors. [OS] is the real thing. [Memory]
// serves tests, the simulator and nodes that run in memory, and can lose power
// or fail at any operation. Any goroutine may call anything here.
package vfs
