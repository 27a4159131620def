package witness

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// All of a node's marks go in one packet, and in base64 in one note. Either holds 64 MiB.
func TestTheMarksOfAHundredThousandGroupsFitWhileANodeIsAway(t *testing.T) {
	const groups, sample = 100_000, 100
	var marks []operator.Mark
	for id := range raft.GroupID(sample) {
		name := strings.Repeat(string(rune('a'+id%26)), 249) + "/999"
		for term := range raft.Term(minTrail) {
			marks = append(marks, operator.Mark{
				Group: groups + id, Name: name, Began: 1 << 40, End: 1 << 41, Index: 1 << 40, Reign: controller.Reign{Term: 1<<17 + term, Run: 1 << 31},
			})
		}
	}
	encoded := appendMarks(nil, marks)
	if size := len(encoded) * (groups / sample) * 4 / 3; size > 64<<20 {
		t.Errorf("they take %d MiB", size>>20)
	}
	if !slices.Equal(readMarks(wire.NewReader(encoded)), marks) {
		t.Error("they are not read as they were written")
	}
}
