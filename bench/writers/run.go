package writers

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	// commandPoolBytes is the size of the random commands that writers draw from.
	commandPoolBytes = 1 << 20
	// With more writers than timedWriters, each records a share of its latencies, so that they take little memory.
	timedWriters = 16
)

// catchUpTimeout is how long after the last acknowledgement a replica may take to apply it.
var catchUpTimeout = time.Minute

// Result is what a system did in a turn.
type Result struct {
	// PerSecond is the rate of acknowledgements in the measured time, and Latencies an even sample of their waits.
	PerSecond float64
	Latencies []time.Duration
	// ResidentBytes is the process's memory at the end of the measured time.
	ResidentBytes uint64

	// The rest run from the first write until every replica has applied the last.
	Writes, Snapshots            uint64
	CPU                          time.Duration
	WrittenBytes, AllocatedBytes uint64
}

type command struct {
	data     []byte
	checksum uint32
}

func randomCommands(bytes int) []command {
	commands, source := make([]command, commandPoolBytes/bytes+1), rand.NewChaCha8([32]byte{})
	for i := range commands {
		data := make([]byte, bytes)
		_, _ = source.Read(data) // Never fails.
		commands[i] = command{data, crc32.Checksum(data, castagnoli)}
	}
	return commands
}

// Run starts a system, loads it, and checks that each replica has applied exactly what was acknowledged.
func Run(ctx context.Context, spec Spec, start Start) (Result, error) {
	if spec.Groups < 1 || spec.Writers < 1 || spec.CommandBytes < 1 || spec.Duration <= 0 {
		return Result{}, errors.New("groups, writers, the size of a command and the measured time must be positive")
	}
	groups, commands := make([]Replicas, spec.Groups), randomCommands(spec.CommandBytes)
	newWriter, err := start(spec, groups)
	if err != nil {
		return Result{}, fmt.Errorf("start: %w", err)
	}
	before, err := consumed()
	if err != nil {
		return Result{}, err
	}

	began, writers := time.Now(), make([]writer, spec.Writers)
	running, runningCtx := errgroup.WithContext(ctx)
	for i := range writers {
		write := newWriter(i % spec.Groups)
		running.Go(func() (err error) {
			writers[i], err = runWriter(spec, i, write, commands, began)
			return err
		})
	}
	var loaded cluster.Usage
	running.Go(func() (err error) {
		if err = errors.Join(cluster.Sleep(runningCtx, spec.LeadIn), profile(runningCtx, spec)); err == nil {
			loaded, err = cluster.OwnUsage()
		}
		return err
	})
	if err := running.Wait(); err != nil {
		return Result{}, err
	}

	result, acknowledged := Result{ResidentBytes: loaded.ResidentBytes}, make([]digest, spec.Groups)
	for i, w := range writers {
		group := &acknowledged[i%spec.Groups]
		group.Commands, group.Sum = group.Commands+w.acknowledged.Commands, group.Sum+w.acknowledged.Sum
		result.Writes, result.Latencies = result.Writes+w.acknowledged.Commands, append(result.Latencies, w.latencies...)
		result.PerSecond += float64(w.measured) / spec.Duration.Seconds()
	}
	for i := range groups {
		if err := groups[i].verify(ctx, acknowledged[i]); err != nil {
			return Result{}, fmt.Errorf("group %d: %w", i, err)
		}
		result.Snapshots += uint64(groups[i][0].snapshots.Load())
	}
	after, err := consumed()
	result.CPU, result.WrittenBytes = after.CPU-before.CPU, after.WrittenBytes-before.WrittenBytes
	result.AllocatedBytes = after.allocatedBytes - before.allocatedBytes
	return result, err
}

// A writer is what one goroutine did.
type writer struct {
	acknowledged digest
	measured     int
	latencies    []time.Duration
}

func runWriter(spec Spec, index int, write Write, commands []command, began time.Time) (w writer, err error) {
	next, timeEvery := index*len(commands)/spec.Writers, max(1, spec.Writers/timedWriters)
	for sent, end := time.Since(began), spec.LeadIn+spec.Duration; sent < end; {
		if next++; next == len(commands) {
			next = 0
		}
		if err := write(commands[next].data); err != nil {
			return w, fmt.Errorf("write: %w", err)
		}
		w.acknowledged.add(commands[next].checksum)
		now := time.Since(began)
		if now >= spec.LeadIn && now < end {
			if w.measured++; (w.measured+index)%timeEvery == 0 {
				w.latencies = append(w.latencies, now-sent)
			}
		}
		sent = now
	}
	return w, nil
}

func (r *Replicas) verify(ctx context.Context, acknowledged digest) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	for node := range r {
		m := &r[node]
		for m.applied.Load() < acknowledged.Commands && cluster.Sleep(ctx, time.Millisecond) == nil {
		}
		switch applied := m.applied.Load(); {
		case applied != acknowledged.Commands:
			return fmt.Errorf("node %d applied %d commands, and %d were acknowledged", node, applied, acknowledged.Commands)
		case m.digest.Sum != acknowledged.Sum:
			return fmt.Errorf("node %d applied other commands than were acknowledged", node)
		case m.digest.Order != r[0].digest.Order:
			return fmt.Errorf("nodes 0 and %d applied the commands in different orders", node)
		}
	}
	return nil
}

type consumption struct {
	cluster.Usage
	allocatedBytes uint64
}

func consumed() (consumption, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	usage, err := cluster.OwnUsage()
	return consumption{usage, memory.TotalAlloc}, err
}
