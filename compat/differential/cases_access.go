package differential

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const scramSHA256, scramSHA512 = 1, 2

type (
	acl       = kmsg.CreateACLsRequestCreation
	aclFilter = kmsg.DeleteACLsRequestFilter
	upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	deletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
	entity    = []kmsg.AlterClientQuotasRequestEntryEntity
	quota     = kmsg.AlterClientQuotasRequestEntryOp
	component = kmsg.DescribeClientQuotasRequestComponent
)

var accessCases = []script{
	{kmsg.CreateACLs, "creating", 0, func(s *session) {
		good := func() *acl { return new(s.allow("alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "orders")) }
		s.ask("an ACL", createACLs(*good()))
		s.ask("again, and twice", createACLs(*good(), *good()))
		s.ask("what came of it", describeACLs(s.aclsOf("alice")))
		for step, change := range sorted(map[string]func(*acl){
			"an empty name":                 func(a *acl) { a.ResourceName = "" },
			"a user with no type":           func(a *acl) { a.Principal = s.name("alice") },
			"a group of users":              func(a *acl) { a.Principal = "Group:" + s.name("staff") },
			"a cluster by another name":     func(a *acl) { a.ResourceType, a.Operation = kmsg.ACLResourceTypeCluster, kmsg.ACLOperationAlter },
			"an operation that topics lack": func(a *acl) { a.Operation = kmsg.ACLOperationClusterAction },
			"a host's name":                 func(a *acl) { a.Host = "localhost" },
			"an address":                    func(a *acl) { a.Host = "10.0.0.1" },
			"a network":                     func(a *acl) { a.Host = "10.0.0.0/8" },
			"any operation":                 func(a *acl) { a.Operation = kmsg.ACLOperationAny },
			"any resource":                  func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeAny },
			"a pattern that only matches":   func(a *acl) { a.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
			"an unknown permission":         func(a *acl) { a.PermissionType = kmsg.ACLPermissionTypeUnknown },
		}) {
			s.ask(step, createACLs(*with(good(), change)))
		}
		s.ask("nothing", createACLs())
	}},
	{kmsg.DescribeACLs, "filters", 0, func(s *session) {
		for step, filter := range s.aclFilters() {
			s.ask(step, describeACLs(filter))
		}
	}},
	{kmsg.DeleteACLs, "filters", 0, func(s *session) {
		for step, filter := range s.aclFilters() {
			s.ask(step, &kmsg.DeleteACLsRequest{Filters: []aclFilter{filter}})
			s.must(s.someACLs())
		}
		s.ask("a filter twice", &kmsg.DeleteACLsRequest{Filters: []aclFilter{s.aclsOf("alice"), s.aclsOf("alice")}})
		s.ask("what came of it", describeACLs(s.aclsOf("alice")))
		s.ask("nothing", &kmsg.DeleteACLsRequest{})
	}},
	{manyAPIs, "ACLs in force", 0, func(s *session) {
		t, hidden := s.topic("orders", 1), s.topic("hidden", 1)
		m := member{group: s.groupWithOffset("readers", hidden), generation: -1}
		s.must(setPassword(s.name("alice"), scramSHA256))
		alice := s.as(s.name("alice"))
		for _, operation := range []kmsg.ACLOperation{kmsg.ACLOperationDescribe, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationAll} {
			s.must(createACLs(s.allow("alice", operation, kmsg.ACLResourceTypeTopic, "orders"), s.allow("alice", operation, kmsg.ACLResourceTypeTopic, "missing")))
			if operation != kmsg.ACLOperationWrite {
				s.must(createACLs(s.allow("alice", operation, kmsg.ACLResourceTypeGroup, "readers")))
			}
			for _, request := range []kmsg.Request{
				with(metadata(t.name, hidden.name, s.name("missing")), func(r *kmsg.MetadataRequest) { r.IncludeTopicAuthorizedOperations = true }),
				produce(t, 0, records(1)), fetch(t, 0, 0), listOffsets(t, 0, latest), nobody.init(), describeProducers(t, 0), deleteRecords(t, 0, 0),
				describeConfigs(ofTopic, t.name, "retention.ms"), createPartitions(t.name, 1), createTopics(newTopic(t.name, 1, 1)), deleteTopics(s.name("missing")),
				m.commit(t, 0, 1), m.commit(hidden, 0, 1), allOffsets(m.group), offsetFetch(m.group, hidden, 0), offsetDelete(m.group, hidden, 0),
				describeGroups(m.group), &kmsg.ListGroupsRequest{}, m.called(s.name("member")).subscribe(hidden),
			} {
				alice.ask("with "+operation.String(), request)
			}
		}
	}},
	{kmsg.AlterUserSCRAMCredentials, "passwords", 0, func(s *session) {
		alice, bob := s.name("alice"), s.name("bob")
		type change = kmsg.AlterUserSCRAMCredentialsRequest
		s.ask("a new user", setPassword(alice, scramSHA256))
		s.ask("its other mechanism", setPassword(alice, scramSHA512))
		s.ask("deleting one", &change{Deletions: []deletion{{Name: alice, Mechanism: scramSHA256}}})
		s.ask("again", &change{Deletions: []deletion{{Name: alice, Mechanism: scramSHA256}}})
		s.ask("deleting an unknown mechanism", &change{Deletions: []deletion{{Name: alice, Mechanism: 9}}})
		s.ask("deleting an empty name", &change{Deletions: []deletion{{Mechanism: scramSHA256}}})
		for step, spoil := range sorted(map[string]func(*upsertion){
			"an empty name":        func(u *upsertion) { u.Name = "" },
			"an unknown mechanism": func(u *upsertion) { u.Mechanism = 9 },
			"too few iterations":   func(u *upsertion) { u.Iterations = 4095 },
			"too many iterations":  func(u *upsertion) { u.Iterations = 16385 },
		}) {
			s.ask(step, with(setPassword(bob, scramSHA256), func(r *change) { spoil(&r.Upsertions[0]) }))
		}
		s.ask("a credential twice", with(setPassword(bob, scramSHA256), func(r *change) { r.Upsertions = append(r.Upsertions, r.Upsertions...) }))
		s.ask("what came of it", describeUsers(alice, bob))
		s.ask("both mechanisms at once", with(setPassword(bob, scramSHA256), func(r *change) { r.Upsertions = append(r.Upsertions, setPassword(bob, scramSHA512).Upsertions...) }))
		s.ask("nothing", &change{})
	}},
	{kmsg.DescribeUserSCRAMCredentials, "users", 0, func(s *session) {
		alice := s.name("alice")
		s.must(setPassword(alice, scramSHA512))
		s.ask("a user", describeUsers(alice))
		s.ask("an unknown user", describeUsers(s.name("nobody"), alice))
		s.ask("a user twice", describeUsers(alice, alice))
		s.ask("all", describeUsers())
	}},
	{kmsg.AlterClientQuotas, "rates", 0, func(s *session) {
		name := new(s.name("alice"))
		alice, rate := entity{{Type: "user", Name: name}}, quota{Key: "producer_byte_rate", Value: 1e6}
		s.ask("a user's", setQuotas(alice, rate, quota{Key: "consumer_byte_rate", Value: 2e6}))
		s.ask("removing one", setQuotas(alice, quota{Key: "consumer_byte_rate", Remove: true}))
		s.ask("again", setQuotas(alice, quota{Key: "consumer_byte_rate", Remove: true}))
		s.ask("only validating", with(setQuotas(alice, quota{Key: rate.Key, Value: 5}), func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true }))
		s.ask("a key twice", setQuotas(alice, rate, rate))
		s.ask("no keys", setQuotas(alice))
		for step, bad := range sorted(map[string]quota{
			"an unknown key": {Key: "other", Value: 1}, "a rate of 0": {Key: rate.Key}, "a negative rate": {Key: rate.Key, Value: -1}, "half a byte": {Key: rate.Key, Value: 1000.5},
		}) {
			s.ask(step, setQuotas(alice, bad))
		}
		for step, bad := range sorted(map[string]entity{
			"no entity": {}, "an unknown type": {{Type: "other", Name: name}}, "a type twice": {alice[0], alice[0]}, "an empty name": {{Type: "user", Name: new("")}},
		}) {
			s.ask(step, setQuotas(bad, rate))
		}
		s.ask("what came of it", &kmsg.DescribeClientQuotasRequest{Components: []component{{EntityType: "user", Match: name}}})
		s.ask("a share of the threads", setQuotas(alice, quota{Key: "request_percentage", Value: 50}))
		s.ask("nothing", &kmsg.AlterClientQuotasRequest{})
	}},
	{kmsg.DescribeClientQuotas, "filters", 0, func(s *session) {
		user, client := kmsg.AlterClientQuotasRequestEntryEntity{Type: "user", Name: new(s.name("alice"))}, kmsg.AlterClientQuotasRequestEntryEntity{Type: "client-id", Name: new(s.name("app"))}
		for _, e := range []entity{{user}, {client}, {user, client}, {user, {Type: "client-id"}}} {
			s.must(setQuotas(e, quota{Key: "producer_byte_rate", Value: 1e6}))
		}
		exact := component{EntityType: "user", Match: user.Name}
		for step, components := range sorted(map[string][]component{
			"a user": {exact}, "all": {}, "any client": {{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeAny}},
			"the default client": {exact, {EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}},
			"an unknown type":    {{EntityType: "other", MatchType: kmsg.QuotasMatchTypeAny}}, "a type twice": {exact, exact}, "no name": {{EntityType: "user"}},
			"addresses": {{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}}, "a user and an address": {exact, {EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}},
			"an unknown way to match": {{EntityType: "user", MatchType: 9}},
		}) {
			s.ask(step, &kmsg.DescribeClientQuotasRequest{Components: components})
			s.ask(step+", strictly", &kmsg.DescribeClientQuotasRequest{Components: components, Strict: true})
		}
	}},
}

func (s *session) allow(user string, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) acl {
	return acl{
		Principal: "User:" + s.name(user), Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		ResourceType: kind, ResourceName: s.name(name), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
	}
}

func (s *session) someACLs() kmsg.Request {
	prefixed := s.allow("alice", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, "or")
	prefixed.ResourcePatternType, prefixed.PermissionType = kmsg.ACLResourcePatternTypePrefixed, kmsg.ACLPermissionTypeDeny
	return createACLs(prefixed, s.allow("alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "orders"), s.allow("alice", kmsg.ACLOperationAll, kmsg.ACLResourceTypeGroup, "readers"))
}

func (s *session) aclsOf(user string) aclFilter {
	return aclFilter{
		Principal: new("User:" + s.name(user)), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
	}
}

// aclFilters creates some ACLs, and yields filters for them.
func (s *session) aclFilters() iter.Seq2[string, aclFilter] {
	s.must(s.someACLs())
	filters := map[string]aclFilter{"by an unknown user": s.aclsOf("nobody")}
	for step, change := range map[string]func(*aclFilter){
		"by user": func(*aclFilter) {},
		"by type": func(f *aclFilter) { f.ResourceType = kmsg.ACLResourceTypeGroup },
		"by name": func(f *aclFilter) { f.ResourceName = new(s.name("orders")) },
		"by what applies": func(f *aclFilter) {
			f.ResourceName, f.ResourcePatternType = new(s.name("orders")), kmsg.ACLResourcePatternTypeMatch
		},
		"by operation":              func(f *aclFilter) { f.Operation = kmsg.ACLOperationRead },
		"by permission":             func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny },
		"by host":                   func(f *aclFilter) { f.Host = new("10.0.0.1") },
		"with an unknown operation": func(f *aclFilter) { f.Operation = kmsg.ACLOperationUnknown },
	} {
		filters[step] = *with(new(s.aclsOf("alice")), change)
	}
	return sorted(filters)
}

func createACLs(acls ...acl) kmsg.Request { return &kmsg.CreateACLsRequest{Creations: acls} }

func describeACLs(f aclFilter) kmsg.Request {
	return &kmsg.DescribeACLsRequest{
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
	}
}

func setPassword(user string, mechanism int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	const iterations, salt = 4096, "a salt for a test"
	hash := sha256.New
	if mechanism == scramSHA512 {
		hash = sha512.New
	}
	salted, err := pbkdf2.Key(hash, password, []byte(salt), iterations, hash().Size())
	check(err)
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []upsertion{{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte(salt), SaltedPassword: salted}}}
}

func describeUsers(names ...string) kmsg.Request {
	r := new(kmsg.DescribeUserSCRAMCredentialsRequest)
	for _, name := range names {
		r.Users = append(r.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return r
}

func setQuotas(e entity, quotas ...quota) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: e, Ops: quotas}}}
}
