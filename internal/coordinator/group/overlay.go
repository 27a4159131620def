package group

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// An overlay is all that only the leader knows. It dies with the term, so a
// truncated log leaves nothing to roll back.
type overlay struct {
	// groups has every group with members, or with an entry in flight.
	groups      map[string]*live
	joinerBytes int
	sweeper     *engine.Timer
	checks      map[checkKey]*checks

	// The rest belongs to the decision that is being made.
	records []byte
	erased  bool
	replies replies
	prefix  []byte
}

// A live group is one as the leader has decided it. Its offsets are not here:
// they are read from the committed state, once that has caught up.
type live struct {
	coordinator *Coordinator
	overlay     *overlay
	id          string
	roster
	exists bool
	// written is the group's newest entry.
	written raft.Index

	timer *engine.Timer
	due   raft.Time
	gathering

	// joiners wait for a classic group's next generation, and the phase ends at deadline.
	joiners  map[string]*joiner
	deadline raft.Time

	// granted is every partition that a consumer group's members may own.
	granted map[partition]bool
	// checked is the directory index at which its topics were last looked at.
	checked raft.Index
	// briskUntil is when its members may go back to slow heartbeats.
	briskUntil raft.Time
}

// A session is what only the leader knows of a member.
type session struct {
	heard raft.Time
	// syncing is set while a classic member waits for its assignment.
	syncing *syncer
	// revokeBy is when a consumer member must have let go of what is revoked.
	revokeBy raft.Time
	// rejoinBy is when a guest that has been recalled must have joined again, or zero.
	rejoinBy raft.Time
	// agrees is set once it has reported owning exactly what it is assigned.
	agrees bool
}

// A Client says where a request came from.
type Client struct {
	ID, Host string
	// User is empty unless ACLs apply.
	User string
}

func (c Client) shortID() string {
	return strings.ToValidUTF8(c.ID[:min(len(c.ID), maxClientIDBytes)], "?")
}

// pulse is the longest that a group in the overlay goes without a look at the clock.
const pulse = time.Second

func (c *Coordinator) open(id string) *live {
	g := c.overlay.groups[id]
	if g != nil {
		return g
	}
	g = &live{coordinator: c, overlay: c.overlay, id: id, due: raft.Never}
	if committed := c.groups[id]; committed != nil {
		g.roster, g.exists = committed.clone(), true
	}
	for _, m := range g.members {
		g.mark(m.grants, true)
	}
	c.overlay.groups[id] = g
	return g
}

func (g *live) now() raft.Time { return g.coordinator.node.engine.Now() }

func (g *live) inFlight() bool { return g.written > g.coordinator.replica.Applied() }

// idle reports whether the committed state says all that there is to say of the group.
func (g *live) idle() bool { return g.phase == empty && len(g.joiners) == 0 && !g.inFlight() }

// wallTime is for what expires. A clock that is far behind would have that happen early.
func (c *Coordinator) wallTime() int64 {
	if !c.replica.ClockAgrees() {
		return undated
	}
	return c.node.engine.UnixMilli()
}

