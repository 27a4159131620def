package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// consumerType is the protocol type of Kafka's consumers.
const consumerType = "consumer"

// The epochs with a special meaning in a heartbeat.
const (
	joining = 0
	leaving = -1
	// away is a static member that has left, and whose place is kept for its session.
	away = -2
)

// A member learns of a change only in the answer to a heartbeat. So it is asked
// to send them briskly while its group changes, and for a little after.
const (
	restingInterval = 2 * time.Second
	briskInterval   = 50 * time.Millisecond
	// briskPerMember slows a large group, which thus sends about 2,000 a second, and at most four times that.
	briskPerMember = 500 * time.Microsecond
	briskFor       = time.Second
)

// A beat is a ConsumerGroupHeartbeat, and its answer.
type beat struct {
	*kmsg.ConsumerGroupHeartbeatRequest
	client Client
	// owned is sorted. It is nil if the member does not say.
	owned    []partition
	response *kmsg.ConsumerGroupHeartbeatResponse
}

// ConsumerHeartbeat answers ConsumerGroupHeartbeat, which is all of KIP-848 that a member needs.
func (n *Node) ConsumerHeartbeat(client Client, r *kmsg.ConsumerGroupHeartbeatRequest, done func(*kmsg.ConsumerGroupHeartbeatResponse)) {
	b := &beat{ConsumerGroupHeartbeatRequest: r, client: client, response: kmsg.NewPtrConsumerGroupHeartbeatResponse()}
	answer := func(err *kerr.Error) {
		if err != nil {
			b.response = kmsg.NewPtrConsumerGroupHeartbeatResponse()
			b.response.ErrorCode, b.response.ErrorMessage = err.Code, new(err.Description)
		}
		done(b.response)
	}
	if refusal := b.check(); refusal != nil {
		answer(refusal)
		return
	}
	if r.Topics != nil {
		b.owned = []partition{}
	}
	for _, topic := range r.Topics {
		for _, index := range topic.Partitions {
			b.owned = append(b.owned, partition{topic.TopicID, index})
		}
	}
	slices.SortFunc(b.owned, partition.compare)
	n.serve(&request{group: r.Group, answer: answer, decide: func(g *live) *kerr.Error {
		refusal := g.beat(b)
		if refusal != nil || len(g.overlay.records) > 0 || b.response.Assignment != nil || r.MemberEpoch < 0 {
			return refusal
		}
		answer(nil) // It tells the member nothing new.
		return errAnswered
	}})
}

func (b *beat) check() *kerr.Error {
	invalid := func(reason string) *kerr.Error { return kafkaerr.New(kerr.InvalidRequest, "%s", reason) }
	switch assignor := b.ServerAssignor; {
	case b.Group == "":
		return invalid("the group id is empty")
	case b.MemberID == "" && (b.Version >= 1 || b.MemberEpoch != joining):
		return invalid("the member id is empty")
	case b.InstanceID != nil && *b.InstanceID == "", b.RackID != nil && *b.RackID == "":
		return invalid("the instance id or the rack is empty")
	case b.MemberEpoch < away, b.MemberEpoch == away && b.InstanceID == nil:
		return invalid("the member epoch is not valid")
	case assignor != nil && assignors[*assignor] == nil:
		return kafkaerr.New(kerr.UnsupportedAssignor, "the assignor %.64q is not known: use uniform or range", *assignor)
	case len(orEmpty(b.SubscribedTopicRegex)) > maxPatternBytes:
		return kafkaerr.New(kerr.InvalidRegularExpression, "a regular expression takes at most %d bytes", maxPatternBytes)
	case b.MemberEpoch != joining:
		return nil
	case b.RebalanceTimeoutMillis < 0:
		return invalid("a member that joins must give its rebalance timeout")
	case b.Topics == nil || len(b.Topics) > 0:
		return invalid("a member that joins must say that it owns no partitions")
	case b.SubscribedTopicNames == nil && b.SubscribedTopicRegex == nil:
		return invalid("a member that joins must give its topics or a regular expression")
	}
	return nil
}

