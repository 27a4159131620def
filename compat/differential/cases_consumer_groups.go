package differential

import "github.com/twmb/franz-go/pkg/kmsg"

type beat = kmsg.ConsumerGroupHeartbeatRequest

var consumerGroupCases = []script{
	{kmsg.ConsumerGroupHeartbeat, "joining", 0, func(s *session) {
		s.ask("the first member", member{group: s.group("readers"), id: s.name("a")}.subscribe(s.topic("orders", 1)))
		s.ask("with no id of its own", member{group: s.group("others")}.subscribe(s.missingTopic()))
	}},
	{kmsg.ConsumerGroupHeartbeat, "sharing", 0, func(s *session) {
		t := s.topic("orders", 2)
		first := member{group: s.group("readers"), id: s.name("a")}
		s.must(first.subscribe(t))
		first = s.awaitShare("the first member gets both partitions", first, 2)
		s.ask("it owns them", first.owning(t, 0, 1))
		s.ask("with nothing new", first.beat())
		second := first.called(s.name("b"))
		s.must(second.subscribe(t))
		s.awaitState(first.group, "Reconciling")
		s.ask("a second has joined", first.beat())
		first = first.told(s.ask("the first lets go", first.owning(t, 0)))
		second = s.awaitShare("the second takes over", second, 1)
		s.ask("the first leaves", first.in(-1).beat())
		s.awaitShare("the second gets both", second, 2)
	}},
	{kmsg.ConsumerGroupHeartbeat, "invalid", 0, func(s *session) {
		t := s.topic("orders", 1)
		m := s.consumerGroup("readers", t)
		for step, change := range sorted(map[string]func(*beat){
			"an empty group id":      func(r *beat) { r.Group = "" },
			"an empty instance id":   func(r *beat) { r.InstanceID = new("") },
			"an empty rack":          func(r *beat) { r.RackID = new("") },
			"an unknown assignor":    func(r *beat) { r.ServerAssignor = new("other") },
			"no rebalance timeout":   func(r *beat) { r.RebalanceTimeoutMillis = -1 },
			"no subscription":        func(r *beat) { r.SubscribedTopicNames = nil },
			"owning a partition":     func(r *beat) { r.Topics = m.owning(t, 0).Topics },
			"no list of what it has": func(r *beat) { r.Topics = nil },
			"the epoch -3":           func(r *beat) { r.MemberEpoch = -3 },
		}) {
			s.ask(step, with(member{group: s.group(step), id: s.name("new")}.subscribe(t), change))
		}
		s.ask("a later epoch", m.in(m.generation+5).beat())
		s.ask("an empty member id", m.called("").beat())
		s.ask("an unknown member", m.called(s.name("nobody")).beat())
		s.ask("an unknown member leaves", m.called(s.name("nobody")).in(-1).beat())
		s.ask("an unknown group", member{group: s.group("missing"), id: m.id, generation: 1}.beat())
		s.ask("a classic group", member{group: s.stableGroup("classic").group, id: m.id, generation: 1}.beat())
		s.ask("a member that is not static steps away", m.in(-2).beat())
		if s.version >= 1 {
			s.ask("a bad expression", with(m.beat(), func(r *beat) { r.SubscribedTopicRegex = new("(") }))
		}
	}},
	{kmsg.ConsumerGroupHeartbeat, "static members", 0, func(s *session) {
		t := s.topic("orders", 1)
		old := member{group: s.group("readers"), id: s.name("a"), instance: new("host")}
		next := old.called(s.name("b"))
		s.must(old.subscribe(t))
		old = s.awaitShare("joins", old, 1)
		s.ask("its next run is early", next.subscribe(t))
		s.ask("another's heartbeat", next.in(old.generation).beat())
		s.ask("it steps away", old.in(-2).beat())
		s.ask("its next run joins", next.subscribe(t))
		s.ask("the old run's heartbeat", old.beat())
	}},
	{kmsg.ConsumerGroupHeartbeat, "expressions", 1, func(s *session) {
		t, m := s.topic("orders", 2), member{group: s.group("readers"), id: s.name("a")}
		s.topic("orders-old", 1)
		s.must(with(m.subscribe(t), func(r *beat) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, new(s.name("o.*s")) }))
		s.awaitShare("matches whole names", m, 2)
	}},
	{kmsg.ConsumerGroupDescribe, "states", 0, func(s *session) {
		t := s.topic("orders", 2)
		m := s.consumerGroup("readers", t)
		s.ask("stable", describeConsumerGroups(m.group))
		s.ask("as a classic group", describeGroups(m.group))
		s.must(m.in(-1).beat())
		s.ask("empty", describeConsumerGroups(m.group))
		s.ask("an unknown group", describeConsumerGroups(s.group("missing")))
		s.coordinator(groupKey, "")
		s.ask("an empty group id", describeConsumerGroups(""))
		s.ask("nothing", describeConsumerGroups())
	}},
	{kmsg.ConsumerGroupDescribe, "upgrading", 0, func(s *session) {
		t := s.topic("orders", 1)
		old := s.stableGroup("readers", t.name)
		s.ask("a classic group", describeConsumerGroups(old.group))
		m := member{group: old.group, id: s.name("new")}
		s.must(m.subscribe(s.topic("other", 1)))
		s.awaitShare("a member of the consumer protocol joins", m, 1)
		s.ask("with both kinds", describeConsumerGroups(old.group))
		s.ask("the classic member's heartbeat", old.heartbeat())
		opaque := member{group: s.stableGroup("opaque").group, id: m.id}
		s.ask("an assignor with data of its own", opaque.subscribe(t))
	}},
}

