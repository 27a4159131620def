package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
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

func TestRequestsForDifferentGroupsShareAnEntry(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 3}, func(s *script) {
		const groups = 300
		directory := s.Node(1).Engine().Directory()
		// Every node asks the same of every group at once.
		entriesFor := func(ask func(e *engine.Engine, name string, done func(error))) raft.Index {
			log := s.Node(1).Engine().Replica(engine.DirectoryGroup)
			before, answered := log.Applied(), 0
			for _, n := range s.Nodes() {
				n.Do(func(e *engine.Engine) {
					for i := range groups {
						ask(e, fmt.Sprint("many-", i), func(err error) {
							s.want("a request's error", err, nil)
							answered++
						})
					}
				})
			}
			s.Await("the answers", 20*time.Second, func() bool { return answered == 3*groups })
			return log.Applied() - before
		}
		others := len(directory.Groups)
		entries := entriesFor(func(e *engine.Engine, name string, done func(error)) {
			e.CreateGroup(name, engine.Plan{}, false, 20*time.Second, done)
		})
		ids, firstVoters := map[string]raft.GroupID{}, map[raft.NodeID]int{}
		for id, g := range directory.Groups {
			if strings.HasPrefix(g.Name, "many-") {
				ids[g.Name] = id
				firstVoters[g.Voters[0]]++
			}
		}
		s.want("the groups, and their names", [2]int{len(directory.Groups) - others, len(ids)}, [2]int{groups, groups})
		s.want("the groups that node 1 is to lead", firstVoters[1], groups/3)
		entries += entriesFor(func(e *engine.Engine, name string, done func(error)) { e.DeleteGroup(ids[name], 20*time.Second, done) })
		s.want("the groups that are left", len(directory.Groups), others)
		if entries > groups/10 {
			t.Errorf("%d groups took %d entries to create and delete", groups, entries)
		}
	})
}
