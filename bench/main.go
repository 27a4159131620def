package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

// environment is what a run gives to the systems that it starts.
type environment struct {
	options
	workspace *cluster.Workspace
	shared    map[string]*sharedCluster
	// names counts the topics and groups made so far: each turn has new ones.
	names int
	// kafkaPeaks has Kafka's records a second in each latency cell.
	kafkaPeaks map[string]float64
}

func main() {
	// The client shares its cores with the brokers, so it trades memory for less collecting.
	debug.SetGCPercent(400)
	cluster.Main("bench", run)
}

func run(ctx context.Context) (err error) {
	env := &environment{shared: map[string]*sharedCluster{}, kafkaPeaks: map[string]float64{}}
	if env.options, err = parseOptions(os.Args[1:], os.Stdout); errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if env.workspace, err = cluster.NewWorkspace(ctx, env.dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.closeShared(), env.workspace.Close()) }()
	if env.tls {
		if err := env.useTLS(ctx); err != nil {
			return err
		}
	}

	report := func(r result) error { return r.writeText(os.Stdout) }
	if env.json {
		report = func(r result) error { return r.writeJSON(os.Stdout) }
	}
	warm := false
	for _, r := range joinRows(env.rows) {
		if !warm || !r.sharesClusters {
			if err := env.closeShared(); err != nil {
				return err
			}
		}
		warm = !r.spoilsClusters
		if err := runRow(ctx, env, r, report); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}

// runRow starts a row's systems, and has them take turns in each cell, so that the machine's drift falls on all alike.
func runRow(ctx context.Context, env *environment, r row, report func(result) error) (err error) {
	contenders := make([]contender, len(r.systems))
	for i, s := range r.systems {
		if contenders[i], err = s.start(ctx, env, r.cellNames()); err != nil {
			return fmt.Errorf("start %s: %w", s.name, err)
		}
		defer func() { err = errors.Join(err, contenders[i].close()) }()
	}

	for at, cell := range r.cells {
		samples := make([][]sample, len(contenders))
		for range env.turns {
			for i, c := range contenders {
				s, err := takeTurn(ctx, cell.name, c, slices.Concat(contenders[:i], contenders[i+1:]))
				if err != nil {
					return fmt.Errorf("%s: %s: %w", cell.name, r.systems[i].name, err)
				}
				if s.absent {
					continue
				}
				log.Printf("%s %s: %s %s %s", r.name, cell.name, r.systems[i].name, formatFigure(s.score), cell.unit)
				samples[i] = append(samples[i], s)
			}
		}
		for _, res := range r.results(at, samples) {
			if err := report(res); err != nil {
				return err
			}
		}
	}
	return nil
}

// results compares the samples of each system in one cell: for each row that was joined, and for each step.
func (r row) results(cell int, samples [][]sample) (results []result) {
	steps := stepNames(slices.Concat(samples...))
	if steps == nil {
		steps = []string{""}
	}
	for _, part := range r.reports() {
		for _, step := range steps {
			var systems []measured
			for i, s := range r.systems {
				if taken := ofStep(samples[i], step); part.runs(s.name) && taken != nil {
					systems = append(systems, measured{s.name, summarize(taken), s.reference})
				}
			}
			if systems == nil {
				continue
			}
			res := compare(part.name, part.cells[cell], systems)
			res.Step = step
			results = append(results, res)
		}
	}
	return results
}

// takeTurn measures one system, and records how idle the waiting ones really were.
func takeTurn(ctx context.Context, cell string, working contender, waiting []contender) (sample, error) {
	began := time.Now()
	before, err := totalCPU(waiting)
	if err != nil {
		return sample{}, err
	}
	s, err := working.turn(ctx, cell)
	if err != nil {
		return sample{}, err
	}
	after, err := totalCPU(waiting)
	s.figures = append(s.figures, figure{"other_cores", (after - before).Seconds() / time.Since(began).Seconds()})
	return s, err
}

func totalCPU(contenders []contender) (total time.Duration, err error) {
	for _, c := range contenders {
		used, err := c.cpu()
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}
