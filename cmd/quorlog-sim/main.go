// Command quorlog-sim runs Quorlog's deterministic simulator. Its last line is
// a digest of the runs, which is the same for the same flags.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/sim"
)

func main() {
	seed := flag.Uint64("seed", 1, "the first seed")
	runs := flag.Uint64("runs", 1, "how many seeds to run")
	steps := flag.Int("steps", 20_000, "how many steps of faults each run has, before it heals")
	workers := flag.Int("workers", runtime.NumCPU(), "how many runs go on at once")
	trace := flag.Bool("trace", false, "print every step of one run")
	flag.Parse()
	if flag.NArg() > 0 || *workers < 1 || *runs < 1 || (*trace && *runs > 1) {
		flag.Usage()
		os.Exit(2)
	}
	options := sim.Options{Seed: *seed, Steps: *steps}
	if *trace {
		options.Trace = func(line string) { fmt.Print(line) }
	}
	// Each run's heap is small and short-lived, so the default pace would collect all the time.
	debug.SetGCPercent(1000)
	if !report(options, *runs, *workers) {
		os.Exit(1)
	}
}

func report(options sim.Options, runs uint64, workers int) (passed bool) {
	started, total := time.Now(), sim.Result{Reached: map[string]int{}}
	for seed, result := range sim.RunMany(options, runs, workers) {
		if result.Violation != nil {
			fmt.Printf("%v\nseed %d failed, after %d seeds passed: replay it with -seed %[2]d -steps %[4]d -trace\n",
				result.Violation, seed, seed-options.Seed, options.Steps)
			return false
		}
		total.Digest, total.Steps, total.Elapsed = total.Digest*31+result.Digest, total.Steps+result.Steps, total.Elapsed+result.Elapsed
		for path, count := range result.Reached {
			total.Reached[path] += count
		}
	}
	for _, path := range slices.Sorted(maps.Keys(total.Reached)) {
		fmt.Printf("%12d  %s\n", total.Reached[path], path)
	}
	// The pace varies from run to run, so it stays out of the standard output.
	fmt.Fprintf(os.Stderr, "%.0f times real time\n", total.Elapsed.Seconds()/time.Since(started).Seconds())
	fmt.Printf("%d seeds passed: %d steps, %v of simulated time\n", runs, total.Steps, total.Elapsed.Round(time.Second))
	fmt.Printf("digest %016x\n", total.Digest)
	return true
}
