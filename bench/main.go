package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

// environment is what a run gives to the systems that it starts.
type environment struct {
	options
	workspace *cluster.Workspace
}

func main() {
	// The client shares its cores with the brokers, so it trades memory for less collecting.
	debug.SetGCPercent(400)
	cluster.Main("bench", run)
}

func run(ctx context.Context) (err error) {
	env := &environment{}
	if env.options, err = parseOptions(os.Args[1:], os.Stdout); errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if env.workspace, err = cluster.NewWorkspace(ctx, env.dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.workspace.Close()) }()

	report := func(r result) error { return r.writeText(os.Stdout) }
	if env.json {
		report = func(r result) error { return r.writeJSON(os.Stdout) }
	}
	for _, r := range env.rows {
		if err := runRow(ctx, env, r, report); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}

// runRow starts a row's systems, and has them take turns in each cell, so that the machine's drift falls on both alike.
func runRow(ctx context.Context, env *environment, r row, report func(result) error) (err error) {
	const ours, peer = 0, 1
	var contenders [2]contender
	wanted := [2]bool{ours: env.ours, peer: env.peer}
	for side, start := range [2]starter{ours: r.ours, peer: r.peer} {
		if !wanted[side] {
			continue
		}
		if contenders[side], err = start(ctx, env, r.cells); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, contenders[side].close()) }()
	}

	for _, cell := range r.cells {
		var samples [2][]sample
		for range env.turns {
			for side, c := range contenders {
				if c == nil {
					continue
				}
				s, err := takeTurn(ctx, cell, c, contenders[1-side])
				if err != nil {
					return fmt.Errorf("%s: %w", cell, err)
				}
				samples[side] = append(samples[side], s)
			}
		}
		if err := report(compare(r, cell, samples[ours], samples[peer])); err != nil {
			return err
		}
	}
	return nil
}

// takeTurn measures one system, and records how idle the waiting one really was.
func takeTurn(ctx context.Context, cell string, working, waiting contender) (sample, error) {
	if waiting == nil {
		return working.turn(ctx, cell)
	}
	began := time.Now()
	before, err := waiting.cpu()
	if err != nil {
		return sample{}, err
	}
	s, err := working.turn(ctx, cell)
	if err != nil {
		return sample{}, err
	}
	after, err := waiting.cpu()
	s.figures = append(s.figures, figure{"other_cores", (after - before).Seconds() / time.Since(began).Seconds()})
	return s, err
}
