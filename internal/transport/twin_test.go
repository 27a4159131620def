package transport

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func recordTwin(found chan error) func(*Config) {
	return func(cfg *Config) {
		cfg.Twin = func(cause error) {
			select {
			case found <- cause:
			default:
			}
		}
	}
}

func TestANewcomerWithARunningNodesIDIsToldSoAndDisturbsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		found := make(chan error, 1)
		a, b, twin := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b")), startNode(t, 2, w.at("twin"), recordTwin(found))
		connect(b, a)
		twin.list(a)
		chat(a, b, twinAfter+3*maxBackoff)
		if slices.Contains(a.history(), "lost 2") || slices.Contains(twin.history(), "connected 1") {
			t.Errorf("the twin took the node's place: %q", slices.Compact(a.history()))
		}
		if len(found) == 0 || !strings.Contains((<-found).Error(), "another running node has id 2") {
			t.Error("the twin was not told")
		}
	})
}

func TestARestartedNodeReplacesARunThatFellSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		found := make(chan error, 1)
		a, before := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"), recordTwin(found))
		connect(before, a)
		chat(a, before, time.Second)
		w.silent.Store(true)
		before.Close()
		w.silent.Store(false)

		after, began := startNode(t, 2, w.at("elsewhere"), recordTwin(found)), time.Now()
		connect(after, a)
		if waited := time.Since(began); waited > speakingFor+maxBackoff {
			t.Errorf("it waited %v", waited)
		}
		chat(a, after, 2*twinAfter)
		if len(found) > 0 || strings.Contains(after.logged(), "WARN") {
			t.Errorf("it was taken for a twin:\n%s", after.logged())
		}
	})
}

func TestANodeWhosePlaceWasTakenDuringAPauseOnlyWarns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		found := make(chan error, 1)
		a, b, twin := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"), recordTwin(found)), startNode(t, 2, w.at("twin"))
		connect(b, a)
		time.Sleep(2 * speakingFor)
		twin.list(a)
		chat(a, twin, 2*twinAfter)
		b.awaitWarning("another running node has id 2")
		if len(found) > 0 {
			t.Error("the node that came first was told to stop")
		}
	})
}
