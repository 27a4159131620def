package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
)

// glancedPerTurn bounds the groups, members and offsets that are copied while writes wait.
const glancedPerTurn = 10_000

// A GroupProgress is how far a consumer group has read.
type GroupProgress struct {
	// ID is bytes, since JSON would change a string that is not UTF-8.
	ID          []byte
	State, Kind string
	Coordinator int32
	MemberCount int
	// Topics are in order of name.
	Topics []TopicLag
	// Members and Positions are given only by Service.GroupProgress.
	Members   []group.GlancedMember `json:",omitempty"`
	Positions []Position            `json:",omitempty"`
}

// A TopicLag sums a group's lag over a topic.
type TopicLag struct {
	Topic string
	Lag   int64
	// Partial is set if that leaves out a partition whose leader did not answer.
	Partial bool `json:",omitempty"`
}

// A Position is a partition for which a group has an offset or a member. Each number is -1 if there is none.
type Position struct {
	Topic               string
	Partition           int32
	Committed, End, Lag int64
	// Member is an index of Members.
	Member int
}

// ServedGroups returns the progress of the groups that this node coordinates, in no order.
func (s *Service) ServedGroups(ctx context.Context) (groups []GroupProgress, err error) {
	var ids []string
	if err := s.look(func() { ids = s.groups().Served() }); err != nil || len(ids) == 0 {
		return nil, err
	}
	extents := s.Extents(ctx)
	for len(ids) > 0 {
		glances := map[string]group.Glance{}
		err := s.look(func() {
			for work := 0; len(ids) > 0 && work < glancedPerTurn; ids = ids[1:] {
				if glance, served := s.groups().Glance(ids[0]); served {
					glances[ids[0]], work = glance, work+1+len(glance.Members)+len(glance.Offsets)
				}
			}
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for id, glance := range glances {
			progress := s.progress(id, glance, extents)
			progress.Members, progress.Positions = nil, nil
			groups = append(groups, progress)
		}
	}
	return groups, nil
}

func (s *Service) progress(id string, glance group.Glance, extents Extents) GroupProgress {
	g := GroupProgress{
		ID: []byte(id), State: glance.State, Kind: glance.Kind, Coordinator: s.id,
		MemberCount: len(glance.Members), Members: glance.Members, Positions: positions(glance, extents),
	}
	for _, p := range g.Positions {
		if len(g.Topics) == 0 || g.Topics[len(g.Topics)-1].Topic != p.Topic {
			g.Topics = append(g.Topics, TopicLag{Topic: p.Topic})
		}
		sum := &g.Topics[len(g.Topics)-1]
		sum.Lag, sum.Partial = sum.Lag+max(p.Lag, 0), sum.Partial || p.Lag < 0
	}
	return g
}

// positions counts a partition that has a member and no offset from its start, or a consumer that has never committed would show no lag.
func positions(glance group.Glance, extents Extents) []Position {
	type place struct {
		topic     string
		partition int32
	}
	all, at := make([]Position, 0, len(glance.Offsets)), map[place]int{}
	for i, o := range glance.Offsets {
		all = append(all, Position{Topic: o.Topic, Partition: o.Partition, Committed: max(o.Offset, -1), Member: -1})
		at[place{o.Topic, o.Partition}] = i
	}
	for member, m := range glance.Members {
		for topic, partition := range m.Assigned {
			if i, known := at[place{topic, partition}]; known {
				all[i].Member = member
			} else if extents.Of(topic, partition) != nil {
				at[place{topic, partition}] = len(all)
				all = append(all, Position{Topic: topic, Partition: partition, Committed: -1, Member: member})
			}
		}
	}
	for i := range all {
		p := &all[i]
		p.End, p.Lag = -1, -1
		if extent := extents.Of(p.Topic, p.Partition); extent != nil {
			p.End, p.Lag = extent.End, max(0, extent.End-max(p.Committed, extent.Start))
		}
	}
	slices.SortFunc(all, func(a, b Position) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return all
}

var groupsQuery = NewQuery("groups", func(s *Service, ctx context.Context, _ struct{}) ([]GroupProgress, error) {
	return s.ServedGroups(ctx)
})

// Groups returns the progress of the cluster's groups, by id. It reports false if a coordinator's are missing.
func (s *Service) Groups(ctx context.Context) (groups []GroupProgress, whole bool) {
	answers := groupsQuery.AskAll(ctx, s, struct{}{})
	leaders := s.groupCoordinators()
	for node, served := range answers {
		for _, g := range served {
			if leaders[coordinator.Groups.NameOf(string(g.ID))] == node {
				groups = append(groups, g)
			}
		}
	}
	slices.SortFunc(groups, func(a, b GroupProgress) int { return slices.Compare(a.ID, b.ID) })
	for _, leader := range leaders {
		if _, answered := answers[leader]; !answered {
			return groups, false
		}
	}
	return groups, true
}

// groupCoordinators returns the leader, or -1, of each that exists.
func (s *Service) groupCoordinators() map[string]int32 {
	leaders := map[string]int32{}
	_ = s.look(func() { // a node that has stopped knows of none
		for _, name := range coordinator.Groups {
			if record, exists := s.engine.Directory().Group(name); exists {
				leaders[name] = s.leaderOf(record.ID)
			}
		}
	})
	return leaders
}

var groupQuery = NewQuery("group", func(s *Service, ctx context.Context, id []byte) (*GroupProgress, error) {
	var glance group.Glance
	served := false
	if err := s.look(func() { glance, served = s.groups().Glance(string(id)) }); err != nil || !served {
		return nil, err
	}
	return new(s.progress(string(id), glance, s.Extents(ctx))), nil
})

// GroupProgress asks a group's coordinator. It returns nil if there is no such group.
func (s *Service) GroupProgress(ctx context.Context, id string) (*GroupProgress, error) {
	switch leader, exists := s.groupCoordinators()[coordinator.Groups.NameOf(id)]; {
	case !exists:
		return nil, nil
	case leader < 0:
		return nil, errors.New(errNoCoordinator.Description)
	default:
		return groupQuery.Ask(ctx, s, leader, []byte(id))
	}
}
