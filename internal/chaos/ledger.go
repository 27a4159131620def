package chaos

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// positions has a number of records for each partition.
type positions [partitions]int32

// A ledger checks records as they pass, in constant memory, where a History would keep them all. It
// can because each partition has one writer, whose Nth record must be the Nth. Any goroutine may call it.
type ledger struct {
	mu           sync.Mutex
	acknowledged positions
	// seen is how far each reader has come, and settled how far it will never need to read again.
	seen, settled map[string]positions
}

func newLedger(readers ...string) *ledger {
	l := &ledger{seen: map[string]positions{}, settled: map[string]positions{}}
	for _, reader := range readers {
		l.settled[reader] = positions{}
	}
	return l
}

func raise(of map[string]positions, reader string, partition, to int32) {
	p := of[reader]
	p[partition] = max(p[partition], to)
	of[reader] = p
}

func (l *ledger) acknowledge(id ID, offset int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset != int64(id.N) {
		return fmt.Errorf("%s: %v was acknowledged at offset %d", Moved, id, offset)
	}
	l.acknowledged[id.Partition] = id.N + 1
	return nil
}

// readOnce takes a record from a reader that must get each exactly once.
func (l *ledger) readOnce(reader string, partition int32, id ID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id != garbled && id.N < l.seen[reader][partition] {
		return fmt.Errorf("%s: %s got %v again", Duplicated, reader, id)
	}
	if err := l.see(reader, partition, id); err != nil {
		return err
	}
	raise(l.settled, reader, partition, id.N+1)
	return nil
}

// read takes a record from a group, which may go back to its last commit.
func (l *ledger) read(group string, partition int32, id ID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.see(group, partition, id)
}

func (l *ledger) see(reader string, partition int32, id ID) error {
	switch next := l.seen[reader][partition]; {
	case id == garbled || id.Stream != Stream{Partition: partition}:
		return fmt.Errorf("%s: %s got %v from partition %d", Invented, reader, id, partition)
	case id.N > next:
		return fmt.Errorf("%s: %s got %v when record %d was next", Skipped, reader, id, next)
	}
	raise(l.seen, reader, partition, id.N+1)
	return nil
}

// commit notes a group's commit that was acknowledged.
func (l *ledger) commit(group string, partition, next int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	raise(l.settled, group, partition, next)
}

func (l *ledger) committed(group string) positions {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settled[group]
}

func (l *ledger) ends() positions {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acknowledged
}

// reached fails unless every reader has settled all before the goals.
func (l *ledger) reached(goals positions) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, reader := range slices.Sorted(maps.Keys(l.settled)) {
		for partition, at := range l.settled[reader] {
			if at < goals[partition] {
				return fmt.Errorf("%s is at %v, short of %v; the writer is at %v", reader, l.settled[reader], goals, l.acknowledged)
			}
		}
	}
	return nil
}

// slowest returns the first record of a partition that some reader may still need.
func (l *ledger) slowest(partition int32) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.acknowledged[partition]
	for _, p := range l.settled {
		first = min(first, p[partition])
	}
	return first
}
