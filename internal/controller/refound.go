package controller

import (
	"slices"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// refound replaces, with an empty one, each group that a recovery has left an
// orphan. Such a group could never elect, so its partition, or its share of the
// consumer groups, would be unusable for ever. The new group has a new id, which
// no stale replica can share.
func (c *Controller) refound() (made engine.Change) {
	d := c.engine.Directory()
	if d.Recovered.ID == 0 {
		return made
	}
	placer, copies := newPlacer(d, c.up), map[*Topic]*Topic{}
	var topics change
	for _, id := range scattered(d) {
		old := d.Groups[id]
		if !old.IsOrphan() || len(made.PutGroups) == MaxNewPartitions {
			continue
		}
		fresh := d.NewGroup(made, old.Name, engine.Plan{Voters: placer.place(1, len(old.Voters))[0]})
		if fresh.IsOrphan() { // every survivor may still be marked as lost, from before
			fresh = d.NewGroup(made, old.Name, engine.Plan{Voters: append([]raft.NodeID{c.engine.Self().Node}, fresh.Voters[1:]...)})
		}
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
