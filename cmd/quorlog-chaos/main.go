//go:build unix

// Command quorlog-chaos runs a cluster of real processes on loopback under load
// and faults, and checks what its clients were told. Run it inside the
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
	flag.Parse()
	if flag.NArg() > 0 || cfg.Duration < 0 || (cfg.Nodes != 3 && cfg.Nodes != 5) {
		flag.Usage()
		os.Exit(2)
	}
	if cfg.Seed == 0 {
		cfg.Seed = 1 + rand.Uint64N(1_000_000)
	}
	if err := run(cfg); err != nil {
		fmt.Fprintln(os.Stderr, "quorlog-chaos:", err)
		os.Exit(1)
	}
}

func run(cfg chaos.Config) (err error) {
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
	fmt.Fprintf(cfg.Out, "seed %d, %d nodes, %v, in %s\n", cfg.Seed, cfg.Nodes, cfg.Duration, cfg.Dir)

	switch err := chaos.Run(ctx, cfg); {
	case ctx.Err() != nil:
		return errors.New("interrupted before the history was checked")
	case err != nil:
		keep = true
		fmt.Fprintln(log, err)
		return fmt.Errorf("%w\nseed %d failed: the logs and data are in %s", err, cfg.Seed, cfg.Dir)
	}
	fmt.Printf("seed %d passed\n", cfg.Seed)
	return nil
}
