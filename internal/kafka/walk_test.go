package kafka_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/service"
)

// These are the only exceptions. A new API must refuse a user who has no ACL, or be listed here.
var (
	servedBeforeLogin = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}
	// These name nothing, and answer with what the user may see.
	neverRefused = []kmsg.Key{kmsg.ListGroups, kmsg.ListTransactions, kmsg.DescribeCluster}
)

// A target is what requests are aimed at. Its names all begin with its word.
type target struct {
	word    string
	topicID [16]byte
	// unlisted leaves every list null, which often asks for everything.
	unlisted bool
	producer *kmsg.InitProducerIDResponse
	upsert   kmsg.AlterUserSCRAMCredentialsRequestUpsertion
}

func (t target) topic() string       { return t.word + "-topic" }
func (t target) group() string       { return t.word + "-group" }
func (t target) transaction() string { return t.word + "-txn" }

// request makes one for any API, from the names of its fields.
func (t target) request(key kmsg.Key, version int16) kmsg.Request {
	request := key.Request()
	if request == nil {
		question, _ := json.Marshal(map[string]any{"topic": t.topic(), "topic_id": uuid.UUID(t.topicID), "node": 1, "action": operator.Drain,
			"events": true, "marks": true, "replicas": true})
		return &operator.Request{Header: operator.Header{API: key}, Question: question}
	}
	t.fill(reflect.ValueOf(request).Elem(), "")
	request.SetVersion(version)
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		r.TransactionID = nil
	case *kmsg.InitProducerIDRequest:
		if r.ProducerID, r.ProducerEpoch = -1, -1; t.unlisted {
			r.TransactionalID = nil
		}
	case *kmsg.MetadataRequest:
		for i := 0; version < 12 && i < len(r.Topics); i++ {
			r.Topics[i].TopicID = [16]byte{}
		}
	case *kmsg.DeleteTopicsRequest:
		for i := range r.Topics {
			r.Topics[i].Topic = nil
		}
	case *kmsg.CreateTopicsRequest:
		for i := range r.Topics {
			r.Topics[i] = kmsg.CreateTopicsRequestTopic{Topic: t.topic() + "2", NumPartitions: 1, ReplicationFactor: 1}
		}
	case *kmsg.DeleteACLsRequest:
		r.Filters = []kmsg.DeleteACLsRequestFilter{kmsg.DeleteACLsRequestFilter(access.Everything)}
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		r.Deletions, r.Upsertions = nil, []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{t.upsert}
	}
	return request
}

func (t target) valueFor(field string) any {
	switch field {
	case "Topic", "TopicNames", "ResourceName", "SubscribedTopicNames":
		return t.topic()
	case "Group", "Groups", "CoordinatorKey", "CoordinatorKeys":
		return t.group()
	case "TransactionalID", "TransactionalIDs":
		return t.transaction()
	}
	return map[string]any{
		"TopicID": t.topicID, "Records": plainBatch("intrusion"), "Acks": -1, "ProducerID": t.producer.ProducerID, "ProducerEpoch": t.producer.ProducerEpoch,
		"ResourceType": 2, "ResourcePatternType": 3, "Operation": 2, "PermissionType": 3, "Principal": "User:nobody", "Host": "*",
		"Name": "retention.ms", "Value": "123456", "Type": "user", "Key": "producer_byte_rate", "Count": 2, "Offset": 1, "PartitionMaxBytes": 1 << 20,
		"AllowAutoTopicCreation": true, "IncludeTopicAuthorizedOperations": true, "Generation": -1, "Commit": true,
	}[field]
}

