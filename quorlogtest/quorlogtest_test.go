package quorlogtest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/quorlogtest"
)

// A bank moves money between accounts. Its flaw, if it has one, is one that users make.
type bank struct {
	flaw     string
	Balances [4]int
	moves    int
}

type bankSnapshot struct {
	Balances [4]int
	Moves    int
}

func (b *bank) Apply(_ uint64, command []byte) ([]byte, error) {
	amount := int(command[2])
	if b.flaw == "random" {
		amount += rand.IntN(2)
	}
	b.Balances[command[0]] -= amount
	if b.moves++; b.flaw != "leaky" {
		b.Balances[command[1]] += amount
	}
	return fmt.Append(nil, b.Balances[command[0]]), nil
}

func (b *bank) Snapshot() (func(io.Writer) error, error) {
	view := bankSnapshot{b.Balances, b.moves}
	return func(w io.Writer) error {
		switch b.flaw {
		case "late view":
			view = bankSnapshot{b.Balances, b.moves}
		case "partial snapshot":
			view.Moves = 0
		}
		return json.NewEncoder(w).Encode(view)
	}, nil
}

func (b *bank) Restore(_ uint64, r io.Reader) error {
	var view bankSnapshot
	err := json.NewDecoder(r).Decode(&view)
	b.Balances, b.moves = view.Balances, view.Moves
	return err
}

func config(flaw string) quorlogtest.Config[*bank] {
	return quorlogtest.Config[*bank]{
		New: func() *bank { return &bank{flaw: flaw} },
		Command: func(rng *rand.Rand) []byte {
			return []byte{byte(rng.IntN(4)), byte(rng.IntN(4)), byte(1 + rng.IntN(100))}
		},
		Check: func(b *bank) error {
			if b.Balances[0]+b.Balances[1]+b.Balances[2]+b.Balances[3] != 0 {
				return errors.New("money was made or lost")
			}
			return nil
		},
	}
}

func TestSoundMachinePasses(t *testing.T) { quorlogtest.Run(t, config("")) }

type verdict struct {
	testing.TB
	failure string
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestFlawedMachineFailsWithItsSeed(t *testing.T) {
	for flaw, want := range map[string]string{
		"random":           "equal state at equal index",
		"late view":        "equal state at equal index",
		"partial snapshot": "different states",
		"leaky":            "money was made or lost",
	} {
		v, ended := &verdict{TB: t}, make(chan struct{})
		go func() {
			defer close(ended)
			flawed := config(flaw)
			flawed.Seeds = 200
			quorlogtest.Run(v, flawed)
		}()
		if <-ended; !strings.Contains(v.failure, want) || !strings.Contains(v.failure, "replay it with FirstSeed") {
			t.Errorf("%s: the failure ends %q, want %q", flaw, v.failure[max(len(v.failure)-300, 0):], want)
		}
	}
}
