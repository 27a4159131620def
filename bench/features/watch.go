package features

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	// A step that changes nothing is taken this many times, or for this long if that is less.
	repeats   = 200
	repeatFor = 100 * time.Millisecond
	patience  = 2 * time.Minute
)

// Step is what one step of a story took, each time that it was taken.
type Step struct {
	Name  string
	Times []time.Duration
	// NodesCPU and ClientCPU are totals over all those times.
	NodesCPU, ClientCPU time.Duration
}

// Watch times steps. After one has failed it takes no more, so a story reads as a list.
type Watch struct {
	Steps []Step
	Err   error
	// CPU returns the processor time that the nodes and the client have used so far.
	CPU func() (nodes, client time.Duration, err error)
}

// Do takes a step that is not timed.
func (w *Watch) Do(what string, step func() error) {
	if w.Err != nil {
		return
	}
	if err := step(); err != nil {
		w.Err = fmt.Errorf("%s: %w", what, err)
	}
}

// Once times a step.
func (w *Watch) Once(name string, step func() error) { w.time(name, 1, step) }

// Repeat times a step that can be taken again and again.
func (w *Watch) Repeat(name string, step func() error) { w.time(name, repeats, step) }

func (w *Watch) time(name string, most int, step func() error) {
	w.Do(name, func() error {
		at := slices.IndexFunc(w.Steps, func(s Step) bool { return s.Name == name })
		if at < 0 {
			at, w.Steps = len(w.Steps), append(w.Steps, Step{Name: name})
		}
		s := &w.Steps[at]
		nodesBefore, clientBefore, err := w.CPU()
		for end := time.Now().Add(repeatFor); err == nil; {
			began := time.Now()
			err = step()
			s.Times = append(s.Times, time.Since(began))
			if most--; most == 0 || time.Now().After(end) {
				break
			}
		}
		nodes, client, cpuErr := w.CPU()
		s.NodesCPU += nodes - nodesBefore
		s.ClientCPU += client - clientBefore
		return errors.Join(err, cpuErr)
	})
}

// Expect returns the errors if there are any, and otherwise one if the answer is wrong.
func Expect[T comparable](got, want T, errs ...error) error {
	if err := errors.Join(errs...); err != nil || got == want {
		return err
	}
	return fmt.Errorf("got %v, want %v", got, want)
}

// Until polls until check passes. The pause is a small share of the wait so far, since that may be timed.
func Until(ctx context.Context, check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if err == nil || time.Since(began) > patience {
			return err
		}
		if err := cluster.Sleep(ctx, time.Millisecond+time.Since(began)/20); err != nil {
			return err
		}
	}
}

// Each calls do for 0 to n-1, from 16 goroutines.
func Each(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
