//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/pause"
)

const (
	// mostSamples bounds the memory of a soak of any length.
	mostSamples = 1800
	// leastLeading is how much of its groups the survivor must lead. An even share is a third.
	leastLeading = 0.25
	mebibyte     = 1 << 20
)

// A gauge is a quantity that must be flat.
type gauge struct {
	name string
	read func(survivor scrape) float64
	series
}

// A scrape is a node's metrics, by name.
type scrape map[string]float64

// A watch samples a soak's gauges. One goroutine calls it.
type watch struct {
	Config
	client *http.Client
	// address is the survivor's HTTP port.
	address string
	gauges  []*gauge
	leading series
}

func (s *soak) newWatch(client *http.Client) *watch {
	metric := func(name string, unit float64) func(scrape) float64 {
		return func(m scrape) float64 { return m[name] / unit }
	}
	disk := func(id int) func(scrape) float64 {
		dir := s.cluster.DataDir(id)
		return func(scrape) float64 { return float64(bytesIn(dir)) / mebibyte }
	}
	return &watch{Config: s.Config, client: client, address: s.httpAddress, gauges: []*gauge{
		{name: "resident MiB", read: metric("process_resident_memory_bytes", mebibyte)},
		{name: "heap MiB", read: metric("go_memstats_heap_alloc_bytes", mebibyte)},
		{name: "descriptors", read: metric("process_open_fds", 1)},
		{name: "goroutines", read: metric("go_goroutines", 1)},
		{name: "disk MiB", read: disk(survivor)},
		{name: "restarted node's disk MiB", read: disk(restarted)},
		{name: "checker's heap MiB", read: func(scrape) float64 {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			return float64(live[0].Value.Uint64()) / mebibyte
		}},
	}}
}

// bytesIn leaves out the files that vanish meanwhile.
func bytesIn(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// run samples until the soak's time is up. Each minute it notes the gauges, and saves the profiles that would show a leak's source.
func (w *watch) run(ctx context.Context) {
	began, minutes := time.Now(), 0
	for pause.For(ctx, max(time.Second, w.Duration/mostSamples)) == nil && time.Since(began) < w.Duration {
		m, err := w.scrape(ctx)
		if err != nil {
			w.log("no sample: %v", err)
			continue
		}
		share := float64(time.Since(began)) / float64(w.Duration)
		w.leading.add(share, m["quorlog_replicas_leading"]/max(1, m["quorlog_replicas"]))
		var values []string
		for _, g := range w.gauges {
			value := g.read(m)
			g.add(share, value)
			values = append(values, fmt.Sprintf("%s %.1f", g.name, value))
		}
		if now := int(time.Since(began).Minutes()); now > minutes {
			minutes = now
			w.log("minute %d: %s", minutes, strings.Join(values, ", "))
			if err := errors.Join(w.saveProfile(ctx, "heap", minutes), w.saveProfile(ctx, "goroutine", minutes)); err != nil {
				w.log("no profile: %v", err)
			}
		}
	}
}

func (w *watch) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+w.address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (w *watch) scrape(ctx context.Context) (scrape, error) {
	text, err := w.get(ctx, "/metrics")
	m := scrape{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			name, _, _ := strings.Cut(fields[0], "{")
			m[name], _ = strconv.ParseFloat(fields[1], 64) // A gauge that stays 0 fails.
		}
	}
	return m, err
}

func (w *watch) saveProfile(ctx context.Context, kind string, minute int) error {
	profile, err := w.get(ctx, "/debug/pprof/"+kind)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.Dir, fmt.Sprintf("%s-%d.pprof", kind, minute)), profile, 0o600)
}

// judge prints the rule and the figures, and fails unless all are flat.
func (w *watch) judge() error {
	fmt.Fprintf(w.Out, "\n%s\n%-26s %8s %8s %8s %8s\n", flatRule, fmt.Sprintf("node %d, never restarted", survivor), "first", "middle", "last", "growth")
	var errs []error
	for _, g := range w.gauges {
		verdict := "flat"
		if err := g.checkFlat(); err != nil {
			verdict, errs = "NOT FLAT", append(errs, fmt.Errorf("%s %w", g.name, err))
		}
		fmt.Fprintf(w.Out, "%-26s %8.1f %8.1f %8.1f %+7.1f%%  %s\n", g.name, g.median(0), g.median(1), g.median(2), 100*g.growth(), verdict)
	}
	middle, last := w.leading.median(1), w.leading.median(2)
	fmt.Fprintf(w.Out, "%-26s %7.0f%% %7.0f%% %7.0f%%\n", "groups that it led", 100*w.leading.median(0), 100*middle, 100*last)
	if min(middle, last) < leastLeading {
		errs = append(errs, fmt.Errorf("node %d led less than %.0f%% of its groups, which could hide a leader's leak", survivor, 100*leastLeading))
	}
	return errors.Join(errs...)
}
