package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

var (
	seed   = flag.Uint64("seed", 1, "picks the faults and the requests")
	rounds = flag.Int("rounds", 2, "how many times to make each kind of fault")
)

const keys = 4

// An access is a write of a value that no other write has, or the value that a read saw.
type access struct {
	write      bool
	key, value string
}

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(access).key
			byKey[key] = append(byKey[key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.write || a.value == state, a.value
	},
}

// never is when a write of unknown outcome returns.
const never = math.MaxInt64

// work records one client's requests to one node. Refused writes are left out,
// so the check fails if one of them is ever read.
func work(ctx context.Context, n *node, id int, start time.Time) (history []porcupine.Operation) {
	random := rand.New(rand.NewPCG(*seed, uint64(id)))
	for i := 0; ctx.Err() == nil; i++ {
		// Readers never write, so a node that is cut off is still asked for reads.
		a, method := access{write: id%2 == 0, key: fmt.Sprint(random.IntN(keys))}, http.MethodGet
		if a.write {
			a.value, method = fmt.Sprintf("%d-%d", id, i), http.MethodPut
		}
		called := time.Since(start)
		status, answer, err := n.request(ctx, 3*election, method, "/keys/"+a.key, a.value)
		op := porcupine.Operation{ClientId: id, Input: a, Call: int64(called), Return: int64(time.Since(start))}
		dial, failed := errors.AsType[*net.OpError](err)
		switch {
		case err == nil && (status == http.StatusOK || status == http.StatusNotFound):
			if !a.write {
				op.Input = access{key: a.key, value: answer}
			}
			history = append(history, op)
		case a.write && status != http.StatusServiceUnavailable && (!failed || dial.Op != "dial"):
			op.Return = never
			history = append(history, op)
		}
		time.Sleep(time.Duration(random.IntN(6)) * time.Millisecond)
	}
	return history
}

// withoutUnseen drops the writes of unknown outcome that no read saw. They can
// always be put last, and each would double the search.
func withoutUnseen(history []porcupine.Operation) []porcupine.Operation {
	seen := map[string]bool{}
	for _, op := range history {
		if a := op.Input.(access); !a.write {
			seen[a.value] = true
		}
	}
	return slices.DeleteFunc(history, func(op porcupine.Operation) bool { return op.Return == never && !seen[op.Input.(access).value] })
}

func makeFaults(t *testing.T, cluster []*node) {
	random := rand.New(rand.NewPCG(*seed, 0))
	last := func() { time.Sleep(2*election + time.Duration(random.Int64N(int64(election)))) }
	faults := []func(i int){
		func(i int) {
			cluster[i].kill(t)
			last()
			cluster[i].start(t)
		},
		func(int) {
			for _, n := range cluster {
				n.kill(t)
			}
			for _, n := range cluster {
				n.start(t)
			}
		},
		func(int) { // each in turn, so the leader too
			for _, i := range random.Perm(nodes) {
				cluster[i].isolated.Store(true)
				last()
				cluster[i].isolated.Store(false)
			}
		},
		func(i int) {
			member, other := fmt.Sprint("/members/", i+1), cluster[(i+1)%nodes]
			cluster[random.IntN(nodes)].insist(t, http.MethodDelete, member)
			other.kill(t)
			other.start(t)
			cluster[random.IntN(nodes)].insist(t, http.MethodPut, member)
		},
	}
	for range *rounds {
		for _, fault := range random.Perm(len(faults)) {
			faults[fault](random.IntN(nodes))
			for _, n := range cluster {
				n.insist(t, http.MethodPut, "/keys/progress")
			}
		}
	}
}

func TestHistoriesAreLinearizableUnderKillsPartitionsAndMembershipChanges(t *testing.T) {
	cluster, start := startCluster(t), time.Now()
	cluster[0].insist(t, http.MethodPut, "/keys/progress")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	histories := make([][]porcupine.Operation, 2*nodes)
	var clients sync.WaitGroup
	for id := range histories {
		clients.Go(func() { histories[id] = work(ctx, cluster[id/2], id, start) })
	}
	makeFaults(t, cluster)
	stop()
	clients.Wait()
	for id, history := range histories {
		if !slices.ContainsFunc(history, func(op porcupine.Operation) bool { return op.Return != never }) {
			t.Errorf("no request of client %d succeeded", id)
		}
	}
	history := withoutUnseen(slices.Concat(histories...))
	if result := porcupine.CheckOperationsTimeout(registers, history, time.Minute); result != porcupine.Ok {
		t.Fatalf("seed %d: the history of %d operations is %s", *seed, len(history), result)
	}
	t.Logf("%d operations are linearizable", len(history))
}

func TestASnapshotRestoresTheStoreAsItWas(t *testing.T) {
	saved, restored := &store{values: map[string]string{"a": "1"}}, &store{values: map[string]string{"stale": ""}}
	write, _ := saved.Snapshot()
	_, _ = saved.Apply(2, []byte("b later"))
	var snapshot bytes.Buffer
	if err := errors.Join(write(&snapshot), restored.Restore(1, &snapshot)); err != nil || !maps.Equal(restored.values, map[string]string{"a": "1"}) {
		t.Fatalf("restored %v, %v", restored.values, err)
	}
}

func TestTheExampleStaysShort(t *testing.T) {
	source, err := os.ReadFile("main.go")
	if lines := bytes.Count(source, []byte("\n")); err != nil || lines > 120 {
		t.Fatalf("main.go has %d lines, %v", lines, err)
	}
}