func (t target) fill(v reflect.Value, field string) {
	value := reflect.ValueOf(t.valueFor(field))
	switch kind := v.Kind(); {
	case kind == reflect.Float64:
		v.SetFloat(1e9)
	case kind == reflect.Struct:
		if withDefaults, has := v.Addr().Interface().(interface{ Default() }); has {
			withDefaults.Default()
			for i := range v.NumField() {
				t.fill(v.Field(i), v.Type().Field(i).Name)
			}
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		if !t.unlisted && !strings.Contains(field, "Filter") || field == "Filters" {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			t.fill(v.Index(0), field)
		}
	case !value.IsValid():
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		t.fill(v.Elem(), field)
	case value.CanConvert(v.Type()) && (kind == reflect.String) == (value.Kind() == reflect.String):
		v.Set(value.Convert(v.Type()))
	}
}

// errorCodes returns those that are not zero, from anywhere in a response.
func errorCodes(v reflect.Value) (codes []int16) {
	switch v.Kind() {
	case reflect.Pointer:
		return errorCodes(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			codes = append(codes, errorCodes(v.Index(i))...)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Name != "ErrorCode" {
				codes = append(codes, errorCodes(v.Field(i))...)
			} else if code := int16(v.Field(i).Int()); code != 0 {
				codes = append(codes, code)
			}
		}
	}
	return codes
}

// exchange returns a request's bytes, and its response's bytes and errors.
func (w *wire) exchange(request kmsg.Request) (sent, received []byte, codes []int16) {
	w.t.Helper()
	w.send(request)
	received, response := w.receiveBody(request), request.ResponseKind()
	response.SetVersion(request.GetVersion())
	wantEqual(w.t, "the response's form", response.ReadFrom(received), nil)
	return request.AppendTo(nil), received, errorCodes(reflect.ValueOf(response))
}

// eachAPI walks every version of every API that is advertised.
func (w *wire) eachAPI(test func(key kmsg.Key, version int16, what string)) {
	for _, api := range ask[*kmsg.ApiVersionsResponse](w, &kmsg.ApiVersionsRequest{}).ApiKeys {
		key := kmsg.Key(api.ApiKey)
		if key == kmsg.Produce {
			api.MinVersion = 3
		}
		for version := api.MinVersion; version <= api.MaxVersion && !slices.Contains(servedBeforeLogin, key); version++ {
			test(key, version, fmt.Sprintf("API %d (%s) version %d", key, key.Name(), version))
		}
	}
}

// furnish makes a topic with a record, a group with an offset and a member, and an open transaction.
func (w *wire) furnish() target {
	t := target{word: "secret", producer: new(kmsg.InitProducerIDResponse), upsert: upsertion(w.t, "intruder", "password", access.SHA256)}
	t.topicID = w.create(createRequest(7, t.topic(), 1, 1)).TopicID
	w.wantWritten(service.TopicRef{Name: t.topic()}, plainBatch("secret-record"), 0)
	succeed := func(request kmsg.Request) {
		w.t.Helper()
		if _, _, codes := w.exchange(request); codes != nil {
			w.t.Fatalf("%T: errors %v", request, codes)
		}
	}
	succeed(t.request(kmsg.FindCoordinator, 3))
	succeed(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: t.transaction(), CoordinatorType: 1})
	succeed(&kmsg.OffsetCommitRequest{Version: 8, Group: t.group(), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: t.topic(), Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Metadata: new("secret-offset")}}},
	}})
	succeed(&kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: t.group(), MemberID: "secret-member", RebalanceTimeoutMillis: 60_000, SubscribedTopicNames: []string{t.topic()},
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	t.producer = ask[*kmsg.InitProducerIDResponse](w, &kmsg.InitProducerIDRequest{
		TransactionalID: new(t.transaction()), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1,
	})
	succeed(t.request(kmsg.AddPartitionsToTxn, 3))
	w.grant("someone allow read topic another")
	return t
}

// everything is all that the administrator can see and a request could change.
func (w *wire) everything(t target) map[string]string {
	all, anyACL := t, access.Everything
	all.unlisted = true
	seen := map[string]string{}
	for _, request := range []kmsg.Request{
		all.request(kmsg.Metadata, 13), t.request(kmsg.Fetch, 12), t.request(kmsg.DescribeConfigs, 4), all.request(kmsg.OffsetFetch, 7),
		t.request(kmsg.DescribeTransactions, 0), all.request(kmsg.ListTransactions, 1), all.request(kmsg.ListGroups, 3),
		all.request(kmsg.DescribeUserSCRAMCredentials, 0), all.request(kmsg.DescribeClientQuotas, 1), t.request(kmsg.Key(operator.ExportCatalog), 0),
		&kmsg.DescribeACLsRequest{Version: 3, ResourceType: anyACL.ResourceType, ResourcePatternType: anyACL.ResourcePatternType, Operation: anyACL.Operation, PermissionType: anyACL.PermissionType},
	} {
		_, received, _ := w.exchange(request)
		seen[fmt.Sprintf("%T", request)] = string(received)
	}
	_, nodes, _ := w.exchange(t.request(kmsg.Key(operator.DescribeNodes), 0))
	seen["draining"] = fmt.Sprint(bytes.Contains(nodes, []byte(`"draining":true`)))
	for _, m := range ask[*kmsg.ConsumerGroupDescribeResponse](w, t.request(kmsg.ConsumerGroupDescribe, 1)).Groups[0].Members {
		seen["members"] += m.MemberID
	}
	return seen
}

