package access

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type holder struct {
	user string
	kind kmsg.ACLResourceType
}

type pattern struct {
	name     string
	prefixed bool
}

// rules index the ACLs of one holder. A check looks up the name, the wildcard and
// each length of prefix in use, so its cost does not grow with the number of ACLs.
type rules struct {
	grants map[pattern][]grant
	// prefixes counts the prefixed ACLs by length, and prefixLengths are its keys, in order.
	prefixes      map[uint8]int
	prefixLengths []uint8
}

type grant struct {
	// network is zero for every host.
	network    netip.Prefix
	operations Operations
	deny       bool
}

func grantOf(acl ACL) grant {
	g := grant{operations: 1 << acl.Operation, deny: acl.Deny}
	if g.network, _ = parseHost(acl.Host); acl.Operation == kmsg.ACLOperationAll {
		g.operations = everyOperation
	}
	return g
}

func (s *state) addACL(acl ACL) {
	if s.acls[acl] {
		return
	}
	s.acls[acl], s.aclBytes = true, s.aclBytes+acl.bytes()
	r := s.rules[holder{acl.User, acl.Type}]
	if r == nil {
		r = &rules{grants: map[pattern][]grant{}, prefixes: map[uint8]int{}}
		s.rules[holder{acl.User, acl.Type}] = r
	}
	key := pattern{acl.Name, acl.Prefixed}
	r.grants[key] = append(r.grants[key], grantOf(acl))
	r.countPrefix(key, 1)
}

func (s *state) removeACL(acl ACL) {
	if !s.acls[acl] {
		return
	}
	delete(s.acls, acl)
	s.aclBytes -= acl.bytes()
	r, key := s.rules[holder{acl.User, acl.Type}], pattern{acl.Name, acl.Prefixed}
	i := slices.Index(r.grants[key], grantOf(acl))
	if r.grants[key] = slices.Delete(r.grants[key], i, i+1); len(r.grants[key]) == 0 {
		delete(r.grants, key)
	}
	if r.countPrefix(key, -1); len(r.grants) == 0 {
		delete(s.rules, holder{acl.User, acl.Type})
	}
}

func (r *rules) countPrefix(key pattern, more int) {
	if !key.prefixed {
		return
	}
	length := uint8(len(key.name))
	if r.prefixes[length] += more; r.prefixes[length] == 0 {
		delete(r.prefixes, length)
	}
	if len(r.prefixes) != len(r.prefixLengths) {
		r.prefixLengths = slices.Sorted(maps.Keys(r.prefixes))
	}
}
