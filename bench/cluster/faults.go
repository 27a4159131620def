package cluster

import (
	"context"
	"fmt"

	"github.com/shirou/gopsutil/v4/process"
)

// Kill ends a node as kill -9 does, and keeps its data.
func (c *Cluster) Kill(i int) { c.nodes[i].kill() }

// Pause stops a node as SIGSTOP does: its connections stay open, and fall silent.
func (c *Cluster) Pause(i int) error { return c.nodes[i].inspect().Suspend() }

// Resume lets a paused node go on.
func (c *Cluster) Resume(i int) error { return c.nodes[i].inspect().Resume() }

// Revive starts every killed node again, and waits until the cluster accepts clients.
func (c *Cluster) Revive(ctx context.Context) error {
	for i, n := range c.nodes {
		if !n.killed {
			continue
		}
		revived, err := c.startNode(i)
		if err != nil {
			return err
		}
		c.nodes[i] = revived
	}
	if err := c.await(ctx, startTimeout, c.ready); err != nil {
		return fmt.Errorf("restart: %w", err)
	}
	return nil
}

func (n *node) inspect() *process.Process { return &process.Process{Pid: int32(n.process.Pid)} }
