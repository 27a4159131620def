package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/access"
)

func passwordOf(user string) string { return user + "'s pässword" }

// startSecured returns a cluster that takes SCRAM, and the administrator's connection to node 1.
func startSecured(t *testing.T, nodes int, users ...string) (cluster, *wire) {
	c := startConfigured(t, broker.ClusterConfig{Nodes: nodes, Security: "sasl", Admin: broker.Admin{Password: passwordOf("admin")}})
	admin := c.login(1, "admin")
	for _, user := range users {
		admin.setPassword(user, passwordOf(user))
	}
	return c, admin
}

func (c cluster) login(node int32, user string) *wire {
	c.t.Helper()
	w := c.dial(node)
	wantCode(c.t, "the login of "+user, w.scram(user, passwordOf(user)).ErrorCode, nil)
	return w
}

// scram returns the last response of a login with SCRAM-SHA-256.
func (w *wire) scram(user, password string) (response *kmsg.SASLAuthenticateResponse) {
	w.t.Helper()
	wantCode(w.t, "SaslHandshake", ask[*kmsg.SASLHandshakeResponse](w, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}).ErrorCode, nil)
	converse(w.t, scram.SHA256, user, password, func(message []byte) ([]byte, bool) {
		response = ask[*kmsg.SASLAuthenticateResponse](w, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: message})
		return response.SASLAuthBytes, response.ErrorCode == 0
	})
	return response
}

func converse(t *testing.T, hash scram.HashGeneratorFcn, user, password string, send func([]byte) (reply []byte, ok bool)) {
	t.Helper()
	client, _ := hash.NewClientUnprepped(user, password, "")
	conversation := client.NewConversation()
	for reply, ok := []byte(nil), true; ok; {
		message, err := conversation.Step(string(reply))
		if err != nil {
			t.Fatal(err)
		}
		if conversation.Done() {
			return
		}
		reply, ok = send([]byte(message))
	}
}

func upsertion(t *testing.T, user, password string, mechanism access.Mechanism) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	s, err := access.Salt(mechanism, password)
	wantEqual(t, "Salt", err, nil)
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: int8(mechanism), Iterations: s.Iterations, Salt: s.Salt, SaltedPassword: s.Salted}
}

func (w *wire) alterUser(request *kmsg.AlterUserSCRAMCredentialsRequest) int16 {
	w.t.Helper()
	return ask[*kmsg.AlterUserSCRAMCredentialsResponse](w, request).Results[0].ErrorCode
}

func (w *wire) setPassword(user, password string) {
	w.t.Helper()
	request := &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{upsertion(w.t, user, password, access.SHA256)}}
	wantCode(w.t, "AlterUserScramCredentials", w.alterUser(request), nil)
}

// aclOf reads "alice allow read topic events". A name such as "ev*" is a prefix.
func aclOf(t *testing.T, text string) kmsg.CreateACLsRequestCreation {
	var permission, operation, kind string
	acl := access.ACL{Host: "*"}
	if _, err := fmt.Sscan(text, &acl.User, &permission, &operation, &kind, &acl.Name); err != nil {
		t.Fatal(err)
	}
	acl.Operation, _ = kmsg.ParseACLOperation(operation)
	acl.Type, _ = kmsg.ParseACLResourceType(kind)
	if acl.Deny = permission == "deny"; acl.Name != "*" {
		acl.Name, acl.Prefixed = strings.CutSuffix(acl.Name, "*")
	}
	return acl.Kafka()
}

func (w *wire) grant(acls ...string) {
	w.t.Helper()
	request := &kmsg.CreateACLsRequest{Version: 3}
	for _, acl := range acls {
		request.Creations = append(request.Creations, aclOf(w.t, acl))
	}
	for i, result := range ask[*kmsg.CreateACLsResponse](w, request).Results {
		wantCode(w.t, acls[i], result.ErrorCode, nil)
	}
}

func isDenial(code int16) bool {
	return strings.HasSuffix(kerr.TypedErrorForCode(code).Message, "_AUTHORIZATION_FAILED")
}
