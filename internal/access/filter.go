package access

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Filter selects ACLs. A nil field selects any.
type Filter kmsg.DeleteACLsRequestFilter

// Everything selects every ACL.
var Everything = Filter{
	ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
	Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
}

// Check refuses a filter with a field that is unknown.
func (f Filter) Check() *kerr.Error {
	if f.ResourceType <= 0 || f.ResourcePatternType <= 0 || f.Operation <= 0 || f.PermissionType <= 0 {
		return invalid("the filter has a resource type, pattern type, operation or permission that is unknown")
	}
	return nil
}

// Selects reports whether the ACL is one that the filter is for.
func (f Filter) Selects(a ACL) bool {
	if f.Principal != nil {
		if user, isUser := strings.CutPrefix(*f.Principal, PrincipalPrefix); !isUser || user != a.User {
			return false
		}
	}
	return f.selectsPattern(a) && (f.Host == nil || *f.Host == a.Host) &&
		(f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == a.Type) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == kmsg.ACLPermissionTypeDeny && a.Deny ||
			f.PermissionType == kmsg.ACLPermissionTypeAllow && !a.Deny)
}

func (f Filter) selectsPattern(a ACL) bool {
	named := f.ResourceName == nil || *f.ResourceName == a.Name
	switch f.ResourcePatternType {
	case kmsg.ACLResourcePatternTypeAny:
		return named
	case kmsg.ACLResourcePatternTypeLiteral:
		return named && !a.Prefixed
	case kmsg.ACLResourcePatternTypePrefixed:
		return named && a.Prefixed
	case kmsg.ACLResourcePatternTypeMatch: // whatever bears on a resource with the name
		return named || !a.Prefixed && a.Name == Wildcard || a.Prefixed && strings.HasPrefix(*f.ResourceName, a.Name)
	default:
		return false
	}
}

// ACLs returns those that a filter selects, in order.
func (p *Policy) ACLs(filter Filter) (selected []ACL) {
	p.mutex.RLock()
	for acl := range p.acls {
		if filter.Selects(acl) {
			selected = append(selected, acl)
		}
	}
	p.mutex.RUnlock()
	slices.SortFunc(selected, ACL.Compare)
	return selected
}
