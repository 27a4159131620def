package store

import (
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

// withSpares returns a store whose group 1 has one segment and four spares.
func withSpares(t *testing.T) *node {
	n := startNode(t, tiny)
	n.append(1, 20, 1000)
	n.settle()
	n.Recycle(1, true)
	n.write(1, raft.Write{Trim: 17})
	n.settle()
	n.wantSegments(5)
	return n
}

func (n *node) wantSegments(count int) {
	n.t.Helper()
	if files := n.files(".segment"); len(files) != count {
		n.t.Fatalf("segments %v, want %d", files, count)
	}
}

func TestSparesBecomeTheirOwnGroupsNextSegments(t *testing.T) {
	n := withSpares(t)
	before := n.files(".segment")
	n.append(1, 8, 1000)
	n.settle()
	if n.wantSegments(5); slices.Equal(n.files(".segment"), before) {
		t.Fatalf("the segments are still %v", before)
	}
	n.append(2, 4, 1000)
	n.settle()
	n.wantSegments(6)
	n.checkAtRest()
	n.crash()
	n.wantSegments(4)
}

func TestSparesThatWillNotBeUsedAreRemoved(t *testing.T) {
	for name, test := range map[string]struct {
		change      func(*node)
		ticks, left int
	}{
		"unused":       {func(*node) {}, spareTicks + 1, 1},
		"not recycled": {func(n *node) { n.Recycle(1, false) }, 1, 1},
		"deleted":      {func(n *node) { n.delete(1) }, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			n := withSpares(t)
			test.change(n)
			for range test.ticks {
				n.Tick()
				n.settle()
			}
			n.wantSegments(test.left)
		})
	}
}
