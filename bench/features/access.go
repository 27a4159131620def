package features

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Access has the stories that need a cluster with logins and ACLs.
var Access = []Story{
	{"acls", []int{1, 5000}, []int{100_000}, acls},
	{"users", []int{1, 2000}, []int{15_000}, users},
	{"quotas", []int{1, 2000}, []int{15_000}, quotas},
}

const (
	password = "correct horse"
	// perRequest is within what both systems change at once.
	perRequest = 5000
)

func inRequests[T any](all []T, send func([]T) error) (err error) {
	for some := range slices.Chunk(all, perRequest) {
		err = errors.Join(err, send(some))
	}
	return err
}

// acls lets a user read n topics, of which one exists.
func acls(s *Stage, n int) {
	s.withTopic(func(topic string) {
		user := s.prefix + "user"
		s.Do("create a user", func() error { return errors.Join(s.createUsers([]string{user}), s.awaitUsers(1)) })
		s.Once("create", func() error { return s.allow(user, s.names("secret", n)) })
		s.Once("create-one-more", func() error { return s.allow(user, []string{topic}) })
		s.Do("await the ACLs", func() error { return s.awaitACLs(user, n+1) })
		s.Repeat("describe", func() error { return s.hasACLs(s.client, user, nil, n+1) })
		s.Repeat("describe-one", func() error { return s.hasACLs(s.client, user, &topic, 1) })
		if client := s.logIn(user); client != nil {
			defer client.Close()
			s.Repeat("authorize", func() error { return s.hasPartitions(client, nil, 1) })
		}
		s.Once("delete", func() error { return s.revoke(user, n+1) })
		s.Do("delete the user", func() error { return s.deleteUsers([]string{user}) })
	})
}

func (s *Stage) allow(user string, topics []string) error {
	return inRequests(topics, func(topics []string) error {
		created, err := s.admin.CreateACLs(s.ctx, kadm.NewACLs().Allow("User:"+user).Topics(topics...).Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral))
		for _, acl := range created {
			err = errors.Join(err, acl.Err)
		}
		return Expect(len(created), len(topics), err)
	})
}

func (s *Stage) revoke(user string, want int) error {
	deleted, err := s.admin.DeleteACLs(s.ctx, kadm.NewACLs().Allow("User:"+user).AllowHosts().Topics().Operations(kadm.OpAny).ResourcePatternType(kadm.ACLPatternAny))
	if err := Expect(len(deleted), 1, err); err != nil {
		return err
	}
	return Expect(len(deleted[0].Deleted), want, deleted[0].Err)
}

func (s *Stage) awaitACLs(user string, want int) error {
	return s.onEveryNode(func(node *kgo.Broker) error { return s.hasACLs(node, user, nil, want) })
}

func (s *Stage) hasACLs(node kmsg.Requestor, user string, topic *string, want int) error {
	response, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(s.ctx, node)
	if err != nil {
		return err
	}
	return Expect(len(response.Resources), want, kerr.ErrorForCode(response.ErrorCode))
}

// logIn returns a user's client, or nil if the story has failed.
func (s *Stage) logIn(user string) (client *kgo.Client) {
	s.Do("log in", func() (err error) {
		client, err = s.connectAs(user)
		return err
	})
	return client
}

func (s *Stage) connectAs(user string) (*kgo.Client, error) {
	return s.connect(kgo.SeedBrokers(s.Logins...), kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
}

func users(s *Stage, n int) {
	names := s.names("user", n)
	s.Once("create", func() error { return s.createUsers(names) })
	s.Do("await the users", func() error { return s.awaitUsers(n) })
	s.Repeat("describe", func() error { return s.hasUsers(s.client, n) })
	s.Repeat("log-in", func() error {
		client, err := s.connectAs(names[n/2])
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Ping(s.ctx)
	})
	s.Once("delete", func() error { return s.deleteUsers(names) })
}

// createUsers gives all the same salt, so that the client hashes only once.
func (s *Stage) createUsers(names []string) error {
	const iterations = 4096
	salt := []byte("sixteen bytes...")
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	return errors.Join(err, inRequests(names, func(names []string) error {
		var upserts []kadm.UpsertSCRAM
		for _, name := range names {
			upserts = append(upserts, kadm.UpsertSCRAM{User: name, Mechanism: kadm.ScramSha256, Iterations: iterations, Salt: salt, SaltedPassword: salted})
		}
		altered, err := s.admin.AlterUserSCRAMs(s.ctx, nil, upserts)
		return Expect(len(altered), len(names), err, altered.Error())
	}))
}

func (s *Stage) deleteUsers(names []string) error {
	return inRequests(names, func(names []string) error {
		var deletes []kadm.DeleteSCRAM
		for _, name := range names {
			deletes = append(deletes, kadm.DeleteSCRAM{User: name, Mechanism: kadm.ScramSha256})
		}
		altered, err := s.admin.AlterUserSCRAMs(s.ctx, deletes, nil)
		return Expect(len(altered), len(names), err, altered.Error())
	})
}

func (s *Stage) awaitUsers(want int) error {
	return s.onEveryNode(func(node *kgo.Broker) error { return s.hasUsers(node, want) })
}

func (s *Stage) hasUsers(node kmsg.Requestor, want int) error {
	response, err := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(s.ctx, node)
	if err != nil {
		return err
	}
	var names []string
	for _, user := range response.Results {
		names = append(names, user.User)
	}
	return Expect(s.own(names), want, kerr.ErrorForCode(response.ErrorCode))
}

func quotas(s *Stage, n int) {
	alter := func(remove bool) error {
		return inRequests(s.names("client", n), func(names []string) error {
			var entries []kadm.AlterClientQuotaEntry
			for _, name := range names {
				entries = append(entries, kadm.AlterClientQuotaEntry{
					Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &name}},
					Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1 << 20, Remove: remove}},
				})
			}
			altered, err := s.admin.AlterClientQuotas(s.ctx, entries)
			for _, quota := range altered {
				err = errors.Join(err, quota.Err)
			}
			return Expect(len(altered), len(names), err)
		})
	}
	has := func(node kmsg.Requestor, want int) error {
		response, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(s.ctx, node)
		if err != nil {
			return err
		}
		return Expect(len(response.Entries), want, kerr.ErrorForCode(response.ErrorCode))
	}
	await := func(want int) {
		s.Do("await the quotas", func() error { return s.onEveryNode(func(node *kgo.Broker) error { return has(node, want) }) })
	}
	s.Once("set", func() error { return alter(false) })
	await(n)
	s.Repeat("describe", func() error { return has(s.client, n) })
	s.Once("remove", func() error { return alter(true) })
	await(0)
}
