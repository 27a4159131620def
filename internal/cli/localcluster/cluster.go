//go:build unix

package localcluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Config says what to run.
type Config struct {
	Program Program
	// Dir gets a data directory and a log for each node.
	Dir string
	// Hosts has a loopback name or address for each node. Ids count from 1.
	Hosts []string
}

// A Cluster is a set of nodes, each of which keeps its flags across restarts.
type Cluster struct {
	cfg       Config
	addrs     []string
	peers     string
	processes map[int]*Process
}

// New chooses the nodes' ports. It starts none of them.
func New(cfg Config) (*Cluster, error) {
	ports, err := FreePorts(2 * len(cfg.Hosts))
	if err != nil {
		return nil, err
	}
	c := &Cluster{cfg: cfg, processes: map[int]*Process{}}
	var peers []string
	for i, host := range cfg.Hosts {
		c.addrs = append(c.addrs, net.JoinHostPort(host, strconv.Itoa(ports[2*i])))
		peers = append(peers, fmt.Sprintf("%d=%s", i+1, net.JoinHostPort(host, strconv.Itoa(ports[2*i+1]))))
	}
	c.peers = strings.Join(peers, ",")
	return c, nil
}

// IDs returns the nodes' ids.
func (c *Cluster) IDs() []int {
	ids := make([]int, len(c.addrs))
	for i := range ids {
		ids[i] = i + 1
	}
	return ids
}

// Addrs returns the nodes' Kafka addresses, in order of id.
func (c *Cluster) Addrs() []string { return c.addrs }

// DataDir returns a node's data directory.
func (c *Cluster) DataDir(id int) string { return filepath.Join(c.cfg.Dir, fmt.Sprint("node", id)) }

// Log returns all that a node has printed, in every run.
func (c *Cluster) Log(id int) string {
	log, _ := os.ReadFile(c.DataDir(id) + ".log")
	return string(log)
}

// Start starts nodes that are not running, and waits until they are ready.
func (c *Cluster) Start(ctx context.Context, ids ...int) error {
	for _, id := range ids {
		if c.processes[id] != nil {
			return fmt.Errorf("node %d is running", id)
		}
		p, err := c.cfg.Program.Start(c.DataDir(id)+".log",
			"serve", "--id", strconv.Itoa(id), "--data", c.DataDir(id), "--listen", c.addrs[id-1], "--peers", c.peers)
		if err != nil {
			return err
		}
		c.processes[id] = p
	}
	return c.each(ids, func(_ int, p *Process) error {
		_, err := p.Ready(ctx)
		return err
	})
}

// Pause freezes nodes with SIGSTOP.
func (c *Cluster) Pause(ids ...int) error { return c.signal(syscall.SIGSTOP, ids) }

// Resume thaws nodes with SIGCONT.
func (c *Cluster) Resume(ids ...int) error { return c.signal(syscall.SIGCONT, ids) }

// Kill ends nodes with SIGKILL, all at once. It fails if one had ended by itself.
func (c *Cluster) Kill(ids ...int) error {
	return errors.Join(c.signal(syscall.SIGKILL, ids), c.each(ids, func(id int, p *Process) error {
		_ = p.Wait(context.Background())
		delete(c.processes, id)
		return nil
	}))
}

// Stop ends nodes with SIGTERM. It fails unless they exit cleanly.
func (c *Cluster) Stop(ctx context.Context, ids ...int) error {
	return errors.Join(c.signal(syscall.SIGTERM, ids), c.each(ids, func(id int, p *Process) error {
		err := p.Wait(ctx)
		if ctx.Err() == nil {
			delete(c.processes, id)
		}
		return err
	}))
}

// Close kills the nodes that are running. It fails if one had ended by itself.
func (c *Cluster) Close() error {
	var running []int
	for id := range c.processes {
		running = append(running, id)
	}
	return c.Kill(running...)
}

func (c *Cluster) signal(s syscall.Signal, ids []int) error {
	return c.each(ids, func(_ int, p *Process) error { return p.Signal(s) })
}

func (c *Cluster) each(ids []int, do func(int, *Process) error) error {
	var errs []error
	for _, id := range ids {
		if p := c.processes[id]; p == nil {
			errs = append(errs, fmt.Errorf("node %d is not running", id))
		} else if err := do(id, p); err != nil {
			errs = append(errs, fmt.Errorf("node %d: %w", id, err))
		}
	}
	return errors.Join(errs...)
}

// FreePorts returns loopback ports that nothing listens on. They lie below the
// range that kernels hand out, or any outgoing connection could take one while
// its node was down.
func FreePorts(n int) ([]int, error) {
	const first, count = 20000, 12000
	var ports []int
	for range 10 * n {
		port := first + rand.IntN(count)
		l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err != nil {
			continue
		}
		defer l.Close()
		if ports = append(ports, port); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("found only %d of %d free ports from %d up", len(ports), n, first)
}
