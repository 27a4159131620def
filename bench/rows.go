package main

import (
	"context"
	"time"
)

// row is one line of the benchmark: a kind of work, a peer to compare with, and the ratio to reach.
type row struct {
	name string
	// unit names what a sample's score is. More is better.
	unit   string
	target float64
	cells  []string
	// ours and peer each start one system, ready for its first turn.
	ours, peer starter
}

// starter starts a system that will be asked for the given cells.
type starter func(ctx context.Context, env *environment, cells []string) (contender, error)

// contender is a running system.
type contender interface {
	// turn measures one cell once, and returns when the system is idle again.
	turn(ctx context.Context, cell string) (sample, error)
	// cpu returns the processor time that the system has used so far.
	cpu() (time.Duration, error)
	close() error
}

var rows = []row{
	produceRow("kafka-synced", 2, map[string]string{"flush.messages": "1", "min.insync.replicas": "2"}),
	produceRow("kafka-default", 1, nil),
}
