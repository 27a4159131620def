package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/quorlog/quorlog/bench/connect"
)

// QuorlogOptions says how to run Quorlog.
type QuorlogOptions struct {
	// Binary is the path of the quorlog command.
	Binary string
	// Flags are added to each node's `quorlog serve`.
	Flags []string
	// HTTP gives each node an HTTP address, which Cluster.Profile and Cluster.Metric need.
	HTTP bool
	// Logins enforces ACLs, and adds a listener for SCRAM. Clients of the usual one may still do anything.
	Logins bool
	// Wrapper is put before each node's command line. It must become the node, as exec does.
	Wrapper []string
	// Nodes is Size unless it is set.
	Nodes int
}

var readyLine = regexp.MustCompile(`\bready\b`)

// StartQuorlog founds a Quorlog cluster and waits until it accepts clients.
func (w *Workspace) StartQuorlog(ctx context.Context, options QuorlogOptions) (*Cluster, error) {
	size := cmp.Or(options.Nodes, Size)
	addresses, err := FreeAddresses(4 * size)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: "quorlog", Brokers: addresses[:size]}
	peers := addresses[size : 2*size]
	if options.HTTP {
		c.httpAddresses = addresses[2*size : 3*size]
	}
	if c.dir, err = os.MkdirTemp(w.Dir, "quorlog-"); err != nil {
		return nil, err
	}

	passwordPath := filepath.Join(c.dir, "password")
	if options.Logins {
		c.Logins = addresses[3*size:]
		if err := os.WriteFile(passwordPath, []byte(rand.Text()), 0o600); err != nil {
			return nil, err
		}
	}

	command := func(i int) []string {
		args := []string{
			options.Binary, "serve", "--id", strconv.Itoa(i + 1), "--data", c.DataDir(i),
			"--listen", c.Brokers[i], "--peer-listen", peers[i], "--peers", memberList(peers, "="),
		}
		if options.HTTP {
			args = append(args, "--http", c.httpAddresses[i])
		}
		if options.Logins {
			args = append(args, "--security", "none", "--listener", "login="+c.Logins[i]+",security=sasl", "--admin-password-file", passwordPath, "--insecure")
		}
		if certs := connect.Certs(); certs != "" {
			args = append(args, "--certs", certs)
		}
		return slices.Concat(options.Wrapper, args, options.Flags)
	}
	if err := c.launch(ctx, command, c.logsMatch(readyLine)); err != nil {
		return nil, err
	}
	if options.Logins {
		if _, err := Output(exec.CommandContext(ctx, options.Binary, "acl", "allow", "ANONYMOUS", "--everything",
			"--brokers", c.Logins[0], "--user", "admin", "--password-file", passwordPath)); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}
