package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Size is the number of nodes in a cluster, and of replicas of each partition.
const Size = 3

const startTimeout = 2 * time.Minute

// Cluster is a set of running nodes that speak Kafka's protocol.
type Cluster struct {
	// Name is "quorlog" or "kafka".
	Name string
	// Brokers holds each node's address for Kafka clients.
	Brokers []string

	httpAddresses []string
	dir           string
	nodes         []*node
}

// launch starts each node with the command that arguments gives, and waits until ready holds.
func (c *Cluster) launch(ctx context.Context, program string, arguments func(i int) []string, ready func(context.Context) error) error {
	for i := range Size {
		n, err := startNode(c.nodePath(i)+".log", program, arguments(i)...)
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

// nodePath is node i's data directory, and the stem of the names of its other files.
func (c *Cluster) nodePath(i int) string { return filepath.Join(c.dir, strconv.Itoa(i+1)) }

// await polls until check passes. It gives up at once if a node exits.
func (c *Cluster) await(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %v", timeout))
	defer cancel()
	for {
		if err := c.Alive(); err != nil {
			return err
		}
		err := check(ctx)
		if err == nil {
			return nil
		}
		if Sleep(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// Alive returns an error if a node has exited.
func (c *Cluster) Alive() error {
	for i, n := range c.nodes {
		if !n.running() {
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

// memberList formats addresses as 1=A,2=B,3=C, with the given separator in place of "=".
func memberList(addresses []string, separator string) string {
	members := make([]string, len(addresses))
	for i, address := range addresses {
		members[i] = strconv.Itoa(i+1) + separator + address
	}
	return strings.Join(members, ",")
}
