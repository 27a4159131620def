package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Size is the usual number of nodes in a cluster, and of replicas of each partition.
const Size = 3

const startTimeout = 2 * time.Minute

// Cluster is a set of running nodes, which methods number from 0. Those about topics need Kafka's protocol.
type Cluster struct {
	// Name is "quorlog", "kafka" or "nats".
	Name string
	// Brokers holds each node's address for clients.
	Brokers []string
	// Logins holds each node's address for clients with a SCRAM password, if it was started with them.
	Logins []string
	// Launched is when the first node's process was first started.
	Launched time.Time

	httpAddresses []string
	dir           string
	command       func(i int) []string
	ready         func(context.Context) error
	nodes         []*node
}

// launch starts each node with the command line that command gives, and waits until ready holds.
func (c *Cluster) launch(ctx context.Context, command func(i int) []string, ready func(context.Context) error) error {
	c.command, c.ready, c.Launched = command, ready, time.Now()
	for i := range c.Brokers {
		n, err := c.startNode(i)
		if err != nil {
			return errors.Join(err, c.Close())
		}
		c.nodes = append(c.nodes, n)
	}
	if err := c.await(ctx, startTimeout, ready); err != nil {
		return errors.Join(c.Explain(fmt.Errorf("start: %w", err)), c.Close())
	}
	return nil
}

func (c *Cluster) startNode(i int) (*node, error) {
	command := c.command(i)
	return startNode(c.DataDir(i)+".log", exec.Command(command[0], command[1:]...))
}

// logsMatch returns a check that every node has logged the given line.
func (c *Cluster) logsMatch(line *regexp.Regexp) func(context.Context) error {
	return func(context.Context) error {
		for i, n := range c.nodes {
			if !line.MatchString(n.log()) {
				return fmt.Errorf("node %d is not ready", i+1)
			}
		}
		return nil
	}
}

// DataDir returns node i's data directory, which is also the stem of the names of its other files.
func (c *Cluster) DataDir(i int) string { return filepath.Join(c.dir, strconv.Itoa(i+1)) }

// await polls until check passes. It gives up at once if a node exits.
func (c *Cluster) await(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %v", timeout))
	defer cancel()
	for began := time.Now(); ; {
		if err := c.Alive(); err != nil {
			return err
		}
		err := check(ctx)
		if err == nil {
			return nil
		}
		// Some waits are measured, so the pause is a small share of the wait so far.
		if Sleep(ctx, min(2*time.Millisecond+time.Since(began)/20, 100*time.Millisecond)) != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// Alive returns an error if a node has exited by itself.
func (c *Cluster) Alive() error {
	for i, n := range c.nodes {
		if !n.running() && !n.killed {
			return fmt.Errorf("node %d exited", i+1)
		}
	}
	return nil
}

// Explain adds the end of each node's log to an error, unless it is nil or only an interruption.
func (c *Cluster) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	var logs strings.Builder
	for i, n := range c.nodes {
		fmt.Fprintf(&logs, "\n--- node %d (running: %t) ---\n%s", i+1, n.running(), lastLines(n.log()))
	}
	return fmt.Errorf("%s: %w%s", c.Name, err, logs.String())
}

// Close kills the nodes and removes their data.
func (c *Cluster) Close() error {
	for _, n := range c.nodes {
		n.kill()
	}
	return os.RemoveAll(c.dir)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
