package access

import (
	"cmp"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

const (
	// Wildcard stands for every user, host or resource of a type.
	Wildcard = "*"
	// ClusterName is the name of the one resource whose type is the cluster.
	ClusterName = "kafka-cluster"
	// PrincipalPrefix turns a user's name into Kafka's principal.
	PrincipalPrefix = "User:"

	maxNameBytes = 255
)

// An ACL allows or denies one operation on the resources that have, or begin with, a name.
type ACL struct {
	User string `json:"user"`
	// Host is Wildcard, an IP address, or a network in CIDR notation.
	Host      string               `json:"host"`
	Type      kmsg.ACLResourceType `json:"type"`
	Name      string               `json:"name"`
	Prefixed  bool                 `json:"prefixed,omitempty"`
	Operation kmsg.ACLOperation    `json:"operation"`
	Deny      bool                 `json:"deny,omitempty"`
}

// FromKafka refuses an ACL that could match no request, since one that denies would be relied on in vain.
func FromKafka(k kmsg.CreateACLsRequestCreation) (ACL, *kerr.Error) {
	user, isUser := strings.CutPrefix(k.Principal, PrincipalPrefix)
	acl := ACL{
		User: user, Host: k.Host, Type: k.ResourceType, Name: k.ResourceName, Operation: k.Operation,
		Prefixed: k.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed, Deny: k.PermissionType == kmsg.ACLPermissionTypeDeny,
	}
	_, isNetwork := parseHost(acl.Host)
	switch {
	case !isUser || !isName(user):
		return acl, invalid("%.100q is no principal: use User:NAME or User:*, with a name of %s", k.Principal, nameRule)
	case !isNetwork:
		return acl, invalid("the host %.100q is not *, an IP address or a network such as 10.0.0.0/8", acl.Host)
	case acl.Type < kmsg.ACLResourceTypeTopic || acl.Type > kmsg.ACLResourceTypeUser:
		return acl, invalid("an ACL cannot be for resources of type %v", acl.Type)
	case !isName(acl.Name):
		return acl, invalid("a resource's name has %s", nameRule)
	case acl.Type == kmsg.ACLResourceTypeCluster && acl.Name != ClusterName:
		return acl, invalid("the cluster's name in an ACL is always %s", ClusterName)
	case !acl.Prefixed && k.ResourcePatternType != kmsg.ACLResourcePatternTypeLiteral:
		return acl, invalid("an ACL's pattern is literal or prefixed")
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > kmsg.ACLOperationDescribeTokens:
		return acl, invalid("an ACL cannot be for the operation %v", acl.Operation)
	case !acl.Deny && k.PermissionType != kmsg.ACLPermissionTypeAllow:
		return acl, invalid("an ACL allows or denies")
	}
	return acl, nil
}

// Kafka returns the ACL in Kafka's terms.
func (a ACL) Kafka() kmsg.CreateACLsRequestCreation {
	k := kmsg.CreateACLsRequestCreation{
		Principal: PrincipalPrefix + a.User, Host: a.Host, ResourceType: a.Type, ResourceName: a.Name, Operation: a.Operation,
		ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if a.Prefixed {
		k.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	}
	if a.Deny {
		k.PermissionType = kmsg.ACLPermissionTypeDeny
	}
	return k
}

// Compare orders ACLs by resource, and then by user.
func (a ACL) Compare(b ACL) int {
	if order := cmp.Or(int(a.Type-b.Type), strings.Compare(a.Name, b.Name), rank(a.Prefixed)-rank(b.Prefixed)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.User, b.User), strings.Compare(a.Host, b.Host), int(a.Operation-b.Operation), rank(a.Deny)-rank(b.Deny))
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (a ACL) bytes() int { return len(a.User) + len(a.Host) + len(a.Name) }

// parseHost returns the zero Prefix for Wildcard.
func parseHost(host string) (network netip.Prefix, ok bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), address.Zone() == ""
	}
	network, err := netip.ParsePrefix(host)
	return network, host == Wildcard || err == nil && !network.Addr().Is4In6()
}

const nameRule = "1 to 255 bytes of UTF-8 and no control characters"

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func invalid(format string, args ...any) *kerr.Error {
	return kafkaerr.New(kerr.InvalidRequest, format, args...)
}
