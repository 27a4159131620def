package access

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Flow is the bytes that a quota limits, by Kafka's name for it.
type Flow string

// The flows.
const (
	Produced Flow = "producer_byte_rate"
	Fetched  Flow = "consumer_byte_rate"
)

// A Match is how one part of an Entity selects clients.
type Match uint8

// The matches.
const (
	// Absent does not look at the part, so clients that differ in it share the quota.
	Absent Match = 0
	// Default gives the quota to each name that has none of its own.
	Default Match = 1
	Exact   Match = 2
)

// A Part is an Entity's user or client id.
type Part struct {
	Match Match  `json:"match,omitempty"`
	Name  string `json:"name,omitempty"`
}

// An Entity is whom a quota is for.
type Entity struct {
	User     Part `json:"user,omitzero"`
	ClientID Part `json:"client_id,omitzero"`
}

// Kafka's names for the parts of an Entity.
const (
	UserPart     = "user"
	ClientIDPart = "client-id"
)

// Add gives the entity a part in Kafka's terms, where a nil name is the default.
func (e *Entity) Add(kind string, name *string) *kerr.Error {
	part := map[string]*Part{UserPart: &e.User, ClientIDPart: &e.ClientID}[kind]
	switch {
	case part == nil || part.Match != Absent:
		return invalid("a quota is for one %s, one %s, or one of each, and this has a %.100q", UserPart, ClientIDPart, kind)
	case name == nil:
		*part = Part{Match: Default}
	default:
		*part = Part{Exact, *name}
	}
	return nil
}

// Kafka returns the entity's parts in Kafka's terms.
func (e Entity) Kafka() (parts []kmsg.DescribeClientQuotasResponseEntryEntity) {
	for i, part := range []Part{e.User, e.ClientID} {
		k := kmsg.DescribeClientQuotasResponseEntryEntity{Type: []string{UserPart, ClientIDPart}[i]}
		if part.Match == Exact {
			k.Name = &part.Name
		}
		if part.Match != Absent {
			parts = append(parts, k)
		}
	}
	return parts
}

// A Quota is the bytes a second that an entity may send to, or take from, each node.
type Quota struct {
	Entity
	Flow Flow    `json:"flow"`
	Rate float64 `json:"rate,omitempty"`
}

type quotaKey struct {
	Entity
	flow Flow
}

func (q Quota) key() quotaKey { return quotaKey{q.Entity, q.Flow} }

// Check refuses a quota that would not be enforced. The rate of one that is being removed does not count.
func (q Quota) Check(removing bool) *kerr.Error {
	switch {
	case q.Entity == Entity{}:
		return invalid("a quota is for a user, a client id, or both")
	case q.User.Match == Exact && !isName(q.User.Name), q.ClientID.Match == Exact && !isName(q.ClientID.Name):
		return invalid("a user or client id in a quota has %s", nameRule)
	case q.Flow != Produced && q.Flow != Fetched:
		return invalid("%.100q is not enforced: the quotas are %s and %s", q.Flow, Produced, Fetched)
	case !removing && (q.Rate < 1 || q.Rate > math.MaxInt64 || q.Rate != math.Trunc(q.Rate)):
		return invalid("%s must be a whole number above 0, not %v", q.Flow, q.Rate)
	default:
		return nil
	}
}

// Quotas returns them all, with those of an entity together.
func (p *Policy) Quotas() []Quota {
	p.mutex.RLock()
	quotas := p.listQuotas()
	p.mutex.RUnlock()
	slices.SortFunc(quotas, Quota.compare)
	return quotas
}

func (s *state) listQuotas() (quotas []Quota) {
	for key, rate := range s.quotas {
		quotas = append(quotas, Quota{key.Entity, key.flow, rate})
	}
	return quotas
}

func (q Quota) compare(other Quota) int {
	byPart := func(a, b Part) int { return cmp.Or(cmp.Compare(a.Match, b.Match), cmp.Compare(a.Name, b.Name)) }
	return cmp.Or(byPart(q.User, other.User), byPart(q.ClientID, other.ClientID), cmp.Compare(q.Flow, other.Flow))
}

// Metered reports whether there is any quota.
func (p *Policy) Metered() bool { return p.metered.Load() }

// quotaFor returns the most specific quota, in Kafka's order. Its Rate is zero if there is none.
func (p *Policy) quotaFor(user, clientID string, flow Flow) Quota {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	for _, u := range [...]Part{{Exact, user}, {Match: Default}, {}} {
		for _, c := range [...]Part{{Exact, clientID}, {Match: Default}, {}} {
			if rate := p.quotas[quotaKey{Entity{u, c}, flow}]; rate > 0 {
				return Quota{Entity{u, c}, flow, rate}
			}
		}
	}
	return Quota{}
}
