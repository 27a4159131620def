package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

// A tally sums partitions. Offsets and Bytes are their leaders', so they leave out the Leaderless.
type tally struct {
	Partitions      int   `json:"partitions"`
	Leaderless      int   `json:"leaderless"`
	UnderReplicated int   `json:"under_replicated"`
	Offsets         int64 `json:"offsets"`
	Bytes           int64 `json:"bytes"`
}

func (t *tally) add(other tally) {
	t.Partitions += other.Partitions
	t.Leaderless += other.Leaderless
	t.UnderReplicated += other.UnderReplicated
	t.Offsets += other.Offsets
	t.Bytes += other.Bytes
}

type topicView struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	tally
	placement service.Placement
	extents   service.Extents
}

func (v *views) gatherTopics(ctx context.Context) ([]topicView, error) {
	extents := v.node.Extents(ctx)
	placements, err := v.node.Placements()
	topics := make([]topicView, len(placements))
	for i, placement := range placements {
		t := &topics[i]
		*t = topicView{Name: placement.Name, tally: tally{Partitions: len(placement.Partitions)}, placement: placement, extents: extents}
		for index, p := range placement.Partitions {
			if t.Replicas = max(t.Replicas, len(p.Replicas)); p.Leader < 0 {
				t.Leaderless++
			} else if placement.UnderReplicated[index] {
				t.UnderReplicated++
			}
			if extent := extents.Of(t.Name, int32(index)); extent != nil {
				t.Offsets, t.Bytes = t.Offsets+extent.End-extent.Start, t.Bytes+extent.Bytes
			}
		}
	}
	return topics, err
}

func (v *views) listTopics(ctx context.Context, who viewer, query url.Values) (any, error) {
	topics, err := v.topics(ctx)
	if err != nil {
		return nil, err
	}
	var rows []topicView
	matches, onlyTroubled := searcher(query), query.Has("troubled")
	for _, t := range topics {
		if matches(t.Name) && (!onlyTroubled || t.Leaderless+t.UnderReplicated > 0) && who.seesTopic(t.Name) {
			rows = append(rows, t)
		}
	}
	if query.Get("sort") == "size" {
		slices.SortStableFunc(rows, func(a, b topicView) int { return cmp.Compare(b.Bytes, a.Bytes) })
	}
	return pageOf(rows, query)
}

func (v *views) findTopic(ctx context.Context, name string) (topicView, error) {
	topics, err := v.topics(ctx)
	i, found := slices.BinarySearchFunc(topics, name, func(t topicView, name string) int { return cmp.Compare(t.Name, name) })
	if !found {
		return topicView{}, cmp.Or(err, refuse(http.StatusNotFound, "there is no topic %.300q", name))
	}
	return topics[i], nil
}

// In a partitionRow, Leader is -1 if there is none, and the offsets and Bytes if it did not answer.
type partitionRow struct {
	Partition int32        `json:"partition"`
	Leader    int32        `json:"leader"`
	Epoch     int32        `json:"epoch"`
	Replicas  []replicaRow `json:"replicas"`
	Start     int64        `json:"start,string"`
	End       int64        `json:"end,string"`
	Bytes     int64        `json:"bytes"`
}

type replicaRow struct {
	Node    int32 `json:"node"`
	InSync  bool  `json:"in_sync"`
	Offline bool  `json:"offline"`
	// Behind counts entries, each of which is one batch.
	Behind int64 `json:"behind"`
}

type topicPage struct {
	topicView
	Page     page[partitionRow] `json:"page"`
	Readable bool               `json:"readable"`
	// Configs are those that have been set. They are nil unless the viewer may describe them.
	Configs map[string]string `json:"configs"`
}

func (v *views) showTopic(ctx context.Context, who viewer, query url.Values) (any, error) {
	name := query.Get("topic")
	if err := who.need(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name); err != nil {
		return nil, err
	}
	topic, err := v.findTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	var rows []partitionRow
	for i, p := range topic.placement.Partitions {
		if !query.Has("troubled") || p.Leader < 0 || topic.placement.UnderReplicated[i] {
			rows = append(rows, partitionRow{Partition: int32(i)})
		}
	}
	shown := topicPage{topicView: topic, Readable: who.may(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name)}
	if shown.Page, err = pageOf(rows, query); err != nil {
		return nil, err
	}
	for i, row := range shown.Page.Rows {
		shown.Page.Rows[i] = topic.row(row.Partition)
	}
	if who.may(kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic, name) {
		shown.Configs = topic.placement.Configs
	}
	return shown, nil
}

func (t topicView) row(partition int32) partitionRow {
	p := t.placement.Partitions[partition]
	extent := cmp.Or(t.extents.Of(t.Name, partition), &service.Extent{Start: -1, End: -1, Bytes: -1})
	row := partitionRow{Partition: partition, Leader: p.Leader, Epoch: p.LeaderEpoch, Start: extent.Start, End: extent.End, Bytes: extent.Bytes}
	for _, node := range p.Replicas {
		row.Replicas = append(row.Replicas, replicaRow{
			Node: node, InSync: slices.Contains(p.InSync, node), Offline: slices.Contains(p.Offline, node), Behind: extent.Behind[node],
		})
	}
	return row
}
