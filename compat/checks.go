package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
)

// check passes or fails by itself. It has the cluster to itself while it runs, and returns a line on what it saw.
type check struct {
	name string
	run  func(context.Context, *cluster.Cluster) (string, error)
	// flags are for each Quorlog node.
	flags []string
	// alone, in place of run, starts its own clusters, and has no other check beside it.
	alone func(context.Context) (string, error)
}

// starter returns the way to start a cluster of the chosen broker.
func starter(ctx context.Context, workspace *cluster.Workspace) (func(flags []string) (*cluster.Cluster, error), error) {
	switch *brokerName {
	case "kafka":
		return func([]string) (*cluster.Cluster, error) { return workspace.StartKafka(ctx, cluster.KafkaOptions{}) }, nil
	case "quorlog":
		binary, err := workspace.BuildQuorlog(ctx)
		return func(flags []string) (*cluster.Cluster, error) {
			return workspace.StartQuorlog(ctx, cluster.QuorlogOptions{Binary: binary, Flags: flags})
		}, err
	}
	return nil, fmt.Errorf("no broker is called %q: choose quorlog or kafka", *brokerName)
}

// runChecks gives each check a new cluster, since one that fails may leave a node down.
func runChecks(ctx context.Context, checks []check, start func(flags []string) (*cluster.Cluster, error)) error {
	var running errgroup.Group
	running.SetLimit(*parallel)
	var starting sync.Mutex // Clusters that start together might choose the same ports.
	var failed atomic.Int32
	report := func(c check, seen string, err error) {
		switch {
		case ctx.Err() != nil:
		case err != nil:
			failed.Add(1)
			fmt.Printf("FAIL %-32s %v\n", c.name, err)
		default:
			fmt.Printf("ok   %-32s %s\n", c.name, seen)
		}
	}
	for _, c := range checks {
		if c.alone != nil { // Its scenario is listed first, so nothing is running.
			seen, err := c.alone(ctx)
			report(c, seen, err)
			continue
		}
		running.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			starting.Lock()
			brokers, err := start(c.flags)
			starting.Unlock()
			if err != nil {
				return err
			}
			seen, err := c.run(ctx, brokers)
			if err == nil {
				err = brokers.Alive()
			}
			report(c, seen, brokers.Explain(err))
			return brokers.Close()
		})
	}
	if err := errors.Join(running.Wait(), ctx.Err()); err != nil {
		return err
	}
	fmt.Printf("%d passed, %d failed\n", len(checks)-int(failed.Load()), failed.Load())
	if failed.Load() > 0 {
		return errors.New("not every check passed")
	}
	return nil
}
