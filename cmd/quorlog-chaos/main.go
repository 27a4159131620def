//go:build unix

// Command quorlog-chaos runs a cluster of real processes on loopback under load
// and faults, and checks what its clients were told. The faults are random, or
// those of the scenarios that -scenario names, or those of -soak. Run it inside the
// repository. If it fails, it keeps the nodes' logs and data, and says where.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/quorlog/quorlog/internal/chaos"
)

func main() {
	var cfg chaos.Config
	flag.DurationVar(&cfg.Duration, "duration", 15*time.Minute, "for how long faults go on")
	flag.Uint64Var(&cfg.Seed, "seed", 0, "chooses the faults (default: a random one)")
	flag.IntVar(&cfg.Nodes, "nodes", 3, "3 or 5")
	flag.StringVar(&cfg.Program.Path, "quorlog", "", "test the executable at `PATH` (default: build one)")
	names := flag.String("scenario", "", "in place of random faults, play the scenarios with these `NAMES`, or all:"+menu())
	soak := flag.Duration("soak", 0, "in place of random faults, use every feature at once for this `DURATION`, and demand flat memory, descriptors and disk use (needs Linux)")
	flag.Parse()
	if flag.NArg() > 0 || cfg.Duration < 0 || (cfg.Nodes != 3 && cfg.Nodes != 5) || (*soak != 0 && (*names != "" || cfg.Nodes != 3)) {
		flag.Usage()
		os.Exit(2)
	}
	if cfg.Seed == 0 {
		cfg.Seed = 1 + rand.Uint64N(1_000_000)
	}
	scenarios, err := choose(*names)
	switch {
	case err != nil:
	case *soak != 0:
		cfg.Duration = *soak
		err = run(cfg, fmt.Sprintf("the soak of %v with seed %d", cfg.Duration, cfg.Seed), chaos.Soak)
	case len(scenarios) > 0:
		err = run(cfg, "the scenarios", func(ctx context.Context, cfg chaos.Config) error { return play(ctx, cfg, scenarios) })
	default:
		err = run(cfg, fmt.Sprintf("seed %d on %d nodes for %v", cfg.Seed, cfg.Nodes, cfg.Duration), chaos.Run)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "quorlog-chaos:", err)
		os.Exit(1)
	}
}

func menu() (text string) {
	for _, s := range chaos.Scenarios {
		text += fmt.Sprintf("\n  %-16s %s", s.Name, s.About)
	}
	return text
}

func choose(names string) (chosen []chaos.Scenario, _ error) {
	if names == "all" {
		return chaos.Scenarios, nil
	}
	for _, name := range strings.FieldsFunc(names, func(r rune) bool { return r == ',' || r == ' ' }) {
		scenario, found := chaos.FindScenario(name)
		if !found {
			return nil, fmt.Errorf("no scenario is called %q: choose among%s", name, menu())
		}
		chosen = append(chosen, scenario)
	}
	return chosen, nil
}

// play goes on after a failure, and keeps the directories only of those that fail.
func play(ctx context.Context, cfg chaos.Config, scenarios []chaos.Scenario) error {
	var failures []error
	for _, scenario := range scenarios {
		own := cfg
		own.Dir = filepath.Join(cfg.Dir, scenario.Name)
		fmt.Fprintf(cfg.Out, "\n%s: %s\n", scenario.Name, scenario.About)
		err := os.MkdirAll(own.Dir, 0o700)
		if err == nil {
			err = scenario.Run(ctx, own)
		}
		if err == nil {
			err = os.RemoveAll(own.Dir)
		}
		if err != nil {
			fmt.Fprintf(cfg.Out, "%s failed: %v\n", scenario.Name, err)
			failures = append(failures, errors.New(scenario.Name+" failed"))
		}
	}
	return errors.Join(failures...)
}

// run gives a test its directory, its executable and its log.
func run(cfg chaos.Config, what string, test func(context.Context, chaos.Config) error) (err error) {
	signal.Ignore(syscall.SIGPIPE) // or a run whose output is cut off would leave its data behind
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if cfg.Dir, err = os.MkdirTemp("", "quorlog-chaos-"); err != nil {
		return err
	}
	keep := false
	defer func() {
		if !keep {
			err = errors.Join(err, os.RemoveAll(cfg.Dir))
		}
	}()
	if cfg.Program.Path == "" {
		cfg.Program.Path = filepath.Join(cfg.Dir, "quorlog")
		build := exec.CommandContext(ctx, "go", "build", "-o", cfg.Program.Path, "github.com/quorlog/quorlog/cmd/quorlog")
		build.Stderr = os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("building quorlog: %w", err)
		}
	}
	log, err := os.Create(filepath.Join(cfg.Dir, "chaos.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cfg.Out = io.MultiWriter(log, os.Stdout)
	fmt.Fprintf(cfg.Out, "%s, in %s\n", what, cfg.Dir)
	err = test(ctx, cfg)
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted before the history was checked")
	case err != nil:
		keep = true
		fmt.Fprintln(log, err)
		return fmt.Errorf("%w\n%s failed: the logs and data are in %s", err, what, cfg.Dir)
	}
	fmt.Println(what, "passed")
	return nil
}
