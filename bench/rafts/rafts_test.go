package rafts

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/writers"
)

// Each program checks for itself that its three replicas applied what was acknowledged.
func TestEveryProgramTakesWrites(t *testing.T) {
	for name, groups := range map[string]int{"quorlog": 3, "dragonboat": 3, "hashicorp": 1, "etcd": 1, "pipeline": 1} {
		t.Run(name, func(t *testing.T) {
			spec, err := json.Marshal(writers.Spec{Groups: groups, Writers: 6, CommandBytes: 1000, Duration: 100 * time.Millisecond, Dir: t.TempDir()})
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), "go", "run", "./"+name)
			cmd.Stdin = bytes.NewReader(spec)
			output, err := cluster.Output(cmd)
			if err != nil {
				t.Fatal(err)
			}
			var result writers.Result
			if err := json.Unmarshal([]byte(output), &result); err != nil || result.Writes == 0 {
				t.Errorf("got %s, %v; want some writes", output, err)
			}
		})
	}
}
