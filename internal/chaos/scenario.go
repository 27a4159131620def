//go:build unix

package chaos

import (
	"context"
	"slices"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
)

// A Scenario is a story that a cluster must come through with no acknowledged record lost.
type Scenario struct {
	Name, About string
	// The first founders of the nodes are in --peers.
	nodes, founders int
	proxied         bool
	// replaceAfter and memory are the nodes' flags, if they are not to be the defaults.
	replaceAfter, memory string
	// play starts the nodes and the workload.
	play func(*stage, context.Context) error
}

// Scenarios are all that there are. Those that say so are timed, and need an idle machine.
var Scenarios = []Scenario{
	{Name: "controller", About: "eight nodes serve and elect while the controller cannot commit", nodes: 8, founders: 8, proxied: true, play: (*stage).cutOffTheController},
	{Name: "full-disks", About: "with every disk full, restart, fetch, commit and make room (needs Linux's unshare)", nodes: 3, founders: 3, play: (*stage).fillEveryDisk},
	{Name: "founders", About: "a fourth node joins, and two founders die in turn", nodes: 4, founders: 3, replaceAfter: "3s", play: (*stage).loseTwoFounders},
	{Name: "emptied-disks", About: "all three disks are emptied in turn", nodes: 3, founders: 3, play: (*stage).emptyEveryDisk},
	{Name: "growth", About: "one node grows to three and to eight, and one is removed", nodes: 8, founders: 3, replaceAfter: "3s", play: (*stage).grow},
	{Name: "addresses", About: "nodes restart on new and on swapped addresses", nodes: 3, founders: 3, play: (*stage).changeAddresses},
	{Name: "recover", About: "two of three disks are lost; the last node is recovered, and the cluster regrows", nodes: 3, founders: 3, play: (*stage).loseTwoOfThree},
	{Name: "recover-five", About: "three of five disks are lost, with every replica of a partition and of a coordinator", nodes: 5, founders: 5, play: (*stage).loseThreeOfFive},
	{Name: "recover-moved", About: "one survivor has missed its replicas' move, and has never heard of the other", nodes: 5, founders: 3, replaceAfter: "3s", play: loseAfterAMove([]int{1, 4}, []int{2, 3, 5})},
	{Name: "recover-joined", About: "all the founders are lost, and two nodes that joined later are recovered", nodes: 5, founders: 3, replaceAfter: "3s", play: loseAfterAMove([]int{4, 5}, []int{1, 2, 3})},
	{Name: "diagnosis", About: "explain names a crash, a shutdown and a new disk, and check a loss with its offsets", nodes: 3, founders: 3, play: (*stage).diagnoseALoss},
	{Name: "causes", About: "explain names each other cause, with or without a controller (needs Linux's unshare)", nodes: 3, founders: 3, proxied: true, play: (*stage).provokeTheCauses},
	{Name: "backup", About: "three nodes are backed up while one dies, and restored as one", nodes: 3, founders: 3, play: (*stage).backUpAndRestore},
	{Name: "overload", About: "timed: nodes stay within 512 MiB, and serve, under five kinds of abuse (needs Linux)", nodes: 3, founders: 3, memory: overloadMemory, play: (*stage).overload},
	{Name: "rolling-restart", About: "timed: no produce fails, or waits over 250 ms", nodes: 3, founders: 3, play: (*stage).restartInTurn},
	{Name: "repair", About: "timed: clients keep 70% of their throughput while a node is replaced", nodes: 4, founders: 4, replaceAfter: "3s", play: (*stage).repairUnderLoad},
}

// FindScenario returns the scenario with a name.
func FindScenario(name string) (Scenario, bool) {
	if i := slices.IndexFunc(Scenarios, func(s Scenario) bool { return s.Name == name }); i >= 0 {
		return Scenarios[i], true
	}
	return Scenario{}, false
}

// Run plays the scenario, and returns what went wrong. It uses cfg's Program, Dir and Out, and leaves no process behind.
func (s Scenario) Run(ctx context.Context, cfg Config) error {
	var flags []string
	if s.replaceAfter != "" {
		flags = []string{"--replace-after", s.replaceAfter}
	}
	if s.memory != "" {
		flags = append(flags, "--memory", s.memory)
	}
	return onStage(cfg, s.nodes, localcluster.Config{Founders: s.founders, Flags: flags, Proxied: s.proxied}, func(stage *stage) error {
		if err := s.play(stage, ctx); err != nil {
			return err
		}
		return stage.check(ctx)
	})
}
