package main

import (
	"context"
	"slices"
	"time"
)

// row is one kind of work, and the systems that take turns at it.
type row struct {
	name  string
	cells []cell
	// systems has Quorlog first.
	systems []system

	// work, if not empty, is the same for rows with the same cells. Chosen together, they share their common systems' turns.
	work string
	// parts are the rows that were joined into this one.
	parts []row
	// sharesClusters keeps the last row's warm clusters, and spoilsClusters ends them afterwards.
	sharesClusters, spoilsClusters bool
	// onRequest leaves the row out unless -only names it.
	onRequest bool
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

func (r row) runs(name string) bool {
	return slices.ContainsFunc(r.systems, func(s system) bool { return s.name == name })
}

// joinRows makes one row of neighbours that do the same work.
func joinRows(chosen []row) (joined []row) {
	for _, r := range chosen {
		if len(joined) == 0 || r.work == "" || r.work != joined[len(joined)-1].work {
			joined = append(joined, r)
			continue
		}
		last := &joined[len(joined)-1]
		last.parts = append(last.reports(), r)
		last.name, last.systems = r.work, slices.Concat(last.systems, slices.DeleteFunc(slices.Clone(r.systems), func(s system) bool { return last.runs(s.name) }))
	}
	return joined
}

// reports returns the rows that this one's turns answer for.
func (r row) reports() []row {
	if r.parts == nil {
		return []row{r}
	}
	return r.parts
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
	kafkaSynced, kafkaDefault, kafkaLatency, kafkaConsume, kafkaTool, failover,
	groupCommitRow(), groupSettleRow(), transactionsRow(),
	footprint, idle, nats, growthRow(), inputsRow(),
	featuresBroker, featuresAccess, featuresHTTP, featuresLib,
}
