package access

import (
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Anonymous is the user on a listener that asks nobody who they are.
const Anonymous = "ANONYMOUS"

// A Client is what ACLs are checked against.
type Client struct {
	User    string
	Address netip.Addr
}

// AddressOf returns a Client's Address, given the other end of its socket.
func AddressOf(remote string) netip.Addr {
	from, _ := netip.ParseAddrPort(remote)
	return from.Addr().Unmap().WithZone("")
}

// Operations is a set, in the form of Kafka's authorised-operations fields.
type Operations int32

// Has reports whether the operation is in the set.
func (o Operations) Has(operation kmsg.ACLOperation) bool { return o&(1<<operation) != 0 }

const (
	everyOperation  Operations = -1
	impliesDescribe Operations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter
	configuring     Operations = 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
)

// OperationsOn returns those that Kafka defines for a type of resource.
func OperationsOn(kind kmsg.ACLResourceType) Operations {
	const describe = 1 << kmsg.ACLOperationDescribe
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return describe | configuring | impliesDescribe | 1<<kmsg.ACLOperationCreate
	case kmsg.ACLResourceTypeGroup:
		return describe | configuring | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
	case kmsg.ACLResourceTypeCluster:
		return describe | configuring | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter |
			1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
	case kmsg.ACLResourceTypeTransactionalId:
		return describe | 1<<kmsg.ACLOperationWrite
	default:
		return 0
	}
}

// Permitted returns what some ACL allows the client to do to a resource, and none denies.
func (p *Policy) Permitted(client Client, kind kmsg.ACLResourceType, name string) Operations {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	return p.permitted(client, kind, name)
}

func (s *state) permitted(client Client, kind kmsg.ACLResourceType, name string) Operations {
	if s.isAdministrator(client) {
		return everyOperation
	}
	var sum tally
	for _, user := range [...]string{client.User, Wildcard} {
		r := s.rules[holder{user, kind}]
		if r == nil {
			continue
		}
		sum.add(r.grants[pattern{name: name}], client.Address)
		sum.add(r.grants[pattern{name: Wildcard}], client.Address)
		for _, length := range r.prefixLengths {
			if int(length) > len(name) {
				break
			}
			sum.add(r.grants[pattern{name[:length], true}], client.Address)
		}
	}
	// As in Kafka, allowing implies and denying does not.
	if sum.allowed&impliesDescribe != 0 {
		sum.allowed |= 1 << kmsg.ACLOperationDescribe
	}
	if sum.allowed.Has(kmsg.ACLOperationAlterConfigs) {
		sum.allowed |= configuring
	}
	return sum.allowed &^ sum.denied
}

func (s *state) isAdministrator(client Client) bool {
	return client.User == s.administrator.Name && client.User != ""
}

// MayWriteSomeTopic reports whether there is a name of a topic that the client may write to.
func (p *Policy) MayWriteSomeTopic(client Client) bool {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	for _, user := range [...]string{client.User, Wildcard} {
		r := p.rules[holder{user, kmsg.ACLResourceTypeTopic}]
		if r == nil {
			continue
		}
		for pattern := range r.grants {
			example := pattern.name
			if pattern.prefixed {
				example += "\x00" // which no literal ACL can deny
			}
			if p.permitted(client, kmsg.ACLResourceTypeTopic, example).Has(kmsg.ACLOperationWrite) {
				return true
			}
		}
	}
	return p.isAdministrator(client)
}

type tally struct{ allowed, denied Operations }

func (t *tally) add(grants []grant, address netip.Addr) {
	for i := range grants {
		switch g := &grants[i]; {
		case g.network.IsValid() && !g.network.Contains(address):
		case g.deny:
			t.denied |= g.operations
		default:
			t.allowed |= g.operations
		}
	}
}
