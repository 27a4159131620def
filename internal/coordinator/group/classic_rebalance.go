package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// candidates yields the newest profile of each member and newcomer, in no order.
func (g *live) candidates(yield func(*profile) bool) {
	for _, m := range g.members {
		if g.joiners[m.id] == nil && !yield(&m.profile) {
			return
		}
	}
	for _, j := range g.joiners {
		if j.answer != nil && !yield(&j.profile) {
			return
		}
	}
}

// commonProtocols returns those of p's that all the classic candidates but one have too.
func (g *live) commonProtocols(p, except *profile) (names []string) {
	for _, offered := range p.protocols {
		names = append(names, offered.name)
	}
	for other := range g.candidates {
		names = slices.DeleteFunc(names, func(name string) bool {
			_, has := other.metadata(name)
			return !has && other != except && other.speaks() == classic
		})
	}
	return names
}

// chooseProtocol lets each member vote for its favourite among those that all have.
func (g *live) chooseProtocol() string {
	names, votes := g.commonProtocols(&g.members[0].profile, nil), map[string]int{}
	for _, m := range g.members {
		if i := slices.IndexFunc(m.protocols, func(p protocol) bool { return slices.Contains(names, p.name) }); i >= 0 {
			votes[m.protocols[i].name]++
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.MaxFunc(names, func(a, b string) int { return votes[a] - votes[b] })
}

func (g *live) rebalanceTimeout() (longest time.Duration) {
	for p := range g.candidates {
		longest = max(longest, p.rebalance)
	}
	return longest
}

// prepare starts a rebalance, unless one is at its start.
func (g *live) prepare() {
	if g.phase == preparing {
		return
	}
	for _, m := range g.members {
		g.endSync(m, kerr.RebalanceInProgress)
	}
	h := g.header
	h.phase, g.deadline = preparing, g.now()+g.rebalanceTimeout()
	g.setHeader(h)
}

// completeJoin starts the next generation, once every member has joined or the time is up.
func (g *live) completeJoin() {
	absent := func(m *member) bool { return g.joiners[m.id] == nil }
	if now := g.now(); now < g.deadline {
		if slices.ContainsFunc(g.members, absent) {
			g.wake(g.deadline)
			return
		}
		if now < g.ends() {
			g.wake(min(g.ends(), g.deadline))
			return
		}
	}
	for _, m := range slices.Clone(g.members) {
		if absent(m) && m.instance == "" { // a static member keeps its place for its session
			g.remove(m)
		}
	}
	var joined []*joiner
	for _, id := range g.joinerIDs() {
		if j := g.joiners[id]; j.answer != nil {
			joined = append(joined, j)
			g.setProfile(j.profile)
		}
	}
	if g.deadline = g.now() + g.rebalanceTimeout(); len(g.members) == 0 {
		g.becomeEmpty()
	}
	if len(joined) == 0 {
		return
	}
	h := g.header
	h.phase, h.epoch, h.protocol = completing, h.epoch+1, g.chooseProtocol()
	if g.joiners[h.leader] == nil {
		h.leader = joined[0].id
	}
	g.setHeader(h)
	g.gathering = gathering{}
	for _, j := range joined {
		g.describeGeneration(j)
		g.unpark(j.id, nil)
	}
}

func (g *live) describeGeneration(j *joiner) {
	r := j.response
	r.Generation, r.ProtocolType, r.Protocol, r.LeaderID, r.MemberID = g.epoch, new(g.protocolType), new(g.protocol), g.leader, j.id
	if j.id != g.leader {
		return
	}
	for _, m := range g.members {
		metadata, _ := m.metadata(g.protocol)
		r.Members = append(r.Members, kmsg.JoinGroupResponseMember{MemberID: m.id, InstanceID: nullable(m.instance), ProtocolMetadata: []byte(metadata)})
	}
}
