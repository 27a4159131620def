// Package memory divides a node's one memory budget into the bounds of its parts.
//
// Each part keeps to its own bound and makes its own callers wait. With one
// shared count, a full stage could take the memory that the next needs to empty it.
package memory

import (
	"fmt"
	"runtime"
	"sort"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	kib, mib = 1 << 10, 1 << 20

	// MinBrokerBytes is the least budget of a broker.
	MinBrokerBytes = 256 * mib
	// MinLibraryBytes is the least budget of a library's node.
	MinLibraryBytes = 64 * mib

	// ReplicaBytes is what a replica takes while it is idle, with its place in the journal.
	ReplicaBytes = 16 * kib
	// InflaterBytes is the room for one batch of the usual kind to be decompressed in.
	InflaterBytes = 8 * mib

	// A broker's program takes 32 MiB, and the one larger batch that is decompressed at a time 72.
	brokerFixedBytes, libraryFixedBytes = (32 + 72) * mib, 16 * mib
	// garbageShare is the part of a budget that is left to the garbage collector.
	garbageShare = 16
)

// A Plan is the bounds, in bytes, of a node's parts.
type Plan struct {
	// TotalBytes is the budget.
	TotalBytes int64

	// These are the engine's.
	Cache, Backlog, Window, Inbox, Tails int
	// Proposals is the library's.
	Proposals int
	// These are the Kafka port's. Request bounds one, and the next three all of them.
	Request, Arrivals, Requests, Responses, Connections int
	// The rest are a broker's too. Rewrite is for one compaction, and Groups and Transactions for one coordinator.
	Inflaters, Rewrite, ReadAhead, Gathered, Sessions, Producers, Groups, Transactions int
	// Replicas is what they may take beside the above.
	Replicas int64
}

// A share is one bound's claim on the budget.
type share struct {
	set func(bytes int64)
	// weight is about what a broker with 512 MiB gives it, and ceiling where more would not help.
	weight, ceiling int64
	// copies is how many times over the bound can be in use.
	copies int64
}

func into(bound *int) func(int64) { return func(bytes int64) { *bound = int(bytes) } }

func (p *Plan) engineShares() []share {
	return []share{
		{into(&p.Cache), 12 * mib, 32 * mib, 1},
		{into(&p.Backlog), 6 * mib, 32 * mib, 4}, // what leaders send is taken up to four times the bound
		{into(&p.Window), 4 * mib, 16 * mib, 1},
		{into(&p.Inbox), 4 * mib, 64 * mib, 2}, // a turn has the last inbox while the next fills
		{into(&p.Tails), 16 * mib, 64 * mib, 1},
	}
}

func (p *Plan) libraryShares() []share {
	return append(p.engineShares(), share{into(&p.Proposals), 48 * mib, 64 * mib, 1})
}

func (p *Plan) brokerShares() []share {
	return append(p.engineShares(), []share{
		{into(&p.Request), 12 * mib, 100 * mib, 2}, // Arrivals and Requests may each be passed by one
		{into(&p.Arrivals), 8 * mib, 32 * mib, 1},
		{into(&p.Requests), 24 * mib, 128 * mib, 1},
		{into(&p.Responses), 24 * mib, 128 * mib, 1},
		{into(&p.Connections), 120 * mib, 1600 * mib, 1},
		{into(&p.Inflaters), 16 * mib, int64(max(2, runtime.GOMAXPROCS(0))) * InflaterBytes, 1},
		{into(&p.Rewrite), 4 * mib, 64 * mib, 2},
		{into(&p.ReadAhead), 4 * mib, 16 * mib, 1},
		{into(&p.Gathered), 4 * mib, 32 * mib, 1},
		{into(&p.Sessions), 4 * mib, 64 * mib, 1},
		{into(&p.Producers), 16 * mib, 256 * mib, 1},
		{into(&p.Groups), 2 * mib, 128 * mib, 6},
		{into(&p.Transactions), mib / 2, 16 * mib, 18}, // six, each with its idle ids and twice as much that is open
		{func(bytes int64) { p.Replicas = bytes }, 39 * mib, 200_000 * ReplicaBytes, 1},
	}...)
}

// divide gives each share the same multiple of its weight, or else its ceiling: the greatest multiple that fits.
func divide(totalBytes, fixedBytes int64, shares []share) {
	const steps, mostTimes = 1024, 256
	portion := func(s share, step int) int64 { return min(s.weight*int64(step)/steps, s.ceiling) }
	tooMuch := sort.Search(steps*mostTimes, func(step int) bool {
		sum := fixedBytes + totalBytes/garbageShare
		for _, s := range shares {
			sum += s.copies * portion(s, step)
		}
		return sum > totalBytes
	})
	for _, s := range shares {
		s.set(portion(s, tooMuch-1))
	}
}

// ForBroker plans a broker's budget. Zero stands for Default(1).
func ForBroker(totalBytes int64) (Plan, error) {
	if totalBytes == 0 {
		totalBytes = Default(1)
	}
	p := Plan{TotalBytes: totalBytes}
	divide(totalBytes, brokerFixedBytes, p.brokerShares())
	return p, check(totalBytes, MinBrokerBytes)
}

// ForLibrary plans the budget of a library's node. Zero stands for a quarter of what the process may use.
func ForLibrary(totalBytes int64) (Plan, error) {
	if totalBytes == 0 {
		totalBytes = max(available()/4, MinLibraryBytes)
	}
	p := Plan{TotalBytes: totalBytes}
	divide(totalBytes, libraryFixedBytes, p.libraryShares())
	return p, check(totalBytes, MinLibraryBytes)
}

func check(totalBytes, leastBytes int64) error {
	if totalBytes < leastBytes {
		return fmt.Errorf("a node needs at least %d MiB of memory, not %d bytes", leastBytes/mib, totalBytes)
	}
	return nil
}

// Ample returns a plan with every bound at its ceiling.
func Ample() Plan {
	p := Plan{TotalBytes: 1 << 40}
	divide(p.TotalBytes, 0, append(p.brokerShares(), p.libraryShares()...))
	return p
}

// Default returns the budget of each of so many brokers in this process.
func Default(brokers int) int64 { return max(available()/int64(max(brokers, 1)), MinBrokerBytes) }

// available returns the container's limit or three quarters of the machine's memory, whichever is less.
func available() int64 {
	const unknownBytes = 4 << 30
	bytes, err := memlimit.FromSystem()
	if err != nil {
		bytes = unknownBytes
	}
	bytes = bytes / 4 * 3
	if limit, err := memlimit.FromCgroup(); err == nil {
		bytes = min(bytes, limit)
	}
	return int64(bytes)
}