func (g *live) beat(b *beat) *kerr.Error {
	m, refusal := g.sender(b)
	if refusal != nil {
		return refusal
	}
	if b.MemberEpoch < 0 {
		g.part(m, b)
		return nil
	}
	if m, refusal = g.update(m, b); refusal != nil {
		return refusal
	}
	if g.checked != g.coordinator.node.directoryIndex() {
		g.advance()
	}
	g.reconcile(m, b.MemberEpoch, b.ownedAtMost(m))
	if b.owned != nil {
		m.agrees = slices.Equal(b.owned, m.assigned())
	}
	r := b.response
	r.MemberID, r.MemberEpoch, r.HeartbeatIntervalMillis = new(m.id), m.epoch, int32(g.interval(m).Milliseconds())
	// A client sends every field again after any failure, which may have lost an answer.
	if full := b.RebalanceTimeoutMillis >= 0 && b.owned != nil; full || !m.agrees || m.epoch != b.MemberEpoch {
		r.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topic, indexes := range byTopic(m.assigned()) {
			r.Assignment.Topics = append(r.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: indexes})
		}
	}
	return nil
}

// ownedAtMost returns the partitions beyond which a member owns none, or nil if
// that is not known. A client reports one assignment while it takes up the next,
// so it must hear of a revocation before its report can confirm one. But if it
// already has just what it is to keep, it would see no change and never report.
func (b *beat) ownedAtMost(m *member) []partition {
	if b.owned == nil || b.MemberEpoch == joining || m.revoking() {
		return b.owned
	}
	kept := slices.DeleteFunc(m.assigned(), func(p partition) bool { return !contains(m.target, p) })
	if slices.Equal(b.owned, kept) {
		return b.owned
	}
	return nil
}

// sender returns the member that a heartbeat is from or takes the place of. It
// returns nil for a newcomer.
func (g *live) sender(b *beat) (*member, *kerr.Error) {
	if b.MemberEpoch == joining {
		m, holder := g.member(b.MemberID), g.static(orEmpty(b.InstanceID))
		switch {
		case holder == nil || holder == m:
			return m, nil
		case m != nil, holder.epoch != away && holder.speaks() == consumer: // a classic one leaves without a word
			return nil, kafkaerr.New(kerr.UnreleasedInstanceID, "another member has this instance id, until it leaves or its session ends")
		}
		return holder, nil
	}
	m, refusal := g.identify(b.MemberID, b.InstanceID)
	if refusal == nil && m.speaks() != consumer {
		return nil, kerr.UnknownMemberID
	}
	if refusal != nil || b.MemberEpoch < 0 || b.MemberEpoch == m.epoch {
		return m, refusal
	}
	// The answer that raised its epoch may have been lost.
	if b.MemberEpoch != m.previous || slices.ContainsFunc(b.owned, func(p partition) bool { _, has := m.grant(p); return !has }) {
		return nil, kafkaerr.New(kerr.FencedMemberEpoch, "the member's epoch is %d, not %d: it must give up its partitions and join again", m.epoch, b.MemberEpoch)
	}
	return m, nil
}

func (g *live) part(m *member, b *beat) {
	b.response.MemberID, b.response.MemberEpoch = new(m.id), b.MemberEpoch
	if b.MemberEpoch == leaving {
		g.expel(m, nil)
		g.advance()
		return
	}
	s := standing{epoch: away, target: m.target}
	for _, p := range m.assigned() {
		s.grants = append(s.grants, grant{partition: p})
	}
	m.heard = g.now()
	g.setStanding(m, s)
}

