package sim_test

import (
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestChangeThatOutlastsItsWaitKeepsItsGroupID(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1, Limits: engine.Limits{WriteTimeout: time.Second}}, func(s *script) {
		n := s.Node(1)
		n.StallDisk(true)
		n.Do(func(e *engine.Engine) {
			e.CreateGroup("first", engine.Plan{}, false, 100*time.Millisecond, func(error) {})
			e.CreateGroup("second", engine.Plan{}, false, 100*time.Millisecond, func(error) {})
		})
		s.RunFor(3 * time.Second)
		n.StallDisk(false)
		s.RunFor(time.Second)
		for _, name := range []string{"first", "second"} {
			record, _ := n.Engine().Directory().Group(name)
			s.want("the name of the group", record.Name, name)
		}
	})
}

func TestNodeJoinsThoughTheDirectorysLeaderIsNotInItsList(t *testing.T) {
	w := sim.NewWorld(1, sim.Config{Nodes: 4, Founders: 1})
	s := &script{World: w, t: t}
	for _, n := range w.Nodes()[:3] {
		n.Start()
	}
	w.RunFor(5 * time.Second)
	w.Node(1).Do(func(e *engine.Engine) {
		s.want("the transfer's error", e.Replica(engine.DirectoryGroup).Transfer(3), nil)
	})
	w.AwaitLeader(engine.DirectoryGroup, 3)
	w.Node(4).Start()
	w.Await("node 4 to join", 5*time.Second, w.Node(4).Engine().Ready)
}
