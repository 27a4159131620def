package chaos

import (
	"cmp"
	"strings"
	"testing"
)

func TestALedgerNamesEachAnomalyAsItPasses(t *testing.T) {
	for _, test := range []struct {
		name          string
		got           []ID
		once, inGroup Anomaly
	}{
		{"in order", []ID{a, b, c}, "", ""},
		{"again", []ID{a, b, a, b, c}, Duplicated, ""},
		{"a gap", []ID{a, c}, Skipped, Skipped},
		{"a late start", []ID{b}, Skipped, Skipped},
		{"garbled", []ID{a, garbled}, Invented, Invented},
		{"another partition's", []ID{{Stream{Partition: 1}, 0}}, Invented, Invented},
	} {
		l := newLedger("reader", "group")
		var once, inGroup error
		for _, id := range test.got {
			once, inGroup = cmp.Or(once, l.readOnce("reader", 0, id)), cmp.Or(inGroup, l.read("group", 0, id))
		}
		if anomalyOf(once) != test.once || anomalyOf(inGroup) != test.inGroup {
			t.Errorf("%s: got %v, and in a group %v", test.name, once, inGroup)
		}
	}
	if err := newLedger().acknowledge(b, 2); anomalyOf(err) != Moved {
		t.Errorf("a record at the wrong offset: %v", err)
	}
}

func TestAGroupHasReachedOnlyWhatItHasCommitted(t *testing.T) {
	l := newLedger("reader", "group")
	if err := cmp.Or(l.acknowledge(a, 0), l.readOnce("reader", 0, a), l.read("group", 0, a)); err != nil {
		t.Fatal(err)
	}
	if l.reached(l.ends()) == nil || l.slowest(0) != 0 {
		t.Error("a record that is not committed counts as settled")
	}
	l.commit("group", 0, 1)
	if err := l.reached(l.ends()); err != nil || l.slowest(0) != 1 {
		t.Errorf("the slowest is at %d: %v", l.slowest(0), err)
	}
}

func TestAReplayMustEqualTheTable(t *testing.T) {
	model := table{"kept": {offset: 4, value: "new"}}
	for want, replayed := range map[Anomaly]table{
		"":        {"kept": {offset: 4, value: "new"}},
		Lost:      {},
		Changed:   {"kept": {offset: 1, value: "old"}},
		Undeleted: {"kept": {offset: 4, value: "new"}, "deleted": {offset: 2, value: "old"}},
	} {
		if err := model.compare(replayed); anomalyOf(err) != want {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func anomalyOf(err error) Anomaly {
	if err == nil {
		return ""
	}
	name, _, _ := strings.Cut(err.Error(), ":")
	return Anomaly(name)
}
