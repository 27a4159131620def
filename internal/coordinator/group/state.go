package group

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/raft"
)

// state is what the committed entries add up to.
type state struct {
	groups map[string]*group
	// directory is the newest index of the directory that a decision has read.
	// A leader whose copy is older would take new topics for deleted ones.
	directory raft.Index
	// bytes estimates the memory of the groups.
	bytes int
}

type group struct {
	roster
	// offsets go by a topic's id, so a later topic of the same name has none.
	offsets map[uuid.UUID]map[int32]offset
	// pending are the offsets of open transactions. Each partition's are in the
	// order of their writing, and all were written after its committed one.
	pending     map[partition][]pendingOffset
	offsetBytes int
}

type offset struct {
	offset      int64
	leaderEpoch int32
	metadata    string
	lifetime
}

// A lifetime is when an offset was committed, and how long its client asked to
// have it kept, or zero. Both are in milliseconds.
type lifetime struct{ since, keep int64 }

// undated stands for the time of a leader whose clock is in doubt.
const undated = 0

// A roster is a group without its offsets.
type roster struct {
	header
	// members are in order of id.
	members     []*member
	memberBytes int
}

// A kind is a group's protocol, or a member's. The values are Kafka's for a member's type.
type kind uint8

const (
	classic  kind = 0
	consumer kind = 1
)

// A phase is how far a classic group is through a rebalance. A consumer group
// is only ever empty or stable: each member goes at its own pace.
type phase uint8

const (
	empty      phase = 0
	preparing  phase = 1
	completing phase = 2
	stable     phase = 3
)

type header struct {
	kind  kind
	phase phase
	// epoch is a classic group's generation, or a consumer group's epoch.
	epoch int32
	// protocol is the chosen assignor. The type is empty if no member ever joined.
	protocolType, protocol string
	leader                 string
	emptySince             int64
	// assignedEpoch is the epoch for which a consumer group's targets were made,
	// and topics a hash of the topics that they were made from.
	assignedEpoch int32
	topics        uint64
}

// The slices in a member never change, so copies share them.
type member struct {
	profile
	standing
	session
}

// A profile is what a member says of itself.
type profile struct {
	id, instance       string
	clientID, host     string
	timeout, rebalance time.Duration
	// protocols are a classic member's, in its order of preference.
	protocols []protocol
	// The rest is for a consumer group. The topics are sorted.
	topics                  []string
	pattern, assignor, rack string
	// user, if set, limits the pattern to the topics that it may describe from the host.
	user string
}

type protocol struct{ name, metadata string }

// A standing is what a member has been given.
type standing struct {
	// assignment is for a classic group, and the rest for a consumer group.
	assignment string
	// previous is the epoch that the member had when it was given this one.
	epoch, previous int32
	// target is what it should come to own, and grants what it may own now. Both are sorted.
	target []partition
	grants []grant
}

type partition struct {
	topic uuid.UUID
	index int32
}

func (p partition) compare(other partition) int {
	return cmp.Or(bytes.Compare(p.topic[:], other.topic[:]), cmp.Compare(p.index, other.index))
}

func contains(sorted []partition, p partition) bool {
	_, found := slices.BinarySearchFunc(sorted, p, partition.compare)
	return found
}

// A grant keeps a partition from every other member.
type grant struct {
	partition
	// since is the member's epoch when it was given the partition.
	since int32
	// revoked is set once the member has been asked to let go.
	revoked bool
}

func (s *standing) grant(p partition) (grant, bool) {
	if i, found := slices.BinarySearchFunc(s.grants, p, grant.compare); found {
		return s.grants[i], true
	}
	return grant{}, false
}

func (s *standing) revoking() bool {
	return slices.ContainsFunc(s.grants, func(g grant) bool { return g.revoked })
}

// assigned returns the grants that are not revoked.
func (s *standing) assigned() (partitions []partition) {
	for _, g := range s.grants {
		if !g.revoked {
			partitions = append(partitions, g.partition)
		}
	}
	return partitions
}

