package main

import "testing"

func TestEveryPatchStillApplies(t *testing.T) {
	bugs, err := readBugs()
	if err != nil || len(bugs) < 15 {
		t.Fatalf("%d bugs: %v", len(bugs), err)
	}
	for _, b := range bugs {
		if _, err := b.applyTo("../.."); err != nil || len(b.hunks) == 0 {
			t.Errorf("%s, with %d hunks: %v", b.name, len(b.hunks), err)
		}
	}
}
