//go:build unix

package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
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
	// Founders is how many of the first nodes are in --peers. The default is all. It must be if Proxied is set.
	Founders int
	// Flags are added to each node's own.
	Flags []string
	// FlagsOf has more for some nodes, by id.
	FlagsOf map[int][]string
	// Proxied sends peer traffic through proxies, so that links can be cut.
	Proxied bool
}

// A Cluster is a set of nodes, each of which keeps its flags across restarts.
type Cluster struct {
	// Alone starts nodes with no --peers.
	Alone bool

	cfg              Config
	addrs, peerAddrs []string
	proxies          map[Link]*proxy
	processes        map[int]*Process
	// disks hold the mounts of LimitDisk.
	disks []*Process
}

// deadEnd is the link whose proxy lets nothing through. Proxied nodes advertise
// it, since their peers would otherwise dial around a link that is cut.
var deadEnd = Link{}

// New chooses the nodes' ports. It starts none of them.
func New(cfg Config) (*Cluster, error) {
	ports, err := FreePorts(2 * len(cfg.Hosts))
	if err != nil {
		return nil, err
	}
	c := &Cluster{cfg: cfg, proxies: map[Link]*proxy{}, processes: map[int]*Process{}}
	for i, host := range cfg.Hosts {
		c.addrs = append(c.addrs, net.JoinHostPort(host, strconv.Itoa(ports[2*i])))
		c.peerAddrs = append(c.peerAddrs, net.JoinHostPort(host, strconv.Itoa(ports[2*i+1])))
	}
	if !cfg.Proxied {
		return c, nil
	}
	targets := map[Link]string{deadEnd: ""}
	for _, from := range c.IDs() {
		for _, to := range c.IDs() {
			if from != to {
				targets[Link{from, to}] = c.peerAddrs[to-1]
			}
		}
	}
	for link, target := range targets {
		p, err := startProxy(target)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.proxies[link] = p
	}
	c.SetLinks(Resetting, deadEnd)
	return c, nil
}

func (c *Cluster) flags(id int) []string {
	flags := slices.Concat([]string{"--id", strconv.Itoa(id), "--data", c.DataDir(id), "--listen", c.addrs[id-1]}, c.cfg.Flags, c.cfg.FlagsOf[id])
	if c.Alone {
		return flags
	}
	var peers []string
	for _, to := range c.IDs()[:cmp.Or(c.cfg.Founders, len(c.addrs))] {
		address := c.peerAddrs[to-1]
		if p := c.proxies[Link{id, to}]; p != nil {
			address = p.listener.Addr().String()
		}
		peers = append(peers, fmt.Sprintf("%d=%s", to, address))
	}
	if id > len(peers) {
		flags = append(flags, "--peer-listen", c.peerAddrs[id-1])
	}
	if c.cfg.Proxied {
		flags = append(flags, "--peer-advertise", c.proxies[deadEnd].listener.Addr().String())
	}
	return append(flags, "--peers", strings.Join(peers, ","))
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
func (c *Cluster) Addrs() []string { return slices.Clone(c.addrs) }

// DataDir returns a node's data directory.
func (c *Cluster) DataDir(id int) string { return filepath.Join(c.cfg.Dir, fmt.Sprint("node", id)) }

// Log returns all that a node has printed, in every run.
func (c *Cluster) Log(id int) string {
	log, _ := os.ReadFile(c.DataDir(id) + ".log")
	return string(log)
}

// Err fails if a node has ended by itself, or has ever logged an error or a race.
func (c *Cluster) Err() error {
	var errs []error
	for _, id := range c.IDs() {
		if p := c.processes[id]; p != nil && p.ended() {
			errs = append(errs, fmt.Errorf("node %d ended by itself (%v): see %s", id, p.cmd.ProcessState, p.logPath))
		}
		for line := range strings.Lines(c.Log(id)) {
			if strings.Contains(line, "level=ERROR") || strings.Contains(line, "DATA RACE") || strings.HasPrefix(line, "panic: ") {
				errs = append(errs, fmt.Errorf("node %d printed: %s", id, strings.TrimSpace(line)))
				break
			}
		}
	}
	return errors.Join(errs...)
}

// Launch starts nodes that are not running, and does not wait for them.
func (c *Cluster) Launch(ids ...int) error {
	for _, id := range ids {
		if c.processes[id] != nil {
			return fmt.Errorf("node %d is running", id)
		}
		p, err := c.cfg.Program.Start(c.DataDir(id)+".log", append([]string{"serve"}, c.flags(id)...)...)
		if err != nil {
			return err
		}
		c.processes[id] = p
	}
	return nil
}

// Start launches nodes, and waits until they are ready.
func (c *Cluster) Start(ctx context.Context, ids ...int) error {
	if err := c.Launch(ids...); err != nil {
		return err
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

// AwaitExit waits for a node that should end by itself, with some words in its log. It then sets that log aside.
func (c *Cluster) AwaitExit(ctx context.Context, id int, words string) error {
	if err := c.processes[id].Wait(ctx); ctx.Err() != nil {
		return err
	}
	if delete(c.processes, id); !strings.Contains(c.Log(id), words) {
		return fmt.Errorf("node %d ended without saying %q", id, words)
	}
	return os.Rename(c.DataDir(id)+".log", c.DataDir(id)+".ended.log")
}

// A Link is the connections that one node dials to another.
type Link struct{ From, To int }

// SetLinks changes what links do. The cluster must be Proxied.
func (c *Cluster) SetLinks(state LinkState, links ...Link) {
	for _, link := range links {
		c.proxies[link].set(state)
	}
}

// Close kills the nodes that are running, and stops the proxies. It fails if a
// node had ended by itself.
func (c *Cluster) Close() error {
	for _, p := range c.proxies {
		defer p.close()
	}
	for _, holder := range c.disks {
		defer holder.kill()
	}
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
