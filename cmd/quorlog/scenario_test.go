//go:build unix

package main

import (
	"testing"

	"github.com/quorlog/quorlog/internal/chaos"
)

// The slower scenarios, and the timed ones, are played by quorlog-chaos.
func TestTheQuickScenarios(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"emptied-disks", "addresses", "recover-five", "diagnosis"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario, _ := chaos.FindScenario(name)
			p := program(t)
			must(t, scenario.Run(bounded(t), chaos.Config{Program: p, Dir: p.Dir, Out: t.Output()}))
		})
	}
}
