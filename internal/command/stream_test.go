package command

import "testing"

// A caller may keep its futures for as long as it likes, outside the node's budget.
func TestAnEndedProposalKeepsItsCommandOnlyIfItIsReused(t *testing.T) {
	for _, reused := range []bool{false, true} {
		var r Replica
		p := &Proposal{Waiter: WaiterFunc(func(Outcome) {}), Reused: reused}
		if _, err := r.Stage(p, "", []byte("command")); err != nil {
			t.Fatal(err)
		}
		r.stream.queue = r.stage.drainInto(nil, nil)
		if r.stream.pop(Outcome{}, nil); (cap(p.body) > 0) != reused {
			t.Errorf("reused is %t, and it keeps %d bytes", reused, cap(p.body))
		}
	}
}
