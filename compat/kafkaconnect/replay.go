package kafkaconnect

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// row is a row of the table. Its id is never used again, and each update adds one to its version.
type row struct {
	ID, Version int
	Note        string
}

// replay rebuilds the table from Debezium's events, and refuses one that is repeated or that follows a gap.
type replay struct {
	rows    map[int]row
	deleted map[int]bool
	// counts holds the events by Debezium's letter for their kind.
	counts map[string]int
}

func newReplay() *replay { return &replay{map[int]row{}, map[int]bool{}, map[string]int{}} }

func (r *replay) apply(value []byte) error {
	if value == nil { // The tombstone that follows a delete.
		return nil
	}
	var event struct {
		Op            string
		Before, After *row
	}
	if err := json.Unmarshal(value, &event); err != nil {
		return err
	}
	if before := event.Before; before != nil {
		if held := r.rows[before.ID]; held != *before {
			return fmt.Errorf("an event changes %+v, but the earlier ones left %+v", *before, held)
		}
		delete(r.rows, before.ID)
		r.deleted[before.ID] = event.After == nil
	}
	if after := event.After; after != nil {
		if _, held := r.rows[after.ID]; held || r.deleted[after.ID] {
			return fmt.Errorf("an event adds %+v again", *after)
		}
		r.rows[after.ID] = *after
	}
	r.counts[event.Op]++
	return nil
}

// matches compares the rows with the table's, which are in order of id.
func (r *replay) matches(table []row) error {
	replayed := slices.SortedFunc(maps.Values(r.rows), func(a, b row) int { return a.ID - b.ID })
	return sameItems("row", replayed, table)
}

// sameItems names the first place where two lists differ.
func sameItems[T comparable](kind string, got, want []T) error {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("%s %d is %+v, and should be %+v", kind, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("there are %d %ss, and should be %d", len(got), kind, len(want))
	}
	return nil
}