// beat says that nothing has changed.
func (m member) beat() *beat {
	return &beat{Group: m.group, MemberID: m.id, MemberEpoch: m.generation, InstanceID: m.instance, RebalanceTimeoutMillis: -1}
}

func (m member) subscribe(t topic) *beat {
	return with(m.in(0).beat(), func(r *beat) {
		r.RebalanceTimeoutMillis, r.SubscribedTopicNames, r.ServerAssignor = 300_000, []string{t.name}, new("range")
		r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	})
}

func (m member) owning(t topic, partitions ...int32) *beat {
	return with(m.beat(), func(r *beat) {
		r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: t.id, Partitions: partitions}}
	})
}

func (m member) told(answer kmsg.Response) member {
	return m.in(answer.(*kmsg.ConsumerGroupHeartbeatResponse).MemberEpoch)
}

// awaitShare sends heartbeats until a member has some number of partitions. Its step is the answer that says so.
func (s *session) awaitShare(step string, m member, count int) member {
	var described kmsg.ConsumerGroupDescribeResponseGroupMember
	s.await(step, func() bool {
		for _, described = range s.describeConsumerGroup(m.group).Members {
			if described.MemberID == m.id {
				break
			}
		}
		request := m.in(described.MemberEpoch).beat()
		// A heartbeat with every field gets the assignment again.
		request.RebalanceTimeoutMillis, request.SubscribedTopicNames, request.SubscribedTopicRegex = 300_000, append([]string{}, described.SubscribedTopics...), described.SubscribedTopicRegex
		request.Version, request.Topics = s.versionOf(request), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		answer := s.roundTrip(request).(*kmsg.ConsumerGroupHeartbeatResponse)
		if a := answer.Assignment; answer.ErrorCode == 0 && (a == nil || len(a.Topics) == 0 || len(a.Topics[0].Partitions) != count) {
			return false
		}
		m = m.told(s.record(step, request, answer))
		return true
	})
	return m
}

func (s *session) describeConsumerGroup(group string) kmsg.ConsumerGroupDescribeResponseGroup {
	return s.must(describeConsumerGroups(group)).(*kmsg.ConsumerGroupDescribeResponse).Groups[0]
}

func (s *session) awaitState(group, state string) {
	s.await(state, func() bool { return s.describeConsumerGroup(group).State == state })
}

// consumerGroup returns the one member of a new group, which has all of a topic's partitions.
func (s *session) consumerGroup(name string, t topic) member {
	m := member{group: s.group(name), id: s.name("member")}
	m = m.told(s.must(m.subscribe(t)))
	s.await("a stable group", func() bool {
		m = m.told(s.must(m.beat()))
		return s.describeConsumerGroup(m.group).State == "Stable"
	})
	return m
}

func describeConsumerGroups(groups ...string) kmsg.Request {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: groups, IncludeAuthorizedOperations: true}
}
