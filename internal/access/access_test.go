package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

const topic = kmsg.ACLResourceTypeTopic

// do passes a request's change through JSON, as the controller does.
func do(p *Policy, request Request) Outcome {
	if request.ID == uuid.Nil {
		request.ID, request.Base = uuid.New(), p.Revision()
	}
	change, outcome := p.Decide(&request)
	if change != nil {
		p.Apply(throughJSON(change))
	}
	return outcome
}

func throughJSON(change *Change) (decoded *Change) {
	encoded, err := json.Marshal(change)
	if err = errors.Join(err, json.Unmarshal(encoded, &decoded)); err != nil {
		panic(err)
	}
	return decoded
}

// plainlyAllowed is Kafka's rule, with no index.
func plainlyAllowed(acls map[ACL]bool, client Client, kind kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) (allowed bool) {
	for acl := range acls {
		fromHost := acl.Host == "*" || acl.Host == client.Address.String() || acl.Host == "10.0.0.0/24" && client.Address.Is4() ||
			acl.Host == "0:0:0:0:0:0:0:1" && client.Address.Is6()
		named := acl.Name == name || !acl.Prefixed && acl.Name == "*" || acl.Prefixed && strings.HasPrefix(name, acl.Name)
		if !fromHost || !named || acl.Type != kind || acl.User != "*" && acl.User != client.User {
			continue
		}
		exact := acl.Operation == operation || acl.Operation == kmsg.ACLOperationAll
		if acl.Deny && exact {
			return false
		}
		implied := operation == kmsg.ACLOperationDescribe && strings.Contains(" READ WRITE DELETE ALTER ", " "+acl.Operation.String()+" ") ||
			operation == kmsg.ACLOperationDescribeConfigs && acl.Operation == kmsg.ACLOperationAlterConfigs
		allowed = allowed || !acl.Deny && (exact || implied)
	}
	return allowed
}

func TestIndexAgreesWithKafkasRuleThroughChangesAndSnapshots(t *testing.T) {
	names, kinds := []string{"*", "a", "ab", "abc", "b"}, []kmsg.ACLResourceType{topic, kmsg.ACLResourceTypeTransactionalId}
	anyACL := rapid.Custom(func(t *rapid.T) ACL {
		return ACL{
			User: rapid.SampledFrom([]string{"*", "ann", "bob"}).Draw(t, "user"),
			Host: rapid.SampledFrom([]string{"*", "*", "10.0.0.1", "10.0.0.0/24", "::1", "0:0:0:0:0:0:0:1"}).Draw(t, "host"),
			Type: rapid.SampledFrom(kinds).Draw(t, "type"), Name: rapid.SampledFrom(names).Draw(t, "name"), Prefixed: rapid.Bool().Draw(t, "prefixed"),
			Operation: kmsg.ACLOperation(rapid.IntRange(2, 14).Draw(t, "operation")), Deny: rapid.IntRange(0, 3).Draw(t, "deny") == 3,
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		p, model := NewPolicy(), map[ACL]bool{}
		added := rapid.SliceOfN(anyACL, 1, 40).Draw(t, "added")
		removed := rapid.SliceOf(rapid.SampledFrom(added)).Draw(t, "removed")
		do(p, Request{Items: Items{AddACLs: added}})
		do(p, Request{Items: Items{RemoveACLs: removed}})
		for _, acl := range added {
			model[acl] = true
		}
		for _, acl := range removed {
			delete(model, acl)
		}
		restored := NewPolicy()
		do(restored, Request{Items: Items{AddACLs: removed}})
		if restored.Restore(throughJSON(p.Snapshot()()))(); !maps.Equal(restored.acls, model) || !reflect.DeepEqual(restored.Snapshot()(), p.Snapshot()()) {
			t.Fatalf("a snapshot gave %v", restored.Snapshot()())
		}
		for _, address := range []string{"10.0.0.1", "10.0.0.2", "::1"} {
			client, writes := Client{"ann", netip.MustParseAddr(address)}, false
			for _, name := range append(names, "az", "abz", "abcz", "bz", "*z", "z") {
				for operation := kmsg.ACLOperationRead; operation <= kmsg.ACLOperationIdempotentWrite; operation++ {
					want := plainlyAllowed(model, client, topic, name, operation)
					if p.Permitted(client, topic, name).Has(operation) != want || restored.Permitted(client, topic, name).Has(operation) != want {
						t.Fatalf("%v from %s on %q: want %v", operation, address, name, want)
					}
					writes = writes || want && operation == kmsg.ACLOperationWrite
				}
			}
			if p.MayWriteSomeTopic(client) != writes {
				t.Fatalf("some topic can be written from %s: want %v", address, writes)
			}
		}
	})
}

func manyACLs(count int, user func(i int) string) (acls []ACL) {
	for i := range count {
		acls = append(acls, ACL{User: user(i), Host: "*", Type: topic, Name: fmt.Sprint("topic-", i, "."), Prefixed: i%2 == 0, Operation: kmsg.ACLOperationWrite})
	}
	return acls
}

func BenchmarkCheckAmong100000ACLs(b *testing.B) {
	for name, user := range map[string]func(int) string{"one user": func(int) string { return "user0" }, "1000 users": func(i int) string { return fmt.Sprint("user", i%1000) }} {
		p := NewPolicy()
		p.Apply(&Change{Items: Items{AddACLs: manyACLs(100_000, user)}})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if !p.Permitted(Client{User: "user0"}, topic, "topic-77000.events").Has(kmsg.ACLOperationWrite) {
					b.Fatal("denied")
				}
			}
		})
	}
}