func TestEveryAPIRefusesWhoeverMayNotUseIt(t *testing.T) {
	c, admin := startSecured(t, 1, "nobody", "overseer")
	admin.grant("overseer allow describe cluster kafka-cluster", "overseer allow describe-configs cluster kafka-cluster",
		"overseer allow describe group *", "overseer allow describe transactional-id *")
	secret := admin.furnish()
	absent, unlisted := secret, secret
	absent.word, unlisted.unlisted = "absent", true
	before := admin.everything(secret)
	nobody, overseer := c.login(1, "nobody"), c.login(1, "overseer")

	wantUntold := func(what string, sent, received []byte, secrets ...string) {
		for _, word := range append(secrets, secret.topic(), string(secret.topicID[:]), uuid.UUID(secret.topicID).String(), "secret-record", "secret-offset") {
			if bytes.Contains(received, []byte(word)) && !bytes.Contains(sent, []byte(word)) {
				t.Errorf("%s reveals %q", what, word)
			}
		}
	}
	admin.eachAPI(func(key kmsg.Key, version int16, what string) {
		stranger, halfWay := c.dial(1), c.dial(1)
		ask[*kmsg.SASLHandshakeResponse](halfWay, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
		ask[*kmsg.SASLAuthenticateResponse](halfWay, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=admin,r=nonce")})
		for _, w := range []*wire{stranger, halfWay} {
			w.send(secret.request(key, version))
			w.wantClosed()
			w.Close()
		}

		_, received, codes := nobody.exchange(secret.request(key, version))
		cannotSay := key == kmsg.DescribeLogDirs && version < 3 // It has no field for the error.
		if len(codes) == 0 && !cannotSay && !slices.Contains(neverRefused, key) || slices.ContainsFunc(codes, func(code int16) bool { return !isDenial(code) }) {
			t.Errorf("%s gives a user with no ACL the errors %v", what, codes)
		}
		if _, other, _ := nobody.exchange(absent.request(key, version)); !bytes.Equal(received, bytes.ReplaceAll(other, []byte("absent"), []byte("secret"))) {
			t.Errorf("%s tells what exists from what does not:\n%q\n%q", what, received, other)
		}
		for _, aim := range []target{secret, unlisted} {
			sent, received, _ := nobody.exchange(aim.request(key, version))
			wantUntold(what, sent, received, secret.group(), secret.transaction(), "secret-member", "someone", "overseer")
			sent, received, _ = overseer.exchange(aim.request(key, version))
			wantUntold(what+", to one who may describe all but topics,", sent, received)
		}
	})
	for what, is := range admin.everything(secret) {
		if is != before[what] {
			t.Errorf("%s has changed from\n%q to\n%q", what, before[what], is)
		}
	}

	// The same requests do get through for the administrator, and the comparison sees that.
	admin.eachAPI(func(key kmsg.Key, version int16, what string) {
		if _, _, codes := admin.exchange(secret.request(key, version)); slices.ContainsFunc(codes, isDenial) {
			t.Errorf("%s gives the administrator the errors %v", what, codes)
		}
	})
	for what, is := range admin.everything(secret) {
		if is == before[what] && !slices.Contains([]string{"members", "draining", "*kmsg.ListGroupsRequest", "*kmsg.ListTransactionsRequest"}, what) {
			t.Errorf("the administrator's requests left %s as it was", what)
		}
	}
}
