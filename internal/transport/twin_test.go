package transport

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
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

func TestANodeWhosePlaceWasTakenDuringAPauseGetsItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		found := make(chan error, 1)
		a, b, twin := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"), recordTwin(found)), startNode(t, 2, w.at("twin"))
		connect(b, a)
		time.Sleep(2 * speakingFor)
		twin.list(a)
		twin.awaitEvent("connected 1", 1)
		chat(a, b, 2*twinAfter)
		twin.awaitWarning("another running node has id 2")
		a.awaitEvent("frame 2", 1)
		if len(found) > 0 {
			t.Error("the node that came first was told to stop")
		}
	})
}

func TestARestartedNodeIsNotTakenForTheRunWhoseFramesAreStillBeingRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		found := make(chan error, 1)
		starved := func(cfg *Config) { cfg.Receive = func(raft.NodeID, []byte) { time.Sleep(100 * time.Millisecond) } }
		a, before := startNode(t, 1, w.at("a"), starved), startNode(t, 2, w.at("b"))
		connect(before, a)
		for range 80 {
			before.Send(1, nil)
		}
		_ = before.Close()

		after, began := startNode(t, 2, w.at("b"), recordTwin(found)), time.Now()
		after.list(a)
		after.awaitEvent("connected 1", 1)
		if waited := time.Since(began); waited > maxBackoff || len(found) > 0 {
			t.Errorf("it waited %v:\n%s", waited, after.logged())
		}
	})
}

func TestAPauseBetweenTwoRefusalsProvesNoTwin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		var s standing
		found := make(chan error, 1)
		n := startNode(t, 2, w.at("b"), recordTwin(found))
		for range 2 {
			_ = s.judge(n.Transport, 1, errTaken)
			time.Sleep(2 * twinAfter)
		}
		if len(found) > 0 {
			t.Error("it was told to stop")
		}
	})
}

func TestANodeThatHasLongServedIsNotStoppedByANewPeerThatMetItsTwinFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		found := make(chan error, 1)
		a, b := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"), recordTwin(found))
		connect(b, a)
		chat(a, b, twinAfter)
		c, twin := startNode(t, 3, w.at("c")), startNode(t, 2, w.at("twin"))
		connect(twin, c)
		b.list(a, c)
		chat(c, twin, 2*twinAfter)
		b.awaitWarning("another running node has id 2")
		if len(found) > 0 {
			t.Error("the node that came first was told to stop")
		}
	})
}

func TestANodeOfAnotherClusterIsNotToldThatItsIDIsTaken(t *testing.T) {
	for _, cluster := range []uint64{0, 7} {
		synctest.Test(t, func(t *testing.T) {
			var w network
			a, b := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"))
			a.SetCluster(cluster)
			connect(b, a)
			if a.isTaken(hello{from: 2, to: 1, cluster: 8}) || !a.isTaken(hello{from: 2, to: 1}) {
				t.Errorf("a node of cluster %d answers wrongly", cluster)
			}
		})
	}
}
