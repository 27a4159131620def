package main

import (
	"context"
	"time"
)

// row is one kind of work, and the systems that take turns at it.
type row struct {
	name  string
	cells []cell
	// systems has Quorlog first.
	systems []system
}

// cell is one shape of a row's work.
type cell struct {
	name string
	// unit names what a sample's score is.
	unit string
	// target is empty if the cell is measured only for reference.
	target target
}

func (r row) cellNames() []string {
	var names []string
	for _, c := range r.cells {
		names = append(names, c.name)
	}
	return names
}

// ours is the name of Quorlog as a system.
const ours = "quorlog"

// system is something to measure.
type system struct {
	name string
	// reference marks a system that is not a peer, such as the bare pipeline. Only a goal that names it compares with it.
	reference bool
	// start returns it ready for its first turn at any of the given cells.
	start func(ctx context.Context, env *environment, cells []string) (contender, error)
}

// contender is a running system.
type contender interface {
	// turn measures one cell once, and returns when the system is idle again.
	turn(ctx context.Context, cell string) (sample, error)
	// cpu returns the processor time that the system has used so far.
	cpu() (time.Duration, error)
	close() error
}

var rows = []row{
	libSmall, libMedium, libSingle, libGroups, libBulk,
	produceRow("kafka-synced", 2, map[string]string{"flush.messages": "1", "min.insync.replicas": "2"}),
	produceRow("kafka-default", 1, nil),
}