func TestLateRepeatBringsNothingBack(t *testing.T) {
	p, acls := NewPolicy(), manyACLs(1, func(int) string { return "ann" })
	do(p, Request{Items: Items{AddACLs: acls}})
	grant := Request{ID: uuid.New(), Base: p.Revision(), Items: Items{AddACLs: acls}}
	do(p, grant)
	for i := range 2 * rememberedOutcomes {
		do(p, Request{Items: Items{RemoveACLs: acls}})
		if outcome := do(p, grant); len(p.acls) > 0 || outcome.Stale != (i >= rememberedOutcomes-1) {
			t.Fatalf("after %d changes: %+v, %v", i+1, outcome, p.acls)
		}
	}
}

func TestRequestPastALimitDoesNothing(t *testing.T) {
	var credentials []Credential
	var quotas []Quota
	for i := range MaxCredentials + 1 {
		credentials = append(credentials, Credential{User: fmt.Sprint(i), Mechanism: SHA256, Verifier: &Verifier{}})
	}
	for i := range MaxQuotas + 1 {
		quotas = append(quotas, Quota{Entity{User: Part{Exact, fmt.Sprint(i)}}, Produced, 1})
	}
	long := strings.Repeat("u", 250)
	for _, items := range []Items{
		{AddACLs: manyACLs(MaxACLs+1, func(int) string { return "u" })}, {AddACLs: manyACLs(MaxACLBytes/250, func(int) string { return long })},
		{Credentials: credentials}, {Quotas: quotas},
	} {
		p := NewPolicy()
		if outcome := do(p, Request{Items: items}); !strings.Contains(outcome.Refusal, "at most") || len(p.acls)+len(p.credentials)+len(p.quotas) > 0 {
			t.Errorf("got %+v", outcome)
		}
	}
}

// A stand is a Guard on fake time, whose controller answers while it is reachable.
type stand struct {
	*Guard
	standing atomic.Value
}

func onStand(t *testing.T, test func(*testing.T, *stand)) {
	synctest.Test(t, func(t *testing.T) {
		s := new(stand)
		s.standing.Store(Confirmed)
		s.Guard = NewGuard(NewPolicy(), func(timeout time.Duration, done func(Standing)) {
			if s.standing.Load() == Confirmed {
				done(Confirmed)
			} else {
				time.AfterFunc(timeout, func() { done(s.standing.Load().(Standing)) })
			}
		}, slog.New(slog.DiscardHandler))
		test(t, s)
	})
}

func credentialsOf(user, password string, mechanisms ...Mechanism) (credentials []Credential) {
	for _, mechanism := range mechanisms {
		salted, _ := saltWith(mechanism, password, []byte("0123456789javasalt"), minIterations)
		credential, _ := NewCredential(user, salted)
		credentials = append(credentials, credential)
	}
	return credentials
}

func (s *stand) accepts(user, password string) bool {
	_, err := s.CheckPassword(context.Background(), Client{User: user}, password)
	return err == nil
}

