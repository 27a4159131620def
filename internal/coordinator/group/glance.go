package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/quorlog/quorlog/internal/coordinator"
)

// A Glance is a group's committed state, for people to look at: no majority has confirmed that it is the latest.
type Glance struct {
	State, Kind string
	Members     []GlancedMember
	// Offsets are in no order.
	Offsets []GlancedOffset
}

// A GlancedMember is a member of a Glance.
type GlancedMember struct {
	ID, ClientID, Host string
	// assignment is in the classic protocol's form, and empty unless the members are consumers.
	assignment string
}

// A GlancedOffset is a committed offset of a Glance.
type GlancedOffset struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Assigned yields the member's partitions, on any goroutine. A classic group's leader may assign any
// bytes, so it does without kmsg, which allocates for a count before it has seen the items.
func (m GlancedMember) Assigned(yield func(topic string, partition int32) bool) {
	r := kbin.Reader{Src: []byte(m.assignment)}
	r.Int16() // the version
	for topics := r.ArrayLen(); topics > 0 && r.Ok(); topics-- {
		topic := r.String()
		for partitions := r.ArrayLen(); partitions > 0; partitions-- {
			if partition := r.Int32(); !r.Ok() || !yield(topic, partition) {
				return
			}
		}
	}
}

// Served returns the groups of the coordinators that this node leads, in no order.
func (n *Node) Served() (ids []string) {
	for _, c := range n.coordinators {
		if c != nil && c.desk.Serving() {
			ids = slices.AppendSeq(ids, maps.Keys(c.groups))
		}
	}
	return ids
}

// Glance reports false unless the group exists, and this node leads its coordinator.
func (n *Node) Glance(id string) (Glance, bool) {
	c := n.coordinators[coordinator.IndexOf(id)]
	if c == nil || !c.desk.Serving() || c.groups[id] == nil {
		return Glance{}, false
	}
	g := c.groups[id]
	glance := Glance{State: g.stateName(), Kind: kindNames[g.kind]}
	for _, m := range g.members {
		member := GlancedMember{ID: m.id, ClientID: m.clientID, Host: m.host}
		if g.kind == consumer {
			member.assignment = string(n.classicAssignment(m))
		} else if g.protocolType == "consumer" && g.phase == stable {
			member.assignment = m.assignment
		}
		glance.Members = append(glance.Members, member)
	}
	for topicID, offsets := range g.offsets {
		if topic := n.topics.Topic("", topicID); topic != nil {
			for index, o := range offsets {
				glance.Offsets = append(glance.Offsets, GlancedOffset{Topic: topic.Name, Partition: index, Offset: o.offset})
			}
		}
	}
	return glance, true
}
