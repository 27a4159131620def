package kafka

// DescribeAcls, CreateAcls and DeleteAcls, versions 1 to 3.
//
// An ACL that several filters select is reported as deleted by the first.

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

func (c *connection) describeACLs(ctx context.Context, q *kmsg.DescribeACLsRequest) kmsg.Response {
	filter := access.Filter{
		ResourceType: q.ResourceType, ResourceName: q.ResourceName, ResourcePatternType: q.ResourcePatternType,
		Principal: q.Principal, Host: q.Host, Operation: q.Operation, PermissionType: q.PermissionType,
	}
	response := kmsg.NewPtrDescribeACLsResponse()
	if err := cmp.Or(filter.Check(), c.backend.Sync(ctx)); err != nil {
		response.ErrorCode, response.ErrorMessage = err.Code, errorMessage(err)
		return response
	}
	acls := c.server.guard.ACLs(filter)
	for i, acl := range acls {
		k := acl.Kafka()
		if i == 0 || acl.Type != acls[i-1].Type || acl.Name != acls[i-1].Name || acl.Prefixed != acls[i-1].Prefixed {
			response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: k.ResourceType, ResourceName: k.ResourceName, ResourcePatternType: k.ResourcePatternType,
			})
		}
		resource := &response.Resources[len(response.Resources)-1]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: k.Principal, Host: k.Host, Operation: k.Operation, PermissionType: k.PermissionType,
		})
	}
	return response
}

func (c *connection) createACLs(ctx context.Context, q *kmsg.CreateACLsRequest) kmsg.Response {
	var items access.Items
	refusals := each(q.Creations, func(creation kmsg.CreateACLsRequestCreation) *kerr.Error {
		acl, err := access.FromKafka(creation)
		if err == nil {
			items.AddACLs = append(items.AddACLs, acl)
		}
		return err
	})
	whole := c.alterAccess(ctx, items)
	return &kmsg.CreateACLsResponse{Results: each(refusals, func(err *kerr.Error) kmsg.CreateACLsResponseResult {
		err = cmp.Or(err, whole)
		return kmsg.CreateACLsResponseResult{ErrorCode: kafkaerr.Code(err), ErrorMessage: errorMessage(err)}
	})}
}

// deleteACLs turns the filters into ACLs here, so that the controller has nothing to search.
func (c *connection) deleteACLs(ctx context.Context, q *kmsg.DeleteACLsRequest) kmsg.Response {
	whole, doomed := c.backend.Sync(ctx), []access.ACL(nil)
	candidates := access.Everything
	if len(q.Filters) == 1 { // To remove one ACL need not copy and sort them all.
		candidates = access.Filter(q.Filters[0])
	}
	rest := c.server.guard.ACLs(candidates)
	results := make([]kmsg.DeleteACLsResponseResult, len(q.Filters))
	for i := 0; whole == nil && i < len(q.Filters); i++ {
		filter := access.Filter(q.Filters[i])
		if ctx.Err() != nil {
			whole = kerr.RequestTimedOut
		} else if filter.Check() == nil {
			rest = slices.DeleteFunc(rest, func(acl access.ACL) bool {
				selected := filter.Selects(acl)
				if selected {
					doomed, results[i].MatchingACLs = append(doomed, acl), append(results[i].MatchingACLs, deletedACL(acl.Kafka()))
				}
				return selected
			})
		}
	}
	for some := range slices.Chunk(doomed, maxAccessItems) {
		if whole == nil {
			whole = c.alterAccess(ctx, access.Items{RemoveACLs: some})
		}
	}
	for i, filter := range q.Filters {
		if err := cmp.Or(access.Filter(filter).Check(), whole); err != nil {
			results[i] = kmsg.DeleteACLsResponseResult{ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
		}
	}
	return &kmsg.DeleteACLsResponse{Results: results}
}

func deletedACL(k kmsg.CreateACLsRequestCreation) kmsg.DeleteACLsResponseResultMatchingACL {
	return kmsg.DeleteACLsResponseResultMatchingACL{
		ResourceType: k.ResourceType, ResourceName: k.ResourceName, ResourcePatternType: k.ResourcePatternType,
		Principal: k.Principal, Host: k.Host, Operation: k.Operation, PermissionType: k.PermissionType,
	}
}
