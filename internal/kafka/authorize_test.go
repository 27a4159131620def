package kafka_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/service"
)

func (w *wire) createNamed(name string) service.TopicRef {
	w.t.Helper()
	created := w.create(createRequest(7, name, 1, -1))
	wantCode(w.t, "CreateTopics", created.ErrorCode, nil)
	return service.TopicRef{Name: name, ID: created.TopicID}
}

func (c cluster) clientOf(user string, options ...kgo.Opt) *kgo.Client {
	return c.client(append(options, kgo.SASL(scram.Auth{User: user, Pass: passwordOf(user)}.AsSha256Mechanism()))...)
}

func TestLeastRightsAreEnoughToTransformInATransaction(t *testing.T) {
	c, admin := startSecured(t, 1, "app")
	admin.wantWritten(admin.createNamed("in"), plainBatch("a"), 0)
	out := admin.createNamed("out")
	admin.grant("app allow read topic in", "app allow write topic out", "app allow read group app", "app allow write transactional-id app-*")
	session, err := kgo.NewGroupTransactSession(append(c.clientOf("app").Opts(), kgo.TransactionalID("app-1"), kgo.ConsumerGroup("app"), kgo.ConsumeTopics("in"))...)
	wantEqual(t, "session", err, nil)
	defer session.Close()
	ctx := bounded(t)
	wantEqual(t, "records", session.PollFetches(ctx).NumRecords(), 1)
	wantEqual(t, "begin", session.Begin(), nil)
	wantEqual(t, "produce", session.ProduceSync(ctx, &kgo.Record{Topic: "out", Value: []byte("A")}).FirstErr(), nil)
	committed, err := session.End(ctx, kgo.TryCommit)
	wantEqual(t, fmt.Sprint("commit: ", err), committed, true)
	wantEqual(t, "written", fetchedValues(t, admin.fetch(fetchRequest(12, out, 0, 0))), "A")

	app, another := c.login(1, "app"), produceRequest(9, out, plainBatch("b"))
	another.TransactionID = new("other-1")
	wantCode(t, "another's id", app.produce(another).ErrorCode, kerr.TransactionalIDAuthorizationFailed)
	flagged := plainBatch("b")
	flagged[22] |= 0x10
	wantCode(t, "a transactional batch with no id", app.produce(produceRequest(9, out, flagged)).ErrorCode, kerr.TransactionalIDAuthorizationFailed)
}

func TestRequestIsServedInTheAllowedPart(t *testing.T) {
	c, admin := startSecured(t, 1, "ann")
	mine, hidden := admin.createNamed("ann.mine"), admin.createNamed("ann.hidden_one")
	admin.grant("ann allow write topic ann.*", "ann deny all topic ann.hidden_one", "ann allow create topic ann.new", "ann allow create topic ann.hidden.one")
	ann := c.login(1, "ann")
	both := produceRequest(13, hidden, plainBatch("no"))
	both.Topics = append(both.Topics, produceRequest(13, mine, plainBatch("yes")).Topics...)
	answers := ask[*kmsg.ProduceResponse](ann, both).Topics
	wantCode(t, "the denied topic", answers[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
	wantCode(t, "the allowed topic", answers[1].Partitions[0].ErrorCode, nil)
	wantEqual(t, "the denied topic's end", admin.listOffset(7, hidden, service.Latest).Offset, 0)
	wantCode(t, "a read", ann.fetch(fetchRequest(13, mine, 0, 0)).ErrorCode, kerr.TopicAuthorizationFailed)

	request := metadataRequest(12, "ann.mine", "ann.new", "ann.other", "bob.new")
	request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{TopicID: hidden.ID})
	request.AllowAutoTopicCreation, request.IncludeTopicAuthorizedOperations = true, true
	got := map[string]string{}
	for _, topic := range ask[*kmsg.MetadataResponse](ann, request).Topics {
		name := "by id"
		if topic.Topic != nil {
			name = *topic.Topic
		}
		if got[name] = fmt.Sprint(kadm.DecodeACLOperations(topic.AuthorizedOperations)); topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			got[name] = "denied"
		}
	}
	wantEqual(t, "Metadata", fmt.Sprint(got), "map[ann.mine:[WRITE DESCRIBE] ann.new:[WRITE CREATE DESCRIBE] ann.other:denied bob.new:denied by id:denied]")
	wantEqual(t, "topics", len(ask[*kmsg.MetadataResponse](admin, metadataRequest(12)).Topics), 3)
	wantEqual(t, "topics that she sees", len(ask[*kmsg.MetadataResponse](ann, metadataRequest(0)).Topics), 2)
	wantEqual(t, "topics in an answer of version 0", len(ask[*kmsg.MetadataResponse](ann, metadataRequest(0, "bob.new")).Topics), 1)
	clash := ann.create(createRequest(7, "ann.hidden.one", 1, 1))
	wantCode(t, "a collision", clash.ErrorCode, kerr.InvalidTopicException)
	wantEqual(t, "it names the other", strings.Contains(*clash.ErrorMessage, hidden.Name), false)
}

