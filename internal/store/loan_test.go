package store

import (
	"bytes"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

func TestAReadOnLoanGivesOnlySoundEntriesAndNoPadding(t *testing.T) {
	const rounds, each, size = 6, 5, 20_001
	n := startNode(t, Options{})
	for range rounds {
		n.append(1, each, size)
		n.settle()
	}
	want := func(from, through raft.Index, wantsDamage bool) {
		t.Helper()
		var loan Loan
		defer loan.Repay()
		var got raft.Entries
		var err error
		ended := false
		n.ReadOnLoan(&loan, 1, from, rounds*each, transferBytes, func(entries raft.Entries, failure error) { got, err, ended = entries, failure, true })
		for !ended {
			n.step()
		}
		_, _ = n.read(1, 1, 15, transferBytes) // It would take the buffer, were that free.
		if wantsDamage {
			_ = wantDamage(t, err)
		} else if err != nil || !loan.Drawn() {
			t.Fatalf("from %d: %v, and the loan is drawn: %t", from, err, loan.Drawn())
		}
		if !bytes.Equal(got, n.world()[1].between(from, through)) {
			t.Fatalf("from %d it gave %d bytes, which are not the entries through %d", from, len(got), through)
		}
	}
	want(1, rounds*each, false)
	want(2, rounds*each, false)
	n.fs.FlipBit(n.files(".segment")[0], 8*(3*size+size/2))
	want(2, 3, false)
	want(4, 3, true)
}
