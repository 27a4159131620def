package controller

import (
	"slices"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// refound replaces, with an empty one, each group that was only on disks which
// an operator has given up through engine.Recover. Such a group could never
// elect, so its partition, or its share of the consumer groups, would be
// unusable for ever. The new group has a new id, which no stale replica can share.
func (c *Controller) refound() (made engine.Change) {
	d, gone := c.engine.Directory(), map[raft.NodeID]bool{}
	for _, n := range d.Nodes {
		if c.engine.IsGone(n.Member) {
			gone[n.Node] = true
		}
	}
	if len(gone) == 0 {
		return made
	}
	survives := func(node raft.NodeID) bool { return !gone[node] }
	placer, copies := newPlacer(d, c.up), map[*Topic]*Topic{}
	var topics change
	for _, id := range scattered(d) {
		old := d.Groups[id]
		if slices.ContainsFunc(slices.Concat(old.Voters, old.Learners, old.Leaving), survives) || len(made.PutGroups) == MaxNewPartitions {
			continue
		}
		voters := placer.place(1, len(old.Voters))[0]
		if !slices.ContainsFunc(voters, survives) {
			continue
		}
		fresh := d.NewGroup(made, old.Name, engine.Plan{Voters: voters})
		made.DeleteGroups, made.PutGroups = append(made.DeleteGroups, id), append(made.PutGroups, fresh)
		if topic := c.byGroup[id]; topic != nil {
			if copies[topic] == nil {
				copies[topic] = new(*topic)
				copies[topic].Groups, topics.PutTopics = slices.Clone(topic.Groups), append(topics.PutTopics, copies[topic])
			}
			copies[topic].Groups[slices.Index(topic.Groups, id)] = fresh.ID
		}
	}
	if len(topics.PutTopics) > 0 {
		made.Extension = topics.encode()
	}
	return made
}
