package cli

import (
	"strings"
	"testing"
)

func TestAHostsNameGivesItsID(t *testing.T) {
	peers := map[int]string{1: "quorlog-0.quorlog:9701", 2: "quorlog-1.quorlog:9701", 3: "log-3:9701", 5: "log-4.east:9701", 6: "log-4.west:9701"}
	for name, want := range map[string]int{"quorlog-0": 1, "Quorlog-1.quorlog.shop-7.svc": 2, "eu-2-quorlog-11": 12} {
		if got, err := idOfHost(name, peers); got != want || err != nil {
			t.Errorf("%s is node %d (%v), want %d", name, got, err, want)
		}
	}
	for name, want := range map[string]string{
		"laptop": "does not end in", "7": "does not end in", "quorlog-": "does not end in", "quorlog-+1": "does not end in",
		"quorlog-99999999999": "does not end in", "log-3": "makes log-3 node 4, but --peers lists it as node 3",
		"log-4.west": "cannot tell node 5 from node 6",
	} {
		if _, err := idOfHost(name, peers); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if _, err := serveConfig(t, "--id", "1", "--id-from-hostname"); err == nil || !strings.Contains(err.Error(), "give one") {
		t.Errorf("with both flags: %v", err)
	}
}
