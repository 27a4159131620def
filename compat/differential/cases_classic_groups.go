package differential

import "github.com/twmb/franz-go/pkg/kmsg"

var classicGroupCases = []script{
	{kmsg.JoinGroup, "rebalancing", 0, func(s *session) {
		first := s.introduce("the first member", member{group: s.group("readers")})
		first = first.after(s.ask("joins", first.join("range", "sticky")))
		first = first.after(s.ask("joins again before it syncs", first.join("range", "sticky")))
		s.must(first.sync(first))
		second := s.introduce("the second member", member{group: first.group})
		joined := s.begin("joins too", second.join("range"))
		s.awaitRebalance(first)
		first = first.after(s.ask("the leader joins again", first.join("sticky", "range")))
		second = second.after(joined())
		s.must(first.sync(first, second))
		s.must(second.sync())
		s.ask("a follower joins again", second.join("range"))
		s.ask("which starts no rebalance", first.heartbeat())
	}},
	{kmsg.JoinGroup, "invalid", 0, func(s *session) {
		m := member{group: s.group("readers")}
		s.coordinator(groupKey, "")
		s.ask("an empty group id", member{}.join("range"))
		s.ask("an unknown member of an unknown group", m.called("nobody").join("range"))
		for step, change := range sorted(map[string]func(*kmsg.JoinGroupRequest){
			"a session of 1 ms":   func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1 },
			"a session of a day":  func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 86_400_000 },
			"no protocols":        func(r *kmsg.JoinGroupRequest) { r.Protocols = nil },
			"no type of protocol": func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" },
		}) {
			s.ask(step, with(m.join("range"), change))
		}
		stable := s.stableGroup("stable")
		m.group = stable.group
		s.ask("an unknown member", m.called("nobody").join("range"))
		s.ask("no protocol in common", m.join("other"))
		s.ask("another type of protocol", with(m.join("range"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
		s.ask("the group is undisturbed", stable.heartbeat())
	}},
	{kmsg.JoinGroup, "static members", 5, func(s *session) {
		blank := member{group: s.group("readers"), instance: new("host")}
		old := blank.after(s.ask("joins", blank.join("range")))
		s.must(old.sync(old))
		next := blank.after(s.ask("its next run joins", blank.join("range")))
		s.ask("and gets the same share", next.sync())
		s.ask("the old run joins", old.join("range"))
		s.ask("the old run's heartbeat", old.heartbeat())
		s.ask("the old run's sync", old.sync())
		s.ask("the old run's commit", old.commit(s.topic("orders", 1), 0, 1))
		s.ask("the old run leaves", old.leave())
		next.instance = new("another")
		s.ask("under another instance id", next.join("range"))
	}},
	{kmsg.SyncGroup, "assigning", 0, func(s *session) {
		leader, follower := s.pair("readers")
		s.ask("an unknown member", leader.called("nobody").sync())
		s.ask("an old generation", leader.in(leader.generation-1).sync())
		s.ask("an unknown group", member{group: s.group("missing"), id: "nobody"}.sync())
		s.coordinator(groupKey, "")
		s.ask("an empty group id", member{id: "nobody"}.sync())
		if s.version >= 5 {
			s.ask("another protocol", with(leader.sync(), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("other") }))
			s.ask("another type of protocol", with(leader.sync(), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("connect") }))
		}
		synced := s.begin("a follower that is left out", follower.sync())
		s.ask("the leader", leader.sync(leader, leader.called("nobody")))
		synced()
		s.ask("again", leader.sync())
		s.must(follower.leave())
		s.ask("in a rebalance", leader.sync())
	}},
	{kmsg.Heartbeat, "states", 0, func(s *session) {
		leader, follower := s.pair("readers")
		s.ask("before the assignment", leader.heartbeat())
		s.must(leader.sync(leader, follower))
		s.ask("in a stable group", leader.heartbeat())
		s.ask("an old generation", leader.in(leader.generation-1).heartbeat())
		s.ask("a later generation", leader.in(leader.generation+1).heartbeat())
		s.ask("an unknown member", leader.called("nobody").heartbeat())
		s.ask("an unknown group", member{group: s.group("missing"), id: "nobody"}.heartbeat())
		s.coordinator(groupKey, "")
		s.ask("an empty group id", member{id: "nobody"}.heartbeat())
		s.must(follower.leave())
		s.ask("in a rebalance", leader.heartbeat())
		s.must(leader.leave())
		s.ask("in an empty group", leader.heartbeat())
	}},
	{kmsg.LeaveGroup, "leaving", 0, func(s *session) {
		m := s.stableGroup("readers")
		s.ask("an unknown member", m.called("nobody").leave())
		s.ask("an unknown group", member{group: s.group("missing"), id: "nobody"}.leave())
		s.coordinator(groupKey, "")
		s.ask("an empty group id", member{id: "nobody"}.leave())
		s.ask("a member", m.leave())
		s.ask("again", m.leave())
		s.ask("what came of it", describeGroups(m.group))
		if s.version >= 3 {
			static := member{group: m.group, instance: new("host")}
			s.ask("the next generation", static.join("range"))
			s.ask("nobody", &kmsg.LeaveGroupRequest{Group: m.group})
			s.ask("an unknown instance id", member{group: m.group, instance: new("other")}.leave())
			s.ask("by instance id", static.leave())
		}
	}},
	{kmsg.DescribeGroups, "states", 0, func(s *session) {
		leader, follower := s.pair("readers")
		s.ask("before the assignment", describeGroups(leader.group))
		s.must(leader.sync(leader, follower))
		s.ask("stable", describeGroups(leader.group))
		s.must(follower.leave())
		s.ask("in a rebalance", describeGroups(leader.group))
		s.must(leader.leave())
		s.ask("empty", describeGroups(leader.group))
		s.ask("twice", describeGroups(leader.group, leader.group))
		s.ask("with only offsets", describeGroups(s.groupWithOffset("simple", s.topic("orders", 1))))
		s.ask("an unknown group", describeGroups(s.group("missing")))
		s.coordinator(groupKey, "")
		s.ask("an empty group id", describeGroups(""))
		s.ask("nothing", describeGroups())
	}},
	{kmsg.ListGroups, "filters", 0, func(s *session) {
		t := s.topic("orders", 1)
		s.stableGroup("classic")
		s.groupWithOffset("simple", t)
		s.consumerGroup("consumer", t)
		s.ask("all", &kmsg.ListGroupsRequest{})
		s.ask("by state", &kmsg.ListGroupsRequest{StatesFilter: []string{"stable", "Dead"}})
		s.ask("by an unknown state", &kmsg.ListGroupsRequest{StatesFilter: []string{"asleep"}})
		s.ask("by type", &kmsg.ListGroupsRequest{TypesFilter: []string{"Consumer"}})
		s.ask("by an unknown type", &kmsg.ListGroupsRequest{TypesFilter: []string{"other"}})
	}},
	{kmsg.DeleteGroups, "deleting", 0, func(s *session) {
		t := s.topic("orders", 1)
		simple := s.groupWithOffset("simple", t)
		s.ask("a group", &kmsg.DeleteGroupsRequest{Groups: []string{simple}})
		s.ask("its offsets", offsetFetch(simple, t, 0))
		s.ask("again", &kmsg.DeleteGroupsRequest{Groups: []string{simple}})
		s.ask("with members", &kmsg.DeleteGroupsRequest{Groups: []string{s.stableGroup("classic").group, s.consumerGroup("consumer", t).group}})
		s.ask("twice", &kmsg.DeleteGroupsRequest{Groups: []string{s.groupWithOffset("simple", t), simple}})
		s.coordinator(groupKey, "")
		s.ask("an empty group id", &kmsg.DeleteGroupsRequest{Groups: []string{""}})
		s.ask("nothing", &kmsg.DeleteGroupsRequest{})
	}},
}