// update takes in what a heartbeat says of its member. A field that is null has not changed.
func (g *live) update(m *member, b *beat) (*member, *kerr.Error) {
	var p profile
	var old *profile
	if m != nil {
		old = &m.profile
	}
	if b.MemberEpoch != joining {
		p = *old
	} else if p.id, p.instance = b.MemberID, orEmpty(b.InstanceID); p.id == "" {
		p.id = g.newMemberID(b.client.shortID())
	}
	p.clientID, p.host, p.user, p.timeout = b.client.shortID(), b.client.Host, b.client.User, g.coordinator.node.options.Session
	if b.RebalanceTimeoutMillis >= 0 {
		p.rebalance = millis(b.RebalanceTimeoutMillis)
	}
	if b.SubscribedTopicNames != nil {
		p.topics = slices.Compact(slices.Sorted(slices.Values(b.SubscribedTopicNames)))
	}
	for field, value := range map[*string]*string{&p.pattern: b.SubscribedTopicRegex, &p.assignor: b.ServerAssignor, &p.rack: b.RackID} {
		if value != nil {
			*field = *value
		}
	}
	if old != nil && old.equal(&p) {
		m.heard = g.now()
		return m, nil
	}
	if _, err := compilePattern(p.pattern); err != nil {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "%.500q", err.Error())
	}
	if refusal := g.admit(&p, old); refusal != nil {
		return nil, refusal
	}
	if g.phase == empty {
		// Members wait for their first targets in an epoch of its own, since 0 means joining.
		g.setHeader(header{kind: consumer, phase: stable, protocolType: consumerType, epoch: g.epoch + 1, assignedEpoch: g.epoch + 1})
	} else if g.kind == classic {
		if refusal := g.upgrade(); refusal != nil {
			return nil, refusal
		}
	}
	return g.enrol(m, p), nil
}

// enrol gives a profile to a member, to the next run of a static one, or to a newcomer if m is nil.
func (g *live) enrol(m *member, p profile) *member {
	if m == nil || !m.subscribesAs(&p) {
		g.unsettle()
	}
	if m == nil || m.id == p.id {
		return g.setProfile(p)
	}
	g.remove(m)
	next := g.setProfile(p)
	g.setStanding(next, m.standing)
	return next
}

// reconcile moves a member toward its target. It first lets go of what it
// should not own; only then does it enter the target's epoch, and get each new
// partition as the last owner lets go. The member has said that it is in an
// epoch, and what it owns unless that is nil.
func (g *live) reconcile(m *member, epoch int32, owned []partition) {
	if g.reached(m) {
		return
	}
	mayOwn := func(each grant) bool { return owned == nil || contains(owned, each.partition) }
	if slices.ContainsFunc(m.grants, func(each grant) bool { return each.revoked && mayOwn(each) }) {
		return
	}
	next := standing{epoch: m.epoch, previous: m.previous, target: m.target}
	for _, each := range m.grants {
		if unwanted := !contains(m.target, each.partition); !each.revoked && (!unwanted || mayOwn(each)) {
			next.grants = append(next.grants, grant{each.partition, each.since, unwanted})
		}
	}
	if next.revoking() {
		m.revokeBy = g.now() + m.rebalance
		g.wake(m.revokeBy)
	} else {
		if next.epoch != g.assignedEpoch {
			next.epoch, next.previous = g.assignedEpoch, epoch
		}
		for _, p := range m.target {
			if held, has := m.grant(p); held.revoked || !has && !g.granted[p] {
				next.grants = append(next.grants, grant{partition: p, since: next.epoch})
			}
		}
		slices.SortFunc(next.grants, func(a, b grant) int { return a.compare(b.partition) })
	}
	m.agrees = m.agrees && slices.Equal(m.assigned(), next.assigned())
	g.setStanding(m, next)
}

// reached reports whether a member has been given all of its target and nothing else.
func (r *roster) reached(m *member) bool {
	return m.epoch == r.assignedEpoch && len(m.grants) == len(m.target) && !m.revoking()
}

func (g *live) interval(m *member) time.Duration {
	if g.epoch == g.assignedEpoch && g.reached(m) && g.now() >= g.briskUntil {
		return min(restingInterval, m.timeout/4)
	}
	brisk := max(briskInterval, time.Duration(len(g.members))*briskPerMember)
	if left := g.ends() - g.now(); left > 0 { // New targets are due then.
		return min(brisk, max(left+time.Millisecond, brisk/4))
	}
	return brisk
}
