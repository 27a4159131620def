package access

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
)

// A Policy is one node's copy of the users, ACLs and quotas.
type Policy struct {
	mutex sync.RWMutex
	state
	// metered spares a cluster that has no quotas the lock.
	metered atomic.Bool
}

type state struct {
	acls     map[ACL]bool
	aclBytes int
	rules    map[holder]*rules

	credentials map[account]Credential
	// shapes counts the credentials by what a stranger can see of them.
	shapes        map[shape]int
	decoyKey      []byte
	administrator Administrator

	quotas map[quotaKey]float64

	// revision counts the requests decided, and outcomes are those of the latest, oldest first.
	revision uint64
	outcomes []Outcome
}

// An Administrator is the one user to whom no ACL applies.
type Administrator struct {
	// Name is empty before the appointment, and once the user has been deleted.
	Name      string `json:"name,omitempty"`
	Appointed bool   `json:"appointed,omitempty"`
	// HadPassword is set for good once the user has had one. Till then it comes in by certificate.
	HadPassword bool `json:"had_password,omitempty"`
	// Resets are the labels under which it has been appointed again.
	Resets []string `json:"resets,omitempty"`
}

// Items are the things that a Request asks for, and that a Change does.
type Items struct {
	AddACLs    []ACL `json:"add_acls,omitempty"`
	RemoveACLs []ACL `json:"remove_acls,omitempty"`
	// Credentials without a Verifier, and Quotas without a rate, are deleted.
	Credentials []Credential `json:"credentials,omitempty"`
	Quotas      []Quota      `json:"quotas,omitempty"`
	// DecoyKey counts only if it is the first.
	DecoyKey []byte `json:"decoy_key,omitempty"`
}

// A Change is part of an entry of the controller's log. A snapshot is the Change that makes the Policy from nothing.
type Change struct {
	Items
	Administrator *Administrator `json:"administrator,omitempty"`
	Revision      uint64         `json:"revision"`
	Outcomes      []Outcome      `json:"outcomes,omitempty"`
}

// An Outcome is the answer to a Request.
type Outcome struct {
	ID uuid.UUID `json:"id"`
	// Refusal says which limit the request would have passed. Nothing of it was done.
	Refusal string `json:"refusal,omitempty"`
	// Stale says that the request's Base is too old to tell whether it is a repeat.
	Stale bool `json:"stale,omitempty"`
}

// NewPolicy returns a Policy that allows nobody anything.
func NewPolicy() *Policy { return &Policy{state: newState()} }

func newState() state {
	return state{
		acls: map[ACL]bool{}, rules: map[holder]*rules{},
		credentials: map[account]Credential{}, shapes: map[shape]int{}, quotas: map[quotaKey]float64{},
	}
}

// Apply does a Change that has been decided. Readers see all of it or none.
func (p *Policy) Apply(change *Change) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.apply(change)
	p.metered.Store(len(p.quotas) > 0)
}

// Restore indexes a snapshot, which may be nil, on any goroutine. Its result replaces everything by that at once.
func (p *Policy) Restore(snapshot *Change) (adopt func()) {
	loaded := newState()
	if snapshot != nil {
		loaded.apply(snapshot)
	}
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.state = loaded
		p.metered.Store(len(p.quotas) > 0)
	}
}

func (s *state) apply(change *Change) {
	for _, acl := range change.RemoveACLs {
		s.removeACL(acl)
	}
	for _, acl := range change.AddACLs {
		s.addACL(acl)
	}
	for _, credential := range change.Credentials {
		s.putCredential(credential)
	}
	for _, quota := range change.Quotas {
		if s.quotas[quota.key()] = quota.Rate; quota.Rate == 0 {
			delete(s.quotas, quota.key())
		}
	}
	if s.decoyKey == nil {
		s.decoyKey = change.DecoyKey
	}
	if change.Administrator != nil {
		s.administrator = *change.Administrator
	}
	s.revision, s.outcomes = change.Revision, append(s.outcomes, change.Outcomes...)
	s.outcomes = s.outcomes[max(len(s.outcomes)-rememberedOutcomes, 0):]
}

// Snapshot only copies, and leaves the sorting to its result, since many ACLs would hold up the engine.
// That gives equal Changes for equal policies, and nil for one that was never changed.
func (p *Policy) Snapshot() func() *Change {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	if p.revision == 0 {
		return func() *Change { return nil }
	}
	snapshot := &Change{
		Items: Items{
			AddACLs:     slices.AppendSeq(make([]ACL, 0, len(p.acls)), maps.Keys(p.acls)),
			Credentials: slices.Collect(maps.Values(p.credentials)), Quotas: p.listQuotas(), DecoyKey: p.decoyKey,
		},
		Administrator: new(p.administrator), Revision: p.revision, Outcomes: slices.Clone(p.outcomes),
	}
	return func() *Change {
		slices.SortFunc(snapshot.AddACLs, ACL.Compare)
		slices.SortFunc(snapshot.Credentials, func(a, b Credential) int {
			return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Mechanism, b.Mechanism))
		})
		slices.SortFunc(snapshot.Quotas, Quota.compare)
		return snapshot
	}
}

// Revision is the Base of a Request that is made now.
func (p *Policy) Revision() uint64 {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	return p.revision
}

// Administrator returns the cluster's.
func (p *Policy) Administrator() Administrator {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	return p.administrator
}
