package kafka

// DescribeClientQuotas and AlterClientQuotas, versions 0 and 1, for users and client ids.

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// addressPart is a type of entity that Kafka has too. No quota here is for one.
const addressPart = "ip"

func (c *connection) describeQuotas(ctx context.Context, q *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	wanted, err := quotaFilter(q)
	if err = cmp.Or(err, c.backend.Sync(ctx)); err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	}
	entries, last := []kmsg.DescribeClientQuotasResponseEntry{}, access.Entity{}
	for _, quota := range c.server.guard.Quotas() {
		if !wanted(quota.Entity) {
			continue
		}
		if quota.Entity != last {
			entries, last = append(entries, kmsg.DescribeClientQuotasResponseEntry{Entity: quota.Kafka()}), quota.Entity
		}
		entry := &entries[len(entries)-1]
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: string(quota.Flow), Value: quota.Rate})
	}
	return &kmsg.DescribeClientQuotasResponse{Entries: entries}
}

func quotaFilter(q *kmsg.DescribeClientQuotasRequest) (wanted func(access.Entity) bool, _ *kerr.Error) {
	components := map[string]kmsg.DescribeClientQuotasRequestComponent{}
	for _, component := range q.Components {
		if _, repeated := components[component.EntityType]; repeated || component.MatchType < 0 || component.MatchType > kmsg.QuotasMatchTypeAny ||
			(component.MatchType == kmsg.QuotasMatchTypeExact) != (component.Match != nil) {
			return nil, kafkaerr.New(kerr.InvalidRequest, "a filter has each type of entity at most once, and a name only to match exactly")
		}
		if !slices.Contains([]string{access.UserPart, access.ClientIDPart, addressPart}, component.EntityType) {
			return nil, kafkaerr.New(kerr.UnsupportedVersion, "%.100q is no type of entity", component.EntityType)
		}
		components[component.EntityType] = component
	}
	if _, byAddress := components[addressPart]; byAddress && len(components) > 1 {
		return nil, kafkaerr.New(kerr.InvalidRequest, "a filter by address has no user or client id")
	}
	return func(entity access.Entity) bool {
		matched := 0
		for _, part := range entity.Kafka() {
			switch component, given := components[part.Type]; {
			case !given && q.Strict:
				return false
			case given && (component.MatchType == kmsg.QuotasMatchTypeAny || (component.Match == nil) == (part.Name == nil) && orEmpty(component.Match) == orEmpty(part.Name)):
				matched++
			}
		}
		return matched == len(components)
	}, nil
}

func (c *connection) alterQuotas(ctx context.Context, q *kmsg.AlterClientQuotasRequest) kmsg.Response {
	var items access.Items
	named := map[access.Quota]bool{}
	refusals := each(q.Entries, func(entry kmsg.AlterClientQuotasRequestEntry) *kerr.Error {
		quotas, err := quotasIn(entry, named)
		items.Quotas = append(items.Quotas, quotas...)
		return err
	})
	var whole *kerr.Error
	if !q.ValidateOnly {
		whole = c.alterAccess(ctx, items)
	}
	response := kmsg.NewPtrAlterClientQuotasResponse()
	for i, entry := range q.Entries {
		response.Entries = append(response.Entries, quotaResult(entry, cmp.Or(refusals[i], whole)))
	}
	return response
}

// quotasIn adds each, without its rate, to those that the request has named.
func quotasIn(entry kmsg.AlterClientQuotasRequestEntry, named map[access.Quota]bool) (quotas []access.Quota, err *kerr.Error) {
	var entity access.Entity
	for _, part := range entry.Entity {
		if err := entity.Add(part.Type, part.Name); err != nil {
			return nil, err
		}
	}
	for _, op := range entry.Ops {
		quota := access.Quota{Entity: entity, Flow: access.Flow(op.Key)}
		if named[quota] {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the request names this quota more than once")
		}
		if named[quota] = true; !op.Remove {
			quota.Rate = op.Value
		}
		if err := quota.Check(op.Remove); err != nil {
			return nil, err
		}
		quotas = append(quotas, quota)
	}
	return quotas, nil
}

func quotaResult(entry kmsg.AlterClientQuotasRequestEntry, err *kerr.Error) kmsg.AlterClientQuotasResponseEntry {
	return kmsg.AlterClientQuotasResponseEntry{
		ErrorCode: kafkaerr.Code(err), ErrorMessage: errorMessage(err),
		Entity: each(entry.Entity, func(part kmsg.AlterClientQuotasRequestEntryEntity) kmsg.AlterClientQuotasResponseEntryEntity {
			return kmsg.AlterClientQuotasResponseEntryEntity(part)
		}),
	}
}