func TestFetchSessionIsOneUsersAndFollowsItsACLs(t *testing.T) {
	c, admin := startSecured(t, 1, "ann", "bob")
	topic := admin.createNamed("events")
	admin.grant("* allow read topic events")
	ann, bob := c.login(1, "ann"), c.login(1, "bob")
	request := fetchRequest(13, topic, 0, 0)
	request.SessionEpoch = 0
	request.SessionID, request.SessionEpoch, request.Topics = ask[*kmsg.FetchResponse](ann, request).SessionID, 1, nil
	wantCode(t, "another's session", ask[*kmsg.FetchResponse](bob, request).ErrorCode, kerr.FetchSessionIDNotFound)
	request.MaxWaitMillis = 10_000
	ann.send(request)
	admin.grant("ann deny read topic ev*")
	admin.wantWritten(topic, plainBatch("too late"), 0)
	answer := receive[*kmsg.FetchResponse](ann, request).Topics[0].Partitions[0]
	wantCode(t, "after the denial", answer.ErrorCode, kerr.TopicAuthorizationFailed)
	wantEqual(t, "records", len(answer.RecordBatches), 0)
}

func TestRegularExpressionMatchesOnlyWhatEachMemberMayDescribe(t *testing.T) {
	c, admin := startSecured(t, 1, "ann")
	mine, other := admin.createNamed("log-ann"), admin.createNamed("log-other")
	admin.grant("ann allow read group g", "ann allow read topic log-ann")
	ann := c.login(1, "ann")
	ask[*kmsg.FindCoordinatorResponse](ann, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
	beat := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 60_000, SubscribedTopicRegex: new("log-.*")}
	beat.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	awaitTopics := func(want ...service.TopicRef) {
		t.Helper()
		eventually(t, fmt.Sprint(want), func() bool {
			r := ask[*kmsg.ConsumerGroupHeartbeatResponse](ann, beat)
			wantCode(t, "heartbeat", r.ErrorCode, nil)
			if beat.MemberEpoch = r.MemberEpoch; r.Assignment == nil {
				return false
			}
			beat.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
			for _, topic := range r.Assignment.Topics {
				beat.Topics = append(beat.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
			}
			return len(beat.Topics) == len(want) && (len(want) > 1 || beat.Topics[0].TopicID == want[0].ID)
		})
	}
	awaitTopics(mine)
	admin.grant("ann allow describe topic log-*")
	awaitTopics(mine, other)
	admin.grant("ann deny describe topic log-ann")
	awaitTopics(other)
}

func TestNodeCatchesUpIfItCanAndElseGoesByWhatItLastKnew(t *testing.T) {
	c, admin := startSecured(t, 3, "ann")
	topic := admin.createNamed("events")
	alone := admin.create(&kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: "alone", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{3}}},
	}}})
	wantCode(t, "CreateTopics", alone.ErrorCode, nil)
	admin.grant("ann allow write topic *")
	c.stop(3)
	admin.grant("ann deny describe topic events")
	c.restart(3)
	wantCode(t, "on a node that was down", c.login(3, "ann").describe(topic).ErrorCode, kerr.TopicAuthorizationFailed)

	c.Isolate(1)
	c.Isolate(2)
	c.restart(3)
	ann := c.login(3, "ann")
	wantCode(t, "with no controller", ann.describe(topic).ErrorCode, kerr.TopicAuthorizationFailed)
	ann.wantWritten(service.TopicRef{Name: "alone"}, plainBatch("a"), 0)
}

