//go:build unix

package localcluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
)

// Readdress gives a node new ports from its next start. Each other node is told at its own next start.
func (c *Cluster) Readdress(id int) error {
	for _, address := range []*string{&c.addrs[id-1], &c.peerAddrs[id-1]} {
		// A port is free while its node is down, too.
		for taken := slices.Concat(c.addrs, c.peerAddrs); slices.Contains(taken, *address); {
			ports, err := FreePorts(1)
			if err != nil {
				return err
			}
			*address = net.JoinHostPort(c.cfg.Hosts[id-1], strconv.Itoa(ports[0]))
		}
	}
	return nil
}

// SwapAddresses gives two nodes each other's ports, as Readdress would.
func (c *Cluster) SwapAddresses(a, b int) {
	for _, addresses := range [][]string{c.addrs, c.peerAddrs} {
		addresses[a-1], addresses[b-1] = addresses[b-1], addresses[a-1]
	}
}

// LimitDisk gives a node that has never run a file system of its own, in memory.
// It needs Linux, and unshare with user namespaces. The mount is private to a
// process that only holds it, and the node reaches it through that one's root.
func (c *Cluster) LimitDisk(ctx context.Context, id, bytes int) error {
	mount := c.DataDir(id) + ".disk"
	if err := os.Mkdir(mount, 0o700); err != nil {
		return err
	}
	holder, err := Program{Path: "unshare"}.Start(mount+".log", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size="$1" tmpfs "$2" && echo ready && exec cat`, "sh", strconv.Itoa(bytes), mount)
	if err == nil {
		c.disks = append(c.disks, holder)
		_, err = holder.Ready(ctx)
	}
	if err != nil {
		return fmt.Errorf("mounting a small disk with unshare: %w", err)
	}
	return os.Symlink(fmt.Sprintf("/proc/%d/root%s", holder.cmd.Process.Pid, mount), c.DataDir(id))
}