func TestAdministratorIsAppointedOnceAndOnceForEachReset(t *testing.T) {
	onStand(t, func(t *testing.T, s *stand) {
		start := func(name, password, reset string) {
			request := Request{Appoint: &Appointment{name, password != "", reset}}
			if password != "" {
				request.Credentials = credentialsOf(name, password, Mechanisms...)
			}
			do(s.Policy, request)
		}
		want := func(when, name, password string) {
			t.Helper()
			for _, user := range []string{"admin", "other"} {
				if s.Permitted(Client{User: user}, topic, "any").Has(kmsg.ACLOperationDelete) != (user == name) {
					t.Fatalf("%s: want the administrator %q, got %+v", when, name, s.Administrator())
				}
			}
			for _, guess := range []string{"first", "changed", "reset"} {
				if s.accepts("admin", guess) != (guess == password) {
					t.Fatalf("%s: want the password %q, and %q disagrees", when, password, guess)
				}
			}
		}
		start("admin", "", "")
		want("with certificates alone", "admin", "")
		start("other", "first", "")
		start("admin", "first", "")
		want("given a password later", "admin", "first")
		do(s.Policy, Request{Items: Items{Credentials: credentialsOf("admin", "changed", SHA512)}})
		start("admin", "first", "")
		want("restarted after a change", "admin", "changed")
		start("admin", "reset", "monday")
		want("reset", "admin", "reset")
		do(s.Policy, Request{Items: Items{Credentials: []Credential{{User: "admin", Mechanism: SHA256}, {User: "admin", Mechanism: SHA512}}}})
		start("admin", "reset", "monday")
		want("restarted after its deletion", "", "")
		do(s.Policy, Request{Items: Items{Credentials: credentialsOf("admin", "first", SHA256)}})
		want("with a namesake", "", "first")
		start("other", "", "tuesday")
		want("reset to another name", "other", "first")
	})
}

func TestUnknownUserLooksLikeAKnownOne(t *testing.T) {
	onStand(t, func(t *testing.T, s *stand) {
		do(s.Policy, Request{Items: Items{Credentials: credentialsOf("ann", "right", SHA512), DecoyKey: []byte("key")}})
		do(s.Policy, Request{Items: Items{DecoyKey: []byte("too late")}})
		elsewhere := NewPolicy()
		elsewhere.Restore(throughJSON(s.Snapshot()()))()
		genuine, decoy := s.credentialOrDecoy("ann", SHA512), s.credentialOrDecoy("bob", SHA512)
		if decoy.shape() != genuine.shape() || !reflect.DeepEqual(decoy, elsewhere.credentialOrDecoy("bob", SHA512)) ||
			reflect.DeepEqual(decoy.Verifier, s.credentialOrDecoy("eve", SHA512).Verifier) || string(elsewhere.decoyKey) != "key" {
			t.Errorf("the decoy is %+v, for %+v", decoy.Verifier, genuine.Verifier)
		}
		for _, user := range []string{"ann", "bob"} {
			began := time.Now()
			if _, err := s.CheckPassword(t.Context(), Client{User: user}, "wrong"); !errors.Is(err, ErrBadLogin) || time.Since(began) != failureDelay {
				t.Errorf("%s: %v after %v", user, err, time.Since(began))
			}
		}
	})
}

func TestGuesserThatWaitsForNoAnswerIsSlowedAndOthersAreNot(t *testing.T) {
	onStand(t, func(t *testing.T, s *stand) {
		var guesses atomic.Int32
		guesser := Client{"ann", netip.MustParseAddr("10.0.0.9")}
		for range 1000 {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			_, _ = s.attempt(ctx, guesser, func() (*Login, error) { guesses.Add(1); return nil, ErrBadLogin })
			cancel()
		}
		if got := guesses.Load(); got < 10*failuresPerSecond || got > 12*failuresPerSecond {
			t.Errorf("%d guesses were checked in 10 s", got)
		}
		began := time.Now()
		if _, err := s.attempt(t.Context(), Client{User: "ann"}, func() (*Login, error) { return new(Login), nil }); err != nil || time.Since(began) > 0 {
			t.Errorf("from elsewhere: %v after %v", err, time.Since(began))
		}
	})
}

