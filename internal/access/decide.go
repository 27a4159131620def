package access

import (
	"fmt"
	"slices"

	"github.com/google/uuid"
)

// The limits of a cluster.
const (
	MaxACLs = 200_000
	// MaxACLBytes bounds the users, hosts and names in all ACLs.
	MaxACLBytes = 16 << 20
	// MaxCredentials allows 10,000 users both mechanisms.
	MaxCredentials = 20_000
	MaxQuotas      = 20_000
)

// rememberedOutcomes is how many requests can be decided while another is on its way.
const rememberedOutcomes = 256

// A Request asks for Items that have been checked, wholly or not at all.
//
// It is decided at most once. Otherwise a repeat that came late could bring back
// an ACL or a password that has since been revoked.
type Request struct {
	ID uuid.UUID `json:"id"`
	// Base is the Revision that the asker had when it first asked.
	Base uint64 `json:"base"`
	Items
	// Appoint, if set, has the request done only if the appointment is due.
	Appoint *Appointment `json:"appoint,omitempty"`
}

// An Appointment makes a user the Administrator.
type Appointment struct {
	Name string `json:"name"`
	// WithPassword says that the request has the user's credentials.
	WithPassword bool `json:"with_password,omitempty"`
	// Reset is a label. An appointment is made once in a cluster's life, and once more for each label.
	Reset string `json:"reset,omitempty"`
}

// Due reports whether the appointment has yet to be made.
func (a Appointment) Due(present Administrator) bool {
	firstPassword := a.WithPassword && a.Name == present.Name && !present.HadPassword
	return !present.Appointed || firstPassword || a.Reset != "" && !slices.Contains(present.Resets, a.Reset)
}

// Decide answers a request on the controller's leader. The Change is nil if there is nothing to record.
func (p *Policy) Decide(r *Request) (*Change, Outcome) {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	if i := slices.IndexFunc(p.outcomes, func(o Outcome) bool { return o.ID == r.ID }); i >= 0 {
		return nil, p.outcomes[i]
	}
	if r.Base+rememberedOutcomes < p.revision {
		return nil, Outcome{ID: r.ID, Stale: true}
	}
	outcome := Outcome{ID: r.ID}
	if r.Appoint != nil && !r.Appoint.Due(p.administrator) {
		return nil, outcome
	}
	if r.Appoint == nil { // No limit keeps the administrator out.
		outcome.Refusal = p.limitPassedBy(r.Items)
	}
	change := &Change{Revision: p.revision + 1, Outcomes: []Outcome{outcome}}
	if outcome.Refusal != "" {
		return change, outcome
	}
	change.Items, change.Administrator = r.Items, p.administratorAfter(r)
	change.Credentials = slices.Clone(r.Credentials)
	for i := range change.Credentials {
		change.Credentials[i].Revision = change.Revision
	}
	if p.decoyKey != nil {
		change.DecoyKey = nil
	}
	return change, outcome
}

// administratorAfter returns nil if the request leaves that as it is.
func (s *state) administratorAfter(r *Request) *Administrator {
	next := s.administrator
	if a := r.Appoint; a != nil {
		next.Name, next.Appointed = a.Name, true
		if a.Reset != "" && !slices.Contains(next.Resets, a.Reset) {
			next.Resets = append(slices.Clone(next.Resets), a.Reset)
		}
	}
	had, has := false, false
	for _, mechanism := range Mechanisms {
		_, present := s.credentials[account{next.Name, mechanism}]
		had = had || present
		for _, c := range r.Credentials {
			if c.account() == (account{next.Name, mechanism}) {
				present = c.Verifier != nil
			}
		}
		has = has || present
	}
	if r.Appoint == nil && had == has {
		return nil
	}
	if next.HadPassword = had || has; had && !has {
		next.Name = "" // The user is deleted, and a namesake must not inherit the office.
	}
	return &next
}

func (s *state) limitPassedBy(items Items) string {
	acls, bytes, seen := len(s.acls), s.aclBytes, map[ACL]bool{}
	for _, acl := range items.AddACLs {
		if !s.acls[acl] && !seen[acl] {
			acls, bytes, seen[acl] = acls+1, bytes+acl.bytes(), true
		}
	}
	credentials, quotas := 0, 0
	for _, c := range items.Credentials {
		_, present := s.credentials[c.account()]
		credentials += rank(c.Verifier != nil) - rank(present)
	}
	for _, q := range items.Quotas {
		quotas += rank(q.Rate > 0) - rank(s.quotas[q.key()] > 0)
	}
	switch {
	case acls > MaxACLs || bytes > MaxACLBytes:
		return fmt.Sprintf("a cluster has at most %d ACLs, with %d MiB of names: use prefixes, or remove some", MaxACLs, MaxACLBytes>>20)
	case credentials > 0 && len(s.credentials)+credentials > MaxCredentials:
		return fmt.Sprintf("a cluster has at most %d SCRAM credentials: delete users that are not needed", MaxCredentials)
	case len(s.quotas)+quotas > MaxQuotas:
		return fmt.Sprintf("a cluster has at most %d quotas: use defaults, or remove some", MaxQuotas)
	default:
		return ""
	}
}
