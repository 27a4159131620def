package kafka

// DescribeUserScramCredentials and AlterUserScramCredentials, version 0.
//
// Unlike Kafka's, one request may change both of a user's mechanisms, and does so at one moment.

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

var (
	errNoCredential       = kafkaerr.New(kerr.ResourceNotFound, "there is no such user, or it has no such credential")
	errRepeatedCredential = kafkaerr.New(kerr.DuplicateResource, "the request names this user's credential more than once")
)

func (c *connection) describeUsers(ctx context.Context, q *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	if err := c.backend.Sync(ctx); err != nil {
		return &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	}
	users := c.server.guard.Users()
	names, mentions := distinct(each(q.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name }), itself)
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(users))
	}
	return &kmsg.DescribeUserSCRAMCredentialsResponse{Results: each(names, func(name string) kmsg.DescribeUserSCRAMCredentialsResponseResult {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
		switch {
		case mentions[name] > 1:
			result.ErrorCode, result.ErrorMessage = errRepeatedCredential.Code, errorMessage(errRepeatedCredential)
		case users[name] == nil:
			result.ErrorCode, result.ErrorMessage = errNoCredential.Code, errorMessage(errNoCredential)
		default:
			for _, mechanism := range slices.Sorted(maps.Keys(users[name])) {
				result.CredentialInfos = append(result.CredentialInfos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
					Mechanism: int8(mechanism), Iterations: users[name][mechanism],
				})
			}
		}
		return result
	})}
}

func (c *connection) alterUsers(ctx context.Context, q *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	whole := c.backend.Sync(ctx)
	users, refusals, named := c.server.guard.Users(), map[string]*kerr.Error{}, map[access.Credential]bool{}
	var items access.Items
	add := func(user string, mechanism int8, verifier *access.Verifier, err *kerr.Error) {
		credential := access.Credential{User: user, Mechanism: access.Mechanism(mechanism)}
		if named[credential] {
			err = errRepeatedCredential
		}
		named[credential], refusals[user] = true, cmp.Or(refusals[user], err)
		credential.Verifier = verifier
		items.Credentials = append(items.Credentials, credential)
	}
	for _, d := range q.Deletions {
		err := cmp.Or(access.CheckUser(d.Name), access.Mechanism(d.Mechanism).Check())
		if whole == nil && err == nil && users[d.Name][access.Mechanism(d.Mechanism)] == 0 {
			err = errNoCredential
		}
		add(d.Name, d.Mechanism, nil, err)
	}
	for _, u := range q.Upsertions {
		credential, err := access.NewCredential(u.Name, access.SaltedPassword{
			Mechanism: access.Mechanism(u.Mechanism), Iterations: u.Iterations, Salt: u.Salt, Salted: u.SaltedPassword,
		})
		add(u.Name, u.Mechanism, credential.Verifier, err)
	}
	items.Credentials = slices.DeleteFunc(items.Credentials, func(credential access.Credential) bool { return refusals[credential.User] != nil })
	if whole == nil {
		whole = c.alterAccess(ctx, items)
	}
	return &kmsg.AlterUserSCRAMCredentialsResponse{Results: userResults(q, func(user string) *kerr.Error { return cmp.Or(refusals[user], whole) })}
}

func userResults(q *kmsg.AlterUserSCRAMCredentialsRequest, outcome func(user string) *kerr.Error) []kmsg.AlterUserSCRAMCredentialsResponseResult {
	names, _ := distinct(slices.Concat(
		each(q.Deletions, func(d kmsg.AlterUserSCRAMCredentialsRequestDeletion) string { return d.Name }),
		each(q.Upsertions, func(u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) string { return u.Name }),
	), itself)
	return each(names, func(name string) kmsg.AlterUserSCRAMCredentialsResponseResult {
		err := outcome(name)
		return kmsg.AlterUserSCRAMCredentialsResponseResult{User: name, ErrorCode: kafkaerr.Code(err), ErrorMessage: errorMessage(err)}
	})
}