func TestNodeWaitsForAControllerThatItCanReachAndForNoOther(t *testing.T) {
	onStand(t, func(t *testing.T, s *stand) {
		want := func(when string, check func(context.Context) error, want error, wait time.Duration) {
			t.Helper()
			began := time.Now()
			if err := check(t.Context()); !errors.Is(err, want) || time.Since(began) != wait {
				t.Fatalf("%s: %v after %v", when, err, time.Since(began))
			}
		}
		s.standing.Store(Behind)
		want("behind at the start", s.Current, ErrBehind, longWait)
		s.standing.Store(CutOff)
		want("cut off at the start", s.Current, nil, longWait)
		for _, standing := range []Standing{CutOff, Confirmed, CutOff} {
			s.standing.Store(standing)
			for range 100 {
				time.Sleep(100 * time.Millisecond)
				want("a request", s.Current, nil, 0)
			}
			want("a login", s.Refresh, nil, 0)
		}
		s.standing.Store(Behind)
		time.Sleep(shortWait + time.Millisecond)
		want("back, and behind", s.Current, ErrBehind, longWait)

		s.standing.Store(Confirmed)
		want("caught up", s.Current, nil, 0)
		s.standing.Store(CutOff)
		for range 3 {
			want("a login while the controller is only slow", s.Refresh, nil, shortWait)
		}
	})
}

func TestMostSpecificQuotaCounts(t *testing.T) {
	p, user, client, standard := NewPolicy(), Part{Exact, "ann"}, Part{Exact, "app"}, Part{Match: Default}
	for i, entity := range []Entity{
		{ClientID: standard}, {ClientID: client}, {User: standard}, {standard, standard}, {standard, client}, {User: user}, {user, standard}, {user, client},
	} {
		do(p, Request{Items: Items{Quotas: []Quota{{entity, Fetched, float64(100 - i)}}}})
		if got := p.quotaFor("ann", "app", Fetched); got.Entity != entity || p.quotaFor("ann", "app", Produced).Rate != 0 {
			t.Fatalf("got %+v, want %+v", got, entity)
		}
	}
}

func TestClientsAreHeldToTheirRateInBoundedMemory(t *testing.T) {
	onStand(t, func(t *testing.T, s *stand) {
		do(s.Policy, Request{Items: Items{Quotas: []Quota{{Entity{User: Part{Exact, "ann"}}, Produced, 1000}, {Entity{ClientID: Part{Match: Default}}, Produced, 1000}}}})
		began := time.Now()
		for i := range 101 { // A new client id escapes no quota by user.
			if err := s.Allowance("ann", fmt.Append(nil, i), Produced).Await(t.Context(), 500); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took.Round(time.Second) != 49*time.Second {
			t.Errorf("50 kB took %v at 1 kB/s", took)
		}
		for i := range 3 * maxBuckets {
			if wait := s.Allowance("bob", fmt.Append(nil, i), Produced).Spend(1000); (wait > 0) != (i >= maxBuckets) {
				t.Fatalf("client %d is to wait %v", i, wait)
			}
		}
		if len(s.traffic.buckets) > maxBuckets+1 {
			t.Errorf("there are %d buckets", len(s.traffic.buckets))
		}
		time.Sleep(2 * time.Second)
		if wait := s.Allowance("bob", []byte("later"), Produced).Spend(1000); wait > 0 || len(s.traffic.buckets) > 2 {
			t.Errorf("later there are %d buckets, and a wait of %v", len(s.traffic.buckets), wait)
		}
	})
}

func FuzzLogin(f *testing.F) {
	f.Add("n,,n=ann,r=abc", "c=biws,r=abc$,p=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=")
	f.Add("y,a=ann,n=ann,r=abc,tokenauth=true", "c=biws,r=$,p=")
	f.Add("n,,n=bob,r=", "c=biws,r=$,p=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=")
	f.Add("\x00ann\x00wrong", "")
	credentials := credentialsOf("ann", "no fuzzer finds this", SHA256)
	f.Fuzz(func(t *testing.T, first, final string) {
		onStand(t, func(t *testing.T, s *stand) {
			do(s.Policy, Request{Items: Items{Credentials: credentials}})
			for _, mechanism := range []string{PlainName, SHA256.String()} {
				exchange := s.Begin(mechanism, netip.Addr{})
				reply, login, err := exchange.Step(t.Context(), []byte(first))
				if err == nil && login == nil {
					nonce, _, _ := strings.Cut(string(reply[2:]), ",")
					_, login, err = exchange.Step(t.Context(), []byte(strings.ReplaceAll(final, "$", nonce)))
				}
				if login != nil || !errors.Is(err, ErrBadLogin) {
					t.Fatalf("%s: %v, %v", mechanism, login, err)
				}
			}
		})
	})
}
