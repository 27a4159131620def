package differential

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// futureVersion is one that no API has.
const futureVersion = 99

var connectionCases = []script{
	{kmsg.ApiVersions, "what is served", 0, func(s *session) {
		s.as(newcomer).ask("before a login", apiVersions())
		s.as(newcomer).askAt(futureVersion, "a future version", apiVersions())
		for step, name := range sorted(map[string]string{"a client with no name": "", "a client with a space in its name": "my client"}) {
			if s.version >= 3 {
				s.as(anonymous).ask(step, with(apiVersions(), func(r *kmsg.ApiVersionsRequest) { r.ClientSoftwareName = name }))
			}
		}
		c := s.as(newcomer)
		c.must(handshake(scramSHA256))
		c.ask("in the middle of a login", apiVersions())
	}},
	{manyAPIs, "what is not served", 0, func(s *session) {
		for key, api := range sorted(s.broker.versions) {
			if key != kmsg.ApiVersions {
				s.as(anonymous).askAt(futureVersion, "a future version", key.Request())
			}
			if api.MinVersion > 0 {
				s.as(anonymous).askAt(api.MinVersion-1, "a retired version", key.Request())
			}
		}
		for version := range int16(firstProduceVersion) {
			s.askAt(version, "a version that is only advertised", produce(s.missingTopic(), 0, records(1)))
		}
		s.as(newcomer).ask("a request before a login", metadata())
	}},
	{kmsg.SASLHandshake, "mechanisms", 0, func(s *session) {
		s.as(newcomer).ask("SCRAM-SHA-256", handshake(scramSHA256))
		s.as(newcomer).ask("SCRAM-SHA-512", handshake(scramSHA512))
		for _, name := range []string{"PLAIN", "GSSAPI", "scram-sha-256", ""} {
			c := s.as(newcomer)
			c.ask("the mechanism "+name, &kmsg.SASLHandshakeRequest{Mechanism: name})
			c.ask("after the mechanism "+name, apiVersions())
		}
		for step, user := range sorted(map[string]string{"with no SASL": anonymous, "after a login": stranger}) {
			c := s.as(user)
			c.ask(step, handshake(scramSHA256))
			c.ask(step+", the next request", describeCluster())
		}
	}},
	{kmsg.SASLHandshake, "a whole login", 0, func(s *session) {
		c := s.as(newcomer)
		c.ask("the handshake", handshake(scramSHA256))
		c.converse(scram.Auth{User: admin, Pass: password}.AsSha256Mechanism(), func(message []byte) []byte {
			if s.version > 0 {
				return c.authenticate("a message", message)
			}
			check(c.connection().write(kbin.AppendBytes(nil, message)))
			reply, err := c.connection().readFrame()
			check(err)
			return reply
		})
		c.ask("the next request", describeCluster())
	}},
	{kmsg.SASLAuthenticate, "logins", 0, func(s *session) {
		both := s.name("both")
		s.must(setPassword(both, scramSHA256))
		s.must(setPassword(both, scramSHA512))
		try := func(step string, mechanism int8, auth scram.Auth) {
			c := s.as(newcomer)
			c.must(handshake(mechanism))
			c.converse(map[int8]sasl.Mechanism{scramSHA256: auth.AsSha256Mechanism(), scramSHA512: auth.AsSha512Mechanism()}[mechanism],
				func(message []byte) []byte { return c.authenticate(step, message) })
			c.ask(step+", the next request", describeCluster())
		}
		try("SCRAM-SHA-256", scramSHA256, scram.Auth{User: both, Pass: password})
		try("SCRAM-SHA-512", scramSHA512, scram.Auth{User: both, Pass: password})
		try("a wrong password", scramSHA256, scram.Auth{User: both, Pass: "wrong"})
		for step, message := range sorted(map[string]string{
			"an unknown user": "n,,n=nobody,r=nonce", "in another's name": "n,a=admin,n=stranger,r=nonce", "not SCRAM": "\x00admin\x00password", "nothing": "",
		}) {
			c := s.as(newcomer)
			c.must(handshake(scramSHA256))
			c.authenticate(step, []byte(message))
		}
		s.as(newcomer).authenticate("with no handshake", []byte("n,,n=admin,r=nonce"))
		s.as(anonymous).authenticate("with no SASL", []byte("n,,n=admin,r=nonce"))
		s.as(stranger).authenticate("after a login", []byte("n,,n=admin,r=nonce"))
	}},
}

// sorted yields a map's entries in the same order for both brokers.
func sorted[K cmp.Ordered, V any](m map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func apiVersions() *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{ClientSoftwareName: "differential", ClientSoftwareVersion: "1.0", NodeID: -1}
}

func handshake(mechanism int8) *kmsg.SASLHandshakeRequest {
	return &kmsg.SASLHandshakeRequest{Mechanism: map[int8]string{scramSHA256: "SCRAM-SHA-256", scramSHA512: "SCRAM-SHA-512"}[mechanism]}
}

func (s *session) authenticate(step string, message []byte) []byte {
	return s.ask(step, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}).(*kmsg.SASLAuthenticateResponse).SASLAuthBytes
}

// converse goes through a mechanism's messages, until it is done or gets an empty reply.
func (s *session) converse(mechanism sasl.Mechanism, send func([]byte) []byte) {
	conversation, message, err := mechanism.Authenticate(s.ctx, "")
	for done := false; err == nil && !done; {
		reply := send(message)
		if len(reply) == 0 {
			return
		}
		done, message, err = conversation.Challenge(reply)
	}
	check(err)
}

func (s *session) logIn() {
	s.must(handshake(scramSHA256))
	s.converse(scram.Auth{User: s.user, Pass: password}.AsSha256Mechanism(), func(message []byte) []byte {
		return s.must(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}).(*kmsg.SASLAuthenticateResponse).SASLAuthBytes
	})
}
