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

	"github.com/quorlog/quorlog/bench/connect"
)

// Profile writes a CPU profile of each node that serves HTTP to STEM-nodeN.pprof, and then one of its heap to STEM-nodeN.heap.
// It lasts d, rounded down to whole seconds, and at least one.
func (c *Cluster) Profile(ctx context.Context, d time.Duration, stem string) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, address := range c.httpAddresses {
		save := func(profile, extension string) error {
			body, err := get(ctx, address, "/debug/pprof/"+profile)
			if err != nil {
				return err
			}
			return os.WriteFile(fmt.Sprintf("%s-node%d.%s", stem, i+1, extension), body, 0o644)
		}
		group.Go(func() error {
			if err := save(fmt.Sprintf("profile?seconds=%d", max(1, d/time.Second)), "pprof"); err != nil {
				return err
			}
			return save("heap", "heap")
		})
	}
	return group.Wait()
}

// Metric adds up one metric over the nodes that serve HTTP.
func (c *Cluster) Metric(ctx context.Context, name string) (float64, error) {
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `(?:\{.*\})? (\S+)$`)
	var sum float64
	for _, address := range c.httpAddresses {
		page, err := get(ctx, address, "/metrics")
		if err != nil {
			return 0, err
		}
		found := line.FindSubmatch(page)
		if found == nil {
			return 0, fmt.Errorf("%s has no metric called %s", address, name)
		}
		value, err := strconv.ParseFloat(string(found[1]), 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}

// Get fetches a path from the first node's HTTP port.
func (c *Cluster) Get(ctx context.Context, path string) ([]byte, error) {
	return get(ctx, c.httpAddresses[0], path)
}

func get(ctx context.Context, address, path string) ([]byte, error) {
	client, url := connect.HTTP(address)
	url += path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
