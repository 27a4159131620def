package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

const (
	settleTimeout = 2 * time.Minute
	// The nodes are idle when idleSteps looks in a row find little done. That outlasts Kafka's delay before it removes files.
	idleStep  = 50 * time.Millisecond
	idleSteps = 5
	// An idle cluster still writes a little: Kafka's controller logs its heartbeats.
	idleBytes = 1 << 20
)

// glance is what a cluster had done at one moment.
type glance struct {
	Usage
	at          time.Time
	storedBytes int64
}

// Settle waits until the cluster has finished its background work.
// The nodes count as idle when together they use no more than idleCores.
func (c *Cluster) Settle(ctx context.Context, idleCores float64) error {
	var glances []glance
	for deadline := time.Now().Add(settleTimeout); ; {
		used, usageErr := c.Usage()
		now := glance{Usage: used, at: time.Now()}
		files, filesErr := c.Files()
		if err := errors.Join(usageErr, filesErr); err != nil {
			return err
		}
		now.storedBytes = files.Bytes("*")
		if len(glances) >= idleSteps {
			busy := now.busySince(glances[len(glances)-idleSteps], idleCores)
			if busy == nil {
				return nil
			}
			if now.at.After(deadline) {
				return fmt.Errorf("background work did not end within %v: %w", settleTimeout, busy)
			}
		}
		glances = append(glances, now)
		if err := Sleep(ctx, time.Until(now.at.Add(idleStep))); err != nil {
			return err
		}
	}
}

// busySince says what the cluster was busy with, if anything.
func (g glance) busySince(before glance, idleCores float64) error {
	window := g.at.Sub(before.at)
	cores := (g.CPU - before.CPU).Seconds() / window.Seconds()
	written, freed := g.WrittenBytes-before.WrittenBytes, max(0, before.storedBytes-g.storedBytes)
	if cores > idleCores || written > idleBytes || freed > idleBytes {
		return fmt.Errorf("in %v it used %.2f cores, wrote %d bytes and freed %d", window, cores, written, freed)
	}
	return nil
}

// Sync has the kernel write out every dirty page.
func Sync(ctx context.Context) error {
	_, err := Output(exec.CommandContext(ctx, "sync"))
	return err
}
