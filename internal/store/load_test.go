package store

import (
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

func TestTailsThatRipenTogetherAreFilledOneAtATime(t *testing.T) {
	const groups = 4
	n := startNode(t, Options{BulkBytes: 1 << 20})
	for id := range raft.GroupID(groups) {
		n.append(id, 1, maxRipeBytes)
	}
	for want := 1; want <= groups; want++ {
		n.Tick()
		if len(n.fills.wave) != 1 {
			t.Fatalf("a wave of %d fills", len(n.fills.wave))
		}
		for len(n.queue) > 0 {
			n.step()
		}
		if got := len(n.files(".segment")); got != want {
			t.Fatalf("%d segments, want %d", got, want)
		}
	}
	n.crash()
}

func TestManyGroupsGetLongerGenerationsWithinABound(t *testing.T) {
	const journalBytes = 1 << 20
	n := startNode(t, Options{JournalBytes: journalBytes})
	next := raft.GroupID(0)
	for _, step := range []struct{ groups, times int }{{groupsPerJournal, 1}, {2 * groupsPerJournal, 2}, {5 * groupsPerJournal, 4}} {
		for ; int(next) < step.groups; next++ {
			n.Write(next, raft.Write{Hard: raft.HardState{Term: 1}})
		}
		n.Flush()
		for len(n.queue) > 0 {
			n.step()
		}
		if n.Flush(); n.journal.limit != int64(step.times*journalBytes/2) {
			t.Errorf("with %d groups a generation ends at %d", step.groups, n.journal.limit)
		}
	}
}

func TestStrainIsALastingBacklog(t *testing.T) {
	n := startNode(t, Options{})
	for tick := range 8 {
		if strained := n.Strain() > 0; strained != (tick > 4) {
			t.Fatalf("after %d ticks with a backlog, strained is %t", tick, strained)
		}
		n.append(1, 1, strainedBytes)
		n.Tick()
		n.settle()
	}
	if got := n.Strain(); got < strainedBytes*7/8 || got > strainedBytes {
		t.Errorf("it counts %d bytes a tick", got)
	}
	for range 4 {
		n.append(1, 1, 100)
		n.Tick()
		n.settle()
	}
	if n.Strain() != 0 {
		t.Error("small writes are a strain")
	}
}
