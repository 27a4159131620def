package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ledger follows what is written to a topic and what a group does with it. It takes events in the order that they happened.
type ledger struct {
	partitions []partitionLedger
	// rebalances counts the events that assign or revoke.
	rebalances int
	commits    int
	duplicates int
}

type partitionLedger struct {
	// written is the number of records acknowledged. A record's value says where it must be: see recordValue.
	written int64
	// read is the offset below which every record has been delivered.
	read int64
	// committed is the greatest commit acknowledged.
	committed int64
	owner     string
}

func recordValue(partition int, offset int64) string { return fmt.Sprintf("%d/%d", partition, offset) }

// note takes a line of a member's, and returns an error if it shows a broken promise.
func (l *ledger) note(line string) error {
	if err := l.noteWords(strings.Fields(line)); err != nil {
		return fmt.Errorf("%q: %w", line, err)
	}
	return nil
}

var errNotAnEvent = errors.New("not an event")

func (l *ledger) noteWords(words []string) error {
	if len(words) < 2 {
		return errNotAnEvent
	}
	member, event, args := words[0], words[1], words[2:]
	switch {
	case event == "assigned" || event == "revoked":
		l.rebalances++
		for _, word := range args {
			partition, err := l.partition(word)
			if err != nil {
				return err
			}
			if err := l.partitions[partition].move(member, event == "assigned"); err != nil {
				return err
			}
		}
		return nil
	case event == "record" && len(args) == 3, event == "committed" && len(args) == 2:
		partition, err := l.partition(args[0])
		if err != nil {
			return err
		}
		offset, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil {
			return err
		}
		if event == "record" {
			return l.deliver(partition, offset, args[2])
		}
		return l.commit(partition, offset)
	}
	return errNotAnEvent
}

func (l *ledger) partition(word string) (int, error) {
	partition, err := strconv.Atoi(word)
	if err != nil || partition < 0 || partition >= len(l.partitions) {
		return 0, fmt.Errorf("there is no partition %s", word)
	}
	return partition, nil
}

func (p *partitionLedger) move(member string, gains bool) error {
	switch {
	case gains && p.owner != "" && p.owner != member:
		return fmt.Errorf("a partition has two owners: %s has not given it up", p.owner)
	case gains:
		p.owner = member
	case p.owner == member:
		p.owner = ""
	}
	return nil
}

func (l *ledger) deliver(partition int, offset int64, value string) error {
	p := &l.partitions[partition]
	switch {
	case value != recordValue(partition, offset):
		return fmt.Errorf("the record written there was %s", recordValue(partition, offset))
	case offset > p.read:
		return fmt.Errorf("offsets %d to %d were skipped", p.read, offset-1)
	case offset < p.committed:
		return fmt.Errorf("the commit of %d was lost", p.committed)
	case offset < p.read:
		l.duplicates++
	default:
		p.read++
	}
	return nil
}

func (l *ledger) commit(partition int, offset int64) error {
	p := &l.partitions[partition]
	if offset > p.read {
		return fmt.Errorf("only %d records have been read", p.read)
	}
	l.commits++
	p.committed = max(p.committed, offset)
	return nil
}

// forget frees the partitions of a member that has died.
func (l *ledger) forget(member string) {
	for i := range l.partitions {
		_ = l.partitions[i].move(member, false) // Only a gain can fail.
	}
}

// sharedBy says whether these members, and no others, own all the partitions in equal parts.
func (l *ledger) sharedBy(members []string) bool {
	shares := map[string]int{}
	for _, p := range l.partitions {
		shares[p.owner]++
	}
	return !slices.ContainsFunc(members, func(member string) bool { return shares[member]*len(members) != len(l.partitions) })
}

// committedAllOf says whether the group has committed every record that was written in an earlier state.
func (l *ledger) committedAllOf(earlier ledger) bool {
	return slices.EqualFunc(l.partitions, earlier.partitions, func(now, then partitionLedger) bool { return now.committed >= then.written })
}

// keptIn checks offsets that were asked of the coordinator after this state.
func (l *ledger) keptIn(stored map[int]int64) error {
	for i, p := range l.partitions {
		if stored[i] < p.committed {
			return fmt.Errorf("partition %d: the commit of %d was lost: the coordinator has %d", i, p.committed, stored[i])
		}
	}
	return nil
}