func (g *live) newMemberID(prefix string) string {
	var id uuid.UUID
	random := g.coordinator.node.engine.Rand()
	binary.BigEndian.PutUint64(id[:8], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	return prefix + "-" + id.String()
}

// Each of these changes the overlay, and adds the same change to the decision's entry.

func (g *live) setHeader(h header) {
	g.header, g.overlay.records = h, appendHeader(g.overlay.records, h)
}

func (g *live) setProfile(p profile) *member {
	m := g.member(p.id)
	if m == nil || !m.profile.equal(&p) {
		m, g.overlay.records = g.putProfile(p), appendProfile(g.overlay.records, &p)
	}
	m.heard = g.now()
	return m
}

func (g *live) setStanding(m *member, s standing) {
	if !m.standing.equal(&s) {
		g.mark(m.grants, false)
		g.mark(s.grants, true)
		g.putStanding(m, s)
		g.overlay.records = appendStanding(g.overlay.records, m.id, &s)
	}
}

func (g *live) remove(m *member) {
	g.mark(m.grants, false)
	g.dropMember(m)
	g.overlay.records = wire.AppendBytes(append(g.overlay.records, recordNoMember), m.id)
}

// erase must be a decision's last change.
func (g *live) erase() {
	g.roster, g.overlay.erased, g.overlay.records = roster{}, true, append(g.overlay.records, recordNoGroup)
}

func (g *live) mark(grants []grant, granted bool) {
	for _, each := range grants {
		if !granted {
			delete(g.granted, each.partition)
			continue
		}
		if g.granted == nil {
			g.granted = map[partition]bool{}
		}
		g.granted[each.partition] = true
	}
}

func (g *live) becomeEmpty() {
	g.gathering, g.granted = gathering{}, nil
	g.setHeader(header{
		kind: g.kind, epoch: g.epoch + 1, assignedEpoch: g.epoch + 1,
		protocolType: g.protocolType, emptySince: g.coordinator.wallTime(),
	})
}

func (g *live) reply(answer func(*kerr.Error), result *kerr.Error) {
	g.overlay.replies = append(g.overlay.replies, reply{answer, result})
}

func (g *live) flush() {
	c, o := g.coordinator, g.overlay
	o.prefix = beginEntry(o.prefix[:0], g.id, c.node.directoryIndex())
	at, err := c.replica.Append(o.prefix, o.records)
	if err != nil {
		panic(fmt.Sprintf("a decision of %d bytes was made that cannot be appended: %v", len(o.records), err))
	}
	g.written, g.exists, o.erased = at.Index, !o.erased, false
	if o.records = o.records[:0]; cap(o.records) > 1<<20 {
		o.records = nil
	}
}

// conclude appends the decision, and has its replies wait until it is certain.
func (g *live) conclude() {
	c, o := g.coordinator, g.overlay
	wrote, rs := len(o.records) > 0, o.replies
	if o.replies = nil; wrote {
		g.flush()
	}
	switch {
	case len(rs) == 0:
	case wrote:
		c.replica.Await(rs)
	default:
		c.desk.Confirm(g.inFlight(), rs)
	}
	if g.idle() {
		g.timer.Stop()
		delete(o.groups, g.id)
	} else {
		g.wake(g.now() + pulse)
	}
}

// abandon sends the requests that wait to the next leader.
func (g *live) abandon() {
	g.timer.Stop()
	for _, id := range g.joinerIDs() {
		if j := g.joiners[id]; j.answer != nil {
			j.answer(kerr.NotCoordinator)
		}
	}
	for _, m := range g.members {
		if m.syncing != nil {
			m.syncing.answer(kerr.NotCoordinator)
		}
	}
}

// renew starts every wait afresh.
func (g *live) renew() {
	now := g.now()
	for _, m := range g.members {
		m.heard, m.revokeBy, m.rejoinBy = now, now+m.rebalance, 0
	}
	g.deadline = now + g.rebalanceTimeout()
}

// wake has tick run no later than at.
func (g *live) wake(at raft.Time) {
	if at = max(at, g.now()); at < g.due {
		g.timer.Stop()
		g.due, g.timer = at, g.coordinator.node.engine.After(at-g.now(), g.tick)
	}
}

// tick does whatever has fallen due.
func (g *live) tick() {
	c, now := g.coordinator, g.now()
	if !c.desk.Serving() {
		return
	}
	if c.replica.Accepting() != nil {
		g.timer = c.node.engine.After(c.node.engine.Timing().Heartbeat, g.tick)
		return
	}
	if now-g.due > pulse {
		g.renew() // The silence was this node's, and heartbeats may be waiting to be read.
	}
	g.due = raft.Never
	for _, m := range slices.Clone(g.members) {
		if due := g.expiry(m); due <= now {
			g.expel(m, kerr.UnknownMemberID)
		} else {
			g.wake(due)
		}
	}
	g.forgetPromises()
	g.advance()
	g.conclude()
}

// expiry returns when a member is expelled, unless it is heard from.
func (g *live) expiry(m *member) raft.Time {
	switch {
	case m.syncing != nil || g.joiners[m.id] != nil:
		return raft.Never
	case m.revoking():
		return min(m.heard+m.timeout, m.revokeBy)
	case g.kind == consumer && m.rejoinBy != 0:
		return min(m.heard+m.timeout, m.rejoinBy)
	default:
		return m.heard + m.timeout
	}
}

// expel removes a member, and has its share dealt to the others. The decision must then advance.
func (g *live) expel(m *member, reason *kerr.Error) {
	g.dismiss(m, reason)
	g.remove(m)
	if g.kind == classic {
		g.prepare()
	} else {
		g.unsettle()
	}
}

// advance takes the group as far through its rebalance as it can go now.
func (g *live) advance() {
	switch {
	case g.phase == empty:
	case g.kind == consumer:
		g.retarget()
		g.downgrade()
	case g.phase == preparing:
		g.completeJoin()
	case g.phase == completing:
		g.expireSync()
	}
}

// identify finds the member that a request speaks for.
func (g *live) identify(id string, instance *string) (*member, *kerr.Error) {
	m := g.member(id)
	switch {
	case m != nil && (instance == nil || *instance == m.instance):
		return m, nil
	case g.static(orEmpty(instance)) != nil:
		return nil, kerr.FencedInstanceID
	default:
		return nil, kerr.UnknownMemberID
	}
}
