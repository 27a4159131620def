package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// QuorlogOptions says how to run Quorlog.
type QuorlogOptions struct {
	// Binary is the path of the quorlog command.
	Binary string
	// Flags are added to each node's `quorlog serve`.
	Flags []string
	// HTTP gives each node an HTTP address, which Cluster.Profile needs.
	HTTP bool
}

var readyLine = regexp.MustCompile(`\bready\b`)

// StartQuorlog founds a Quorlog cluster and waits until it accepts clients.
func (w *Workspace) StartQuorlog(ctx context.Context, options QuorlogOptions) (*Cluster, error) {
	addresses, err := FreeAddresses(3 * Size)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: "quorlog", Brokers: addresses[:Size]}
	peers := addresses[Size : 2*Size]
	if options.HTTP {
		c.httpAddresses = addresses[2*Size:]
	}
	if c.dir, err = os.MkdirTemp(w.Dir, "quorlog-"); err != nil {
		return nil, err
	}

	arguments := func(i int) []string {
		args := []string{
			"serve", "--id", strconv.Itoa(i + 1), "--data", c.nodePath(i),
			"--listen", c.Brokers[i], "--peer-listen", peers[i], "--peers", memberList(peers, "="),
		}
		if options.HTTP {
			args = append(args, "--http", c.httpAddresses[i])
		}
		return append(args, options.Flags...)
	}
	ready := func(context.Context) error {
		for i, n := range c.nodes {
			if !readyLine.MatchString(n.log()) {
				return fmt.Errorf("node %d is not ready", i+1)
			}
		}
		return nil
	}
	if err := c.launch(ctx, options.Binary, arguments, ready); err != nil {
		return nil, err
	}
	return c, nil
}

// Profile writes a CPU profile of each node that serves HTTP to STEM-nodeN.pprof.
// It lasts d, rounded down to whole seconds, and at least one.
func (c *Cluster) Profile(ctx context.Context, d time.Duration, stem string) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, address := range c.httpAddresses {
		url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", address, max(1, d/time.Second))
		group.Go(func() error { return download(ctx, url, fmt.Sprintf("%s-node%d.pprof", stem, i+1)) })
	}
	return group.Wait()
}

func download(ctx context.Context, url, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o644)
}
