package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

// maxNamedTopics is how many of a group's topics its row names.
const maxNamedTopics = 4

type groupsView struct {
	groups []service.GroupProgress
	whole  bool
}

func (v *views) gatherGroups(ctx context.Context) (view groupsView, _ error) {
	view.groups, view.whole = v.node.Groups(ctx)
	return view, nil
}

// A groupRow counts only the topics that the viewer may see.
type groupRow struct {
	ID string `json:"id"`
	// Escaped is the id for a URL, since it may not be UTF-8.
	Escaped     string   `json:"escaped"`
	State       string   `json:"state"`
	Kind        string   `json:"kind"`
	Coordinator int32    `json:"coordinator"`
	Members     int      `json:"members"`
	TopicCount  int      `json:"topic_count"`
	Topics      []string `json:"topics"`
	Lag         int64    `json:"lag"`
	Partial     bool     `json:"partial"`
}

func newGroupRow(g *service.GroupProgress, who viewer) groupRow {
	row := groupRow{
		ID: string(g.ID), Escaped: url.QueryEscape(string(g.ID)), State: g.State, Kind: g.Kind,
		Coordinator: g.Coordinator, Members: g.MemberCount, Topics: []string{},
	}
	for _, t := range g.Topics {
		if !who.seesTopic(t.Topic) {
			continue
		}
		if row.TopicCount++; row.TopicCount <= maxNamedTopics {
			row.Topics = append(row.Topics, t.Topic)
		}
		row.Lag, row.Partial = row.Lag+t.Lag, row.Partial || t.Partial
	}
	return row
}

type groupsPage struct {
	page[groupRow]
	// Whole is false if a coordinator did not answer.
	Whole bool `json:"whole"`
}

func (v *views) listGroups(ctx context.Context, who viewer, query url.Values) (any, error) {
	view, err := v.groups(ctx)
	if err != nil {
		return nil, err
	}
	var rows []groupRow
	matches := searcher(query)
	for i, g := range view.groups {
		if id := string(g.ID); matches(id) && who.seesGroup(id) {
			rows = append(rows, newGroupRow(&view.groups[i], who))
		}
	}
	if query.Get("sort") == "lag" {
		slices.SortStableFunc(rows, func(a, b groupRow) int { return cmp.Compare(b.Lag, a.Lag) })
	}
	listed, err := pageOf(rows, query)
	return groupsPage{listed, view.whole}, err
}

type groupPage struct {
	groupRow
	// Roster is the first page of the members.
	Roster []memberRow       `json:"roster"`
	Page   page[positionRow] `json:"page"`
}

type memberRow struct {
	ID         string `json:"id"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
}

// A positionRow is a service.Position. Member is its client's id and host.
type positionRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed,string"`
	End       int64  `json:"end,string"`
	Lag       int64  `json:"lag"`
	Member    string `json:"member"`
}

func (v *views) showGroup(ctx context.Context, who viewer, query url.Values) (any, error) {
	id := query.Get("group")
	if err := who.need(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, id); err != nil {
		return nil, err
	}
	g, err := v.node.GroupProgress(ctx, id)
	if g == nil {
		return nil, cmp.Or(err, refuse(http.StatusNotFound, "there is no group %.300q", id))
	}
	roster := make([]memberRow, len(g.Members))
	for i, m := range g.Members {
		roster[i] = memberRow{ID: m.ID, ClientID: m.ClientID, Host: strings.TrimPrefix(m.Host, "/")}
	}
	var rows []positionRow
	for _, p := range g.Positions {
		if !who.seesTopic(p.Topic) {
			continue
		}
		row := positionRow{Topic: p.Topic, Partition: p.Partition, Committed: p.Committed, End: p.End, Lag: p.Lag}
		if p.Member >= 0 {
			m := &roster[p.Member]
			row.Member, m.Partitions = m.ClientID+" at "+m.Host, m.Partitions+1
		}
		rows = append(rows, row)
	}
	if query.Get("sort") == "lag" {
		slices.SortStableFunc(rows, func(a, b positionRow) int { return cmp.Compare(b.Lag, a.Lag) })
	}
	shown := groupPage{groupRow: newGroupRow(g, who), Roster: roster[:min(len(roster), pageRows)]}
	shown.Page, err = pageOf(rows, query)
	return shown, err
}
