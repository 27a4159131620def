package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
)

// A closedLoop commits one thing at a time.
type closedLoop interface {
	// run goes on until the measured time, which starts at from, is over.
	run(ctx context.Context, from, until time.Time) error
	result() *tally
}

type tally struct {
	acknowledged int64
	// latencies are of the commits that were acknowledged in the measured time.
	latencies []time.Duration
}

func (t *tally) result() *tally { return t }

// runClosedLoops scores the commits a second of them all.
func (b *brokers) runClosedLoops(ctx context.Context, cell string, loops []closedLoop) (sample, error) {
	nodesBefore, nodesErr := b.Usage()
	clientBefore, clientErr := cluster.OwnUsage()
	from := time.Now().Add(b.env.leadIn)
	running, runningCtx := errgroup.WithContext(ctx)
	for _, each := range loops {
		running.Go(func() error { return each.run(runningCtx, from, from.Add(b.env.turn)) })
	}
	running.Go(func() error {
		return errors.Join(cluster.Sleep(runningCtx, b.env.leadIn), b.profileFor(runningCtx, cell, b.env.turn))
	})
	if err := errors.Join(running.Wait(), nodesErr, clientErr); err != nil {
		return sample{}, err
	}
	nodesAfter, nodesErr := b.Usage()
	clientAfter, clientErr := cluster.OwnUsage()

	var s sample
	var commits float64
	for _, each := range loops {
		s.latencies, commits = append(s.latencies, each.result().latencies...), commits+float64(each.result().acknowledged)
	}
	if s.score = float64(len(s.latencies)) / b.env.turn.Seconds(); s.score == 0 {
		return sample{}, fmt.Errorf("nothing was acknowledged in the measured %v", b.env.turn)
	}
	s.figures = []figure{
		{"cpu_us_per_commit", float64((nodesAfter.CPU - nodesBefore.CPU).Microseconds()) / commits},
		{"client_us_per_commit", float64((clientAfter.CPU - clientBefore.CPU).Microseconds()) / commits},
		{"resident_mib", float64(nodesAfter.ResidentBytes) / mebibyte},
	}
	return s, errors.Join(nodesErr, clientErr)
}
