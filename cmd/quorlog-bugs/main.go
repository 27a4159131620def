// Command quorlog-bugs shows that the simulator can fail. It builds the
// simulator with each deliberate bug in patches/, and reports how many seeds
// it takes to catch it. Run it from the root of the repository, which it does not change.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

func main() {
	runs := flag.Int("runs", 20_000, "give up on a bug after so many seeds")
	only := flag.String("only", "", "try only the bugs whose name holds this")
	flag.Parse()
	if err := tryAll(*only, *runs); err != nil {
		fmt.Fprintln(os.Stderr, "quorlog-bugs:", err)
		os.Exit(1)
	}
}

func tryAll(only string, runs int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	scratch, err := os.MkdirTemp("", "quorlog-bugs")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	bugs, err := readBugs()
	if err != nil {
		return err
	}
	const row = "%-44s %6s  %s\n"
	fmt.Printf(row, "BUG", "SEEDS", "CAUGHT BY")
	tried, caught := 0, 0
	for _, b := range bugs {
		if !strings.Contains(b.name, only) {
			continue
		}
		seeds, invariant, err := try(ctx, b, scratch, runs)
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		if tried++; invariant == "" {
			fmt.Printf(row, b.name, "-", "NOT CAUGHT")
			continue
		}
		caught++
		fmt.Printf(row, b.name, seeds, invariant)
	}
	fmt.Printf("%d of %d caught\n", caught, tried)
	if caught < tried || tried == 0 {
		return errors.New("not every bug was tried and caught")
	}
	return nil
}

var verdict = regexp.MustCompile(`(?s)invariant "([^"]+)" is broken.*\nseed (\d+) failed`)

// try returns no invariant if every seed passes.
func try(ctx context.Context, b bug, scratch string, runs int) (seeds, invariant string, err error) {
	changed, err := b.applyTo(".")
	if err != nil {
		return "", "", err
	}
	patched, overlay, simulator := filepath.Join(scratch, "patched.go"), filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "sim.exe")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {b.file: patched}})
	if err := errors.Join(err, os.WriteFile(patched, []byte(changed), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", "", err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", simulator, "./cmd/quorlog-sim").CombinedOutput(); err != nil {
		return "", "", fmt.Errorf("%w\n%s", err, output)
	}
	output, err := exec.CommandContext(ctx, simulator, "-runs", strconv.Itoa(runs)).CombinedOutput()
	if found := verdict.FindSubmatch(output); found != nil {
		return string(found[2]), string(found[1]), nil
	}
	return "", "", err
}