func (s *standing) equal(other *standing) bool {
	return s.assignment == other.assignment && s.epoch == other.epoch && s.previous == other.previous &&
		slices.Equal(s.target, other.target) && slices.Equal(s.grants, other.grants)
}

func (s *standing) size() int {
	return len(s.assignment) + itemCostBytes*(len(s.target)+len(s.grants))
}

func (p *profile) equal(other *profile) bool {
	return p.id == other.id && p.instance == other.instance && p.clientID == other.clientID && p.host == other.host &&
		p.timeout == other.timeout && p.rebalance == other.rebalance && p.rack == other.rack && p.user == other.user &&
		slices.Equal(p.protocols, other.protocols) && p.subscribesAs(other)
}

func (p *profile) subscribesAs(other *profile) bool {
	return p.assignor == other.assignor && slices.Equal(p.topics, other.topics) &&
		p.search() == other.search()
}

func (p *profile) metadata(name string) (string, bool) {
	for _, offered := range p.protocols {
		if offered.name == name {
			return offered.metadata, true
		}
	}
	return "", false
}

func (p *profile) size() int {
	size := memberCostBytes + len(p.id) + len(p.instance) + len(p.clientID) + len(p.pattern) + len(p.rack) + len(p.user)
	for _, offered := range p.protocols {
		size += itemCostBytes + len(offered.name) + len(offered.metadata)
	}
	for _, topic := range p.topics {
		size += itemCostBytes + len(topic)
	}
	return size
}

func (r *roster) search(id string) (int, bool) {
	return slices.BinarySearchFunc(r.members, id, func(m *member, id string) int { return strings.Compare(m.id, id) })
}

func (r *roster) member(id string) *member {
	if i, found := r.search(id); found {
		return r.members[i]
	}
	return nil
}

// static returns the member with an instance id, or nil.
func (r *roster) static(instance string) *member {
	if instance == "" {
		return nil
	}
	for _, m := range r.members {
		if m.instance == instance {
			return m
		}
	}
	return nil
}

func (r *roster) putProfile(p profile) *member {
	i, found := r.search(p.id)
	if found {
		r.memberBytes -= r.members[i].profile.size()
	} else {
		r.members = slices.Insert(r.members, i, new(member))
	}
	r.members[i].profile, r.memberBytes = p, r.memberBytes+p.size()
	return r.members[i]
}

func (r *roster) putStanding(m *member, s standing) {
	r.memberBytes += s.size() - m.standing.size()
	m.standing = s
}

func (r *roster) dropMember(m *member) {
	i, _ := r.search(m.id)
	r.members, r.memberBytes = slices.Delete(r.members, i, i+1), r.memberBytes-m.profile.size()-m.standing.size()
}

func (r *roster) clone() roster {
	copied := *r
	copied.members = make([]*member, len(r.members))
	for i, m := range r.members {
		copied.members[i] = new(*m)
	}
	return copied
}

func (g *group) putOffset(p partition, o offset) {
	offsets := g.offsets[p.topic]
	if offsets == nil {
		offsets = map[int32]offset{}
		g.offsets[p.topic] = offsets
	}
	if old, found := offsets[p.index]; found {
		g.offsetBytes -= offsetCostBytes + len(old.metadata)
	}
	offsets[p.index], g.offsetBytes = o, g.offsetBytes+offsetCostBytes+len(o.metadata)
}

func (g *group) dropOffset(p partition) {
	offsets := g.offsets[p.topic]
	if old, found := offsets[p.index]; found {
		g.offsetBytes -= offsetCostBytes + len(old.metadata)
	}
	if delete(offsets, p.index); len(offsets) == 0 {
		delete(g.offsets, p.topic)
	}
}

// date gives a time to all that has none.
func (g *group) date(now int64) {
	for _, offsets := range g.offsets {
		for index, o := range offsets {
			if o.since == undated {
				o.since = now
				offsets[index] = o
			}
		}
	}
}

func (g *group) size() int {
	return groupCostBytes + len(g.protocolType) + g.memberBytes + g.offsetBytes
}
