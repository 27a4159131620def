package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/raft"
)

// A joiner waits for the next generation. A newcomer is written only with that
// generation, so one that gives up before leaves nothing for others to wait for.
type joiner struct {
	profile
	response *kmsg.JoinGroupResponse
	// answer is nil for a client that has been promised an id, until expires.
	answer  func(*kerr.Error)
	expires raft.Time
}

// Join answers JoinGroup, which may take as long as a rebalance. It keeps nothing of the request but copies.
func (n *Node) Join(client Client, whole *kmsg.JoinGroupRequest, done func(*kmsg.JoinGroupResponse)) {
	r := &kmsg.JoinGroupRequest{Version: whole.Version, Group: whole.Group, MemberID: whole.MemberID, InstanceID: whole.InstanceID, ProtocolType: whole.ProtocolType}
	j := &joiner{response: kmsg.NewPtrJoinGroupResponse(), profile: profile{
		id: r.MemberID, instance: orEmpty(r.InstanceID), clientID: client.shortID(), host: client.Host,
		timeout: millis(whole.SessionTimeoutMillis), rebalance: millis(whole.RebalanceTimeoutMillis),
	}}
	if j.rebalance <= 0 { // as it is in version 0
		j.rebalance = j.timeout
	}
	for _, offered := range whole.Protocols[:min(len(whole.Protocols), maxProtocols+1)] {
		j.protocols = append(j.protocols, protocol{offered.Name, string(offered.Metadata)})
	}
	j.answer = func(err *kerr.Error) {
		response := j.response
		if err != nil {
			response = kmsg.NewPtrJoinGroupResponse()
			response.ErrorCode, response.Generation, response.MemberID = err.Code, -1, r.MemberID
			switch err {
			case kerr.MemberIDRequired:
				response.MemberID = j.id
			case kerr.NotCoordinator:
				response.MemberID = ""
			}
		}
		done(response)
	}
	switch {
	case r.Group == "":
		j.answer(kerr.InvalidGroupID)
	case j.timeout < minSession || j.timeout > maxSession:
		j.answer(kerr.InvalidSessionTimeout)
	case r.ProtocolType == "" || len(r.ProtocolType) > maxIDBytes || len(j.protocols) == 0:
		j.answer(kerr.InconsistentGroupProtocol)
	default:
		n.serve(&request{group: r.Group, answer: j.answer, decide: func(g *live) *kerr.Error { return g.join(j, r) }})
	}
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

func (g *live) join(j *joiner, r *kmsg.JoinGroupRequest) *kerr.Error {
	if g.phase != empty && g.protocolType != r.ProtocolType {
		return kerr.InconsistentGroupProtocol
	}
	m, former, refusal := g.predecessor(j, r)
	if refusal != nil {
		return refusal
	}
	if j.id == "" {
		j.id = g.newMemberID(cmp.Or(j.instance, j.clientID))
	}
	isGuest := g.kind == consumer && g.phase != empty
	var owned []partition
	if isGuest {
		var ok bool
		if j.profile, owned, ok = g.asGuest(j.profile); !ok {
			return kerr.InconsistentGroupProtocol
		}
	}
	if refusal := g.admit(&j.profile, former); refusal != nil {
		return refusal
	}
	if len(g.commonProtocols(&j.profile, former)) == 0 {
		return kerr.InconsistentGroupProtocol
	}
	switch {
	case m == nil && r.MemberID == "" && j.instance == "" && r.Version >= 4:
		if !isGuest {
			g.arrive(g.now())
		}
		g.park(&joiner{profile: profile{id: j.id}, expires: g.now() + j.timeout})
		return kerr.MemberIDRequired
	case isGuest:
		g.joinAsGuest(m, j, owned)
		return nil
	case m == nil:
		g.arrive(g.now())
		if former != nil && former.id != j.id {
			g.unpark(former.id, kerr.FencedInstanceID)
		}
	case m.id != j.id:
		if g.replace(m, j, r.Version) {
			return nil
		}
	case slices.Equal(m.protocols, j.protocols) && (g.phase == completing || g.phase == stable && g.leader != m.id):
		// It has missed an answer. Only a stable group's leader joins to ask for a rebalance.
		g.setProfile(j.profile)
		g.describeGeneration(j)
		return nil
	}
	if g.phase == empty {
		g.header = header{epoch: g.epoch, protocolType: r.ProtocolType}
	}
	g.park(j)
	g.prepare()
	g.advance()
	return errParked
}

// predecessor returns the member that a join repeats or replaces, and the
// profile that it does. A newcomer has no member, but may have joined before.
func (g *live) predecessor(j *joiner, r *kmsg.JoinGroupRequest) (*member, *profile, *kerr.Error) {
	m := g.static(j.instance)
	switch waiting := g.joiners[j.id]; {
	case j.id == "" && m == nil && j.instance != "":
		for _, other := range g.joiners {
			if other.instance == j.instance {
				return nil, &other.profile, nil
			}
		}
		return nil, nil, nil
	case j.id == "" && m == nil:
		return nil, nil, nil
	case j.id == "":
	case waiting != nil && g.member(j.id) == nil && waiting.instance == j.instance:
		return nil, &waiting.profile, nil
	default:
		var refusal *kerr.Error
		if m, refusal = g.identify(j.id, r.InstanceID); refusal != nil {
			return nil, nil, refusal
		}
		if j.instance = m.instance; m.speaks() != classic {
			return nil, nil, kerr.UnknownMemberID
		}
	}
	if waiting := g.joiners[m.id]; waiting != nil {
		return m, &waiting.profile, nil
	}
	return m, &m.profile, nil
}

// replace gives a static member's place to its next run, and reports whether
// the group can do without a rebalance.
func (g *live) replace(old *member, j *joiner, version int16) bool {
	g.dismiss(old, kerr.FencedInstanceID)
	g.remove(old)
	g.setStanding(g.setProfile(j.profile), old.standing)
	led := g.leader == old.id
	if led {
		h := g.header
		h.leader = j.id
		g.setHeader(h)
	}
	before, _ := g.classicTopics(&old.profile)
	after, _ := g.classicTopics(&j.profile)
	if g.phase != stable || g.chooseProtocol() != g.protocol || !slices.Equal(before, after) {
		return false
	}
	g.describeGeneration(j)
	if j.response.SkipAssignment = led; led && version < 9 {
		// It cannot be told to lead without assigning, so it is not told that it leads.
		j.response.LeaderID, j.response.Members = old.id, nil
	}
	return true
}

// classicTopics returns a member's subscription, if it is a Kafka consumer.
func (r *roster) classicTopics(p *profile) (topics []string, known bool) {
	metadata, _ := p.metadata(r.protocol)
	if r.protocolType != consumerType || len(metadata) < 2 {
		return nil, false
	}
	// Every version starts as version 0 does.
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(append([]byte{0, 0}, metadata[2:]...)) != nil {
		return nil, false
	}
	slices.Sort(subscription.Topics)
	return subscription.Topics, true
}

func (g *live) park(j *joiner) {
	g.unpark(j.id, kerr.RebalanceInProgress)
	if g.joiners == nil {
		g.joiners = map[string]*joiner{}
	}
	g.joiners[j.id] = j
	g.overlay.joinerBytes += j.size()
}

// unpark ends a join, if one waits.
func (g *live) unpark(id string, result *kerr.Error) {
	if j := g.joiners[id]; j != nil {
		delete(g.joiners, id)
		if g.overlay.joinerBytes -= j.size(); j.answer != nil {
			g.reply(j.answer, result)
		}
	}
}

func (g *live) joinerIDs() []string { return slices.Sorted(maps.Keys(g.joiners)) }

func (g *live) forgetPromises() {
	for id, j := range g.joiners {
		if j.answer == nil && j.expires <= g.now() {
			g.unpark(id, nil)
		}
	}
}

func (g *live) newcomers() (count int) {
	for id := range g.joiners {
		if g.member(id) == nil {
			count++
		}
	}
	return count
}