// A member is what a client knows of its place in a group. In the consumer protocol, generation is its epoch.
type member struct {
	group, id  string
	instance   *string
	generation int32
	// topics are its subscription in the classic protocol.
	topics []string
}

func (m member) called(id string) member {
	m.id = id
	return m
}

func (m member) in(generation int32) member {
	m.generation = generation
	return m
}

func (m member) after(join kmsg.Response) member {
	return m.called(join.(*kmsg.JoinGroupResponse).MemberID).in(join.(*kmsg.JoinGroupResponse).Generation)
}

func (m member) join(protocols ...string) *kmsg.JoinGroupRequest {
	r := &kmsg.JoinGroupRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: "consumer", SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000}
	for _, name := range protocols {
		r.Protocols = append(r.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: (&kmsg.ConsumerMemberMetadata{Topics: m.topics}).AppendTo(nil)})
	}
	return r
}

// sync gives each of some members a share of its own.
func (m member) sync(members ...member) *kmsg.SyncGroupRequest {
	r := &kmsg.SyncGroupRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	r.ProtocolType, r.Protocol = new("consumer"), new("range")
	for i, each := range members {
		var share kmsg.ConsumerMemberAssignment
		for _, name := range m.topics {
			share.Topics = append(share.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: []int32{int32(i)}})
		}
		if m.topics == nil {
			share.UserData = []byte{byte(i)}
		}
		r.GroupAssignment = append(r.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: each.id, MemberAssignment: share.AppendTo(nil)})
	}
	return r
}

func (m member) heartbeat() kmsg.Request {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func (m member) leave() kmsg.Request {
	return &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

func describeGroups(groups ...string) kmsg.Request {
	return &kmsg.DescribeGroupsRequest{Groups: groups, IncludeAuthorizedOperations: true}
}

// introduce gets a new member its id, in the versions where that takes a request of its own.
func (s *session) introduce(step string, m member) member {
	if s.versionOf(m.join()) < 4 {
		return m
	}
	return m.after(s.ask(step, m.join("range", "sticky")))
}

// stableGroup returns the one member of a new group.
func (s *session) stableGroup(name string, topics ...string) member {
	m := member{group: s.group(name), topics: topics}
	m = m.after(s.quietly(m.join("range")))
	m = m.after(s.must(m.join("range")))
	s.must(m.sync(m))
	s.number("member", m.id)
	return m
}

// pair returns the members of a new group that waits for its assignment.
func (s *session) pair(name string) (leader, follower member) {
	leader = s.stableGroup(name)
	follower = leader.after(s.quietly(leader.called("").join("range")))
	s.number("member", follower.id)
	joined := s.begin("a second member joins", follower.join("range"))
	s.awaitRebalance(leader)
	return leader.after(s.must(leader.join("range"))), follower.after(joined())
}

func (s *session) awaitRebalance(m member) {
	s.await("a rebalance", func() bool { return len(errorsIn(s.quietly(m.heartbeat()))) > 0 })
}