func TestACLsAreCheckedFilteredAndDeleted(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	w.grant("ann allow read topic a", "ann deny write topic a*", "bob allow read topic *", "bob allow read group a", "ann allow read topic a")
	for what, spoil := range map[string]func(*kmsg.CreateACLsRequestCreation){
		"a host name":     func(k *kmsg.CreateACLsRequestCreation) { k.Host = "example.com" },
		"no principal":    func(k *kmsg.CreateACLsRequestCreation) { k.Principal = "ann" },
		"no name":         func(k *kmsg.CreateACLsRequestCreation) { k.ResourceName = "" },
		"not UTF-8":       func(k *kmsg.CreateACLsRequestCreation) { k.ResourceName = "\xff" },
		"another cluster": func(k *kmsg.CreateACLsRequestCreation) { k.ResourceType = kmsg.ACLResourceTypeCluster },
		"a filter's type": func(k *kmsg.CreateACLsRequestCreation) { k.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
		"any operation":   func(k *kmsg.CreateACLsRequestCreation) { k.Operation = kmsg.ACLOperationAny },
		"any permission":  func(k *kmsg.CreateACLsRequestCreation) { k.PermissionType = kmsg.ACLPermissionTypeAny },
	} {
		creation := aclOf(t, "eve deny read topic a")
		spoil(&creation)
		wantCode(t, what, ask[*kmsg.CreateACLsResponse](w, &kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{creation}}).Results[0].ErrorCode, kerr.InvalidRequest)
	}
	tooMany := &kmsg.CreateACLsRequest{Version: 3, Creations: slices.Repeat([]kmsg.CreateACLsRequestCreation{aclOf(t, "eve deny read topic a")}, 10_001)}
	wantCode(t, "too many at once", ask[*kmsg.CreateACLsResponse](w, tooMany).Results[0].ErrorCode, kerr.PolicyViolation)
	count := func(name string, pattern kmsg.ACLResourcePatternType) (acls int) {
		for _, r := range ask[*kmsg.DescribeACLsResponse](w, &kmsg.DescribeACLsRequest{
			Version: 2, ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: &name, ResourcePatternType: pattern, Operation: 1, PermissionType: 1,
		}).Resources {
			acls += len(r.ACLs)
		}
		return acls
	}
	wantEqual(t, "literal", count("a", kmsg.ACLResourcePatternTypeLiteral), 1)
	wantEqual(t, "any", count("a", kmsg.ACLResourcePatternTypeAny), 2)
	wantEqual(t, "match", count("ab", kmsg.ACLResourcePatternTypeMatch), 2)
	anns := kmsg.DeleteACLsRequestFilter(access.Everything)
	anns.Principal = new("User:ann")
	results := ask[*kmsg.DeleteACLsResponse](w, &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{}, anns}}).Results
	wantCode(t, "an unknown filter", results[0].ErrorCode, kerr.InvalidRequest)
	wantEqual(t, "deleted", len(results[1].MatchingACLs), 2)
	wantEqual(t, "left", count("a", kmsg.ACLResourcePatternTypeMatch), 1)
}

func TestClientThatIgnoresItsThrottleIsHeld(t *testing.T) {
	const rate, requests = 100_000, 5
	c := startCluster(t, 1)
	admin, topic := kadm.NewClient(c.client()), c.dial(1).createTopic(1)
	set := func(key string, value float64) error {
		results, err := admin.AlterClientQuotas(bounded(t), []kadm.AlterClientQuotaEntry{
			{Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("test")}}, Ops: []kadm.AlterClientQuotaOp{{Key: key, Value: value, Remove: value == 0}}},
		})
		wantEqual(t, "AlterClientQuotas", err, nil)
		return results[0].Err
	}
	wantEqual(t, "a quota that is not enforced", errors.Is(set("request_percentage", 10), kerr.InvalidRequest), true)
	wantEqual(t, "a negative rate", errors.Is(set("producer_byte_rate", -1), kerr.InvalidRequest), true)
	wantEqual(t, "quotas", errors.Join(set("producer_byte_rate", rate), set("consumer_byte_rate", rate)), nil)

	// Each request is half a second's worth, on a connection of its own. The last must wait for all but the burst of the others.
	wantHeld := func(what string, throttleOf func(offset int64) int32) {
		began, millis := time.Now(), int32(0)
		for offset := range int64(requests) {
			millis = max(millis, throttleOf(offset))
		}
		if took := time.Since(began); took < time.Second || millis == 0 {
			t.Errorf("the %s took %v, and the longest throttle was %d ms", what, took, millis)
		}
	}
	wantHeld("produces", func(int64) int32 {
		return ask[*kmsg.ProduceResponse](c.dial(1), produceRequest(9, topic, plainBatch(strings.Repeat("x", rate/2)))).ThrottleMillis
	})
	wantHeld("fetches", func(offset int64) int32 {
		response := ask[*kmsg.FetchResponse](c.dial(1), fetchRequest(12, topic, 0, offset))
		wantEqual(t, "bytes fetched", len(fetchedValues(t, response.Topics[0].Partitions[0])), rate/2)
		return response.ThrottleMillis
	})

	described, err := admin.DescribeClientQuotas(bounded(t), true, []kadm.DescribeClientQuotaComponent{{Type: "client-id", MatchType: kmsg.QuotasMatchTypeAny}})
	wantEqual(t, "quotas", fmt.Sprint(described, err), "[{{client-id=test} [consumer_byte_rate=100000.000000 producer_byte_rate=100000.000000]}] <nil>")
	described, _ = admin.DescribeClientQuotas(bounded(t), false, []kadm.DescribeClientQuotaComponent{{Type: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}})
	wantEqual(t, "defaults", len(described), 0)
	wantEqual(t, "removal", set("producer_byte_rate", 0), nil)
	wantEqual(t, "the throttle without a quota", ask[*kmsg.ProduceResponse](c.dial(1), produceRequest(9, topic, plainBatch(strings.Repeat("x", 5*rate)))).ThrottleMillis, 0)
}
