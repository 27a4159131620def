package sim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
)

// A grantor gives one user an ACL, a password and a quota, and takes them away
// again, over and over. It also sends its old requests again, as a slow network might.
type grantor struct {
	*run
	user string
	// begun and ended count its changes. After an odd number the user has all three.
	begun, ended int
	sent         []access.Request
}

func (r *run) beginAccess() {
	for i := range r.rand.IntN(3) {
		g := &grantor{run: r, user: fmt.Sprint("user", i)}
		r.repeat(r.between(time.Second, 5*time.Second), func() {
			switch n := pick(r.World, r.nodes...); {
			case r.resting():
			case g.begun == g.ended && r.chance(0.4):
				g.change(n)
			case len(g.sent) > 0 && r.chance(0.5):
				g.ask(n, pick(r.World, g.sent...), func(access.Outcome, error) { r.Reached["access change repeated"]++ })
			default:
				g.confirm(n)
			}
		})
	}
}

func (g *grantor) change(n *Node) {
	if !n.Up() {
		return
	}
	g.begun++
	request := access.Request{Base: n.Controller().Policy().Revision()}
	acl := access.ACL{User: g.user, Host: access.Wildcard, Type: kmsg.ACLResourceTypeTopic, Name: "top", Prefixed: true, Operation: kmsg.ACLOperationRead}
	credential := access.Credential{User: g.user, Mechanism: access.SHA256}
	quota := access.Quota{Entity: access.Entity{User: access.Part{Match: access.Exact, Name: g.user}}, Flow: access.Produced}
	if g.begun%2 == 1 {
		request.AddACLs, credential.Verifier, quota.Rate = []access.ACL{acl}, &access.Verifier{Iterations: 4096}, 1000
	} else {
		request.RemoveACLs = []access.ACL{acl}
	}
	request.Credentials, request.Quotas = []access.Credential{credential}, []access.Quota{quota}
	binary.BigEndian.PutUint64(request.ID[:], g.rand.Uint64())
	number := g.begun
	g.insist(func(n *Node, done func(error)) {
		g.ask(n, request, func(outcome access.Outcome, err error) {
			if err != nil || g.ended >= number {
				return
			}
			if outcome.Stale { // Its own node was far behind. The change is the same under a later base.
				request.Base = n.Controller().Policy().Revision()
				return
			}
			g.ended, g.sent = number, append(g.sent, request)
			g.check(n, number)
			done(nil)
		})
	})
}

func (g *grantor) ask(n *Node, request access.Request, done func(access.Outcome, error)) {
	n.Do(func(e *engine.Engine) {
		askController(e, controller.Request{Access: &request}, func(reply controller.Reply, err error) {
			done(*cmp.Or(reply.Access, new(access.Outcome)), err)
		})
	})
}

// confirm does what a node does before it acts on its copy.
func (g *grantor) confirm(n *Node) {
	n.Do(func(e *engine.Engine) {
		if ended := g.ended; e.Ready() {
			e.Replica(engine.DirectoryGroup).Barrier(adminTimeout, func(err error) {
				if err == nil {
					g.check(n, ended)
				}
			})
		}
	})
}

// check wants the node to show so many changes, unless another has begun since.
func (g *grantor) check(n *Node, changes int) {
	policy := n.Controller().Policy()
	allowed := policy.Permitted(access.Client{User: g.user}, kmsg.ACLResourceTypeTopic, "topic").Has(kmsg.ACLOperationRead)
	exists := policy.Users()[g.user] != nil
	limited := slices.ContainsFunc(policy.Quotas(), func(q access.Quota) bool { return q.User.Name == g.user })
	if exists != allowed || limited != allowed || g.begun == changes && allowed != (changes%2 == 1) {
		g.violate("a change of access is whole and stays", "node %d after %d changes of %s: ACL %v, password %v, quota %v", n.ID, changes, g.user, allowed, exists, limited)
	}
}
