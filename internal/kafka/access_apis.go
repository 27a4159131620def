package kafka

// The APIs of users, ACLs and quotas. Any node takes them, also while nothing
// authenticates, so that a cluster can be made ready for that.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// maxAccessItems keeps one change from holding up the engine of every node.
const maxAccessItems = 10_000

// An AccessBackend is the part of a Backend that keeps users, ACLs and quotas.
type AccessBackend interface {
	Guard() *access.Guard
	// TopicName does not block.
	TopicName(id [16]byte) (name string, exists bool)
	// Sync returns once the Guard shows every change that has been acknowledged.
	Sync(ctx context.Context) *kerr.Error
	// AlterAccess does all or nothing, and returns once the Guard shows it.
	AlterAccess(ctx context.Context, items access.Items) *kerr.Error
}

func accessAPIs() []api {
	return []api{
		newAPI(kmsg.SASLHandshake, 0, 1, maxLoginBytes, toLogIn, (*connection).admitHandshake),
		newAPI(kmsg.SASLAuthenticate, 0, 2, maxLoginBytes, toLogIn, (*connection).admitAuthenticate),
		newAPI(kmsg.DescribeACLs, 1, 3, maxRequestBytes, describeACLsRule, withDeadline((*connection).describeACLs)).describing(),
		newAPI(kmsg.CreateACLs, 1, 3, maxRequestBytes, createACLsRule, withDeadline((*connection).createACLs)),
		newAPI(kmsg.DeleteACLs, 1, 3, maxRequestBytes, deleteACLsRule, withDeadline((*connection).deleteACLs)),
		newAPI(kmsg.DescribeClientQuotas, 0, 1, maxRequestBytes, describeQuotasRule, withDeadline((*connection).describeQuotas)).describing(),
		newAPI(kmsg.AlterClientQuotas, 0, 1, maxRequestBytes, alterQuotasRule, withDeadline((*connection).alterQuotas)),
		newAPI(kmsg.DescribeUserSCRAMCredentials, 0, 0, maxRequestBytes, describeUsersRule, withDeadline((*connection).describeUsers)).describing(),
		newAPI(kmsg.AlterUserSCRAMCredentials, 0, 0, maxRequestBytes, alterUsersRule, withDeadline((*connection).alterUsers)),
	}
}

// withDeadline is inTurn for requests that have no timeout of their own.
func withDeadline[Q kmsg.Request](handle func(*connection, context.Context, Q) kmsg.Response) func(*connection, *call) error {
	return inTurn(func(c *connection, request Q) (kmsg.Response, error) {
		ctx, cancel := context.WithTimeout(c.ctx, alterConfigsTimeout)
		defer cancel()
		return handle(c, ctx, request), nil
	})
}

func (c *connection) alterAccess(ctx context.Context, items access.Items) *kerr.Error {
	switch count := len(items.AddACLs) + len(items.RemoveACLs) + len(items.Credentials) + len(items.Quotas); {
	case count == 0:
		return nil
	case count > maxAccessItems:
		return kafkaerr.New(kerr.PolicyViolation, "one request sets at most %d ACLs, credentials or quotas", maxAccessItems)
	}
	err := c.backend.AlterAccess(ctx, items)
	if err == nil {
		c.server.logger.Info("access has changed", "by", c.caller.Load().User, "client", c.socket.RemoteAddr(),
			"acls_added", len(items.AddACLs), "acls_removed", len(items.RemoveACLs), "credentials", len(items.Credentials), "quotas", len(items.Quotas))
	}
	return err
}
