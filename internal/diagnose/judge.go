package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/witness"
)

// A judgement is a verdict in the making.
type judgement struct {
	era              int
	branch           uint64
	answered, silent []int32
	// unopened are the nodes that hold logs which they have yet to open.
	unopened []int32
	groups   []operator.Group
	holders  map[raft.GroupID][]holder
	marks    map[raft.GroupID]witness.Trail
	losses   controller.Losses
	// planKnown says that no node could have been given a replica without this being known.
	planKnown bool
	findings  map[problem]*Finding
}

func judge(marks, states []operator.Testimony) *judgement {
	latest := newest(states)
	j := &judgement{
		era: latest.Era, branch: latest.Branch, groups: latest.Groups, holders: map[raft.GroupID][]holder{}, marks: map[raft.GroupID]witness.Trail{},
		losses: controller.Losses{}, findings: map[problem]*Finding{},
	}
	if len(states) == 0 {
		latest = newest(marks)
	}
	j.answered, j.silent = attendance(latest.Nodes, states)
	for _, t := range marks {
		for _, m := range t.Marks {
			if trail := j.marks[m.Group]; t.Era == j.era && t.Branch == j.branch && trail.Add(m) {
				j.marks[m.Group] = trail
			}
		}
	}
	for _, t := range states {
		j.hear(t)
	}
	if len(j.silent) > 0 {
		j.find(silentNodes, j.silent)
	}
	if len(j.groups) == 0 {
		j.find(noMajority, j.silent)
	}
	j.planKnown = len(j.silent)+len(j.unopened) == 0
	for _, g := range j.groups { // the metadata is the first
		j.examine(g)
	}
	for _, loss := range joined(j.losses.Sorted()) {
		switch {
		case loss.Acknowledged:
		case !loss.Certain():
			j.find(perhapsLost, nil, affectedBy(loss))
		case loss.Recovery:
			j.find(lostInRecovery, nil, affectedBy(loss))
		default:
			j.find(lostFromDisks, nil, affectedBy(loss))
		}
	}
	return j
}

func (j *judgement) hear(t operator.Testimony) {
	apart := (t.Era == j.era && t.Branch != j.branch) || (t.Era != j.era && len(t.Rivals) > 0)
	if apart {
		j.find(recoveredApart, []int32{int32(t.Node)})
	}
	if t.Era != j.era || apart || t.Unopened {
		j.unopened = append(j.unopened, int32(t.Node))
	}
	if t.Era != j.era || apart {
		return
	}
	for _, node := range t.Rivals {
		j.find(recoveredApart, []int32{int32(node)})
	}
	if j.losses.Add(t.Losses...); t.DiskFull {
		j.find(fullDisks, []int32{int32(t.Node)})
	}
	for i, r := range t.Replicas {
		j.holders[r.Group] = append(j.holders[r.Group], holder{t.Member, &t.Replicas[i]})
	}
}

func (j *judgement) find(p problem, nodes []int32, affected ...Affected) {
	f := j.findings[p]
	if f == nil {
		f = &Finding{Verdict: p.verdict, Problem: p.what, Remedy: p.remedy}
		j.findings[p] = f
	}
	f.Nodes, f.Partitions = union(f.Nodes, nodes...), append(f.Partitions, affected...)
}

func named(name string) Affected {
	topic, index, _ := strings.Cut(name, "/")
	if partition, err := strconv.ParseInt(index, 10, 32); err == nil {
		return Affected{Name: name, Topic: topic, Partition: int32(partition)}
	}
	return Affected{Name: name, Partition: -1}
}

// spanning gives a partition the offsets from one to before another, as far as those are known.
func spanning(name string, from, end int64) Affected {
	a := named(name)
	if a.Topic != "" && from >= 0 {
		if a.From = &from; end > from {
			a.Through = new(end - 1)
		}
	}
	return a
}

// joined makes one of the losses that differ only in their offsets, if those touch. Several marks may each show a part.
func joined(losses []controller.Loss) (distinct []controller.Loss) {
	slices.SortStableFunc(losses, func(a, b controller.Loss) int {
		return cmp.Or(cmp.Compare(a.Era, b.Era), cmp.Compare(a.Group, b.Group), cmp.Compare(a.From, b.From))
	})
	latest := map[controller.Loss]int{}
	for _, l := range losses {
		kind := controller.Loss{Group: l.Group, Name: l.Name, Era: l.Era, Recovery: l.Recovery, Acknowledged: l.Acknowledged}
		if i, found := latest[kind]; found && l.From <= distinct[i].End {
			distinct[i].End = max(distinct[i].End, l.End)
		} else {
			latest[kind], distinct = len(distinct), append(distinct, l)
		}
	}
	return distinct
}

func affectedBy(loss controller.Loss) Affected { return spanning(loss.Name, loss.From, loss.End) }

// unseen returns the nodes that may hold a log of the group which has not been described.
func (j *judgement) unseen(g operator.Group, voters []raft.Member) (nodes []int32) {
	hosts := slices.Clone(g.Hosts)
	for _, m := range voters {
		hosts = append(hosts, m.Node)
	}
	for _, node := range hosts {
		described := slices.ContainsFunc(j.holders[g.ID], func(h holder) bool { return h.Node == node })
		if id := int32(node); !described && (slices.Contains(j.silent, id) || slices.Contains(j.unopened, id)) {
			nodes = union(nodes, id)
		}
	}
	return nodes
}

func (j *judgement) examine(g operator.Group) {
	holders, trail := j.holders[g.ID], j.marks[g.ID]
	trail.Discount(j.losses, j.era)
	mark := trail.Last()
	best := longest(holders)
	voters := slices.Concat(best.Voters, best.Outgoing)
	away := missing(voters, holders)
	hasMajority := 2*len(missing(best.Voters, holders)) < len(best.Voters) &&
		(len(best.Outgoing) == 0 || 2*len(missing(best.Outgoing, holders)) < len(best.Outgoing))
	if g.ID == 0 {
		j.planKnown = j.planKnown || hasMajority
	}
	unseen := j.unseen(g, voters)
	seenAll := len(unseen) == 0 && j.planKnown

	var last raft.Index
	var end int64
	for _, h := range holders {
		last, end = max(last, h.Last.Index), max(end, h.End)
	}
	short := last < mark.Index && end < mark.End
	if j.losses.Add(trail.Overlaps(j.era)...); short && seenAll {
		j.losses.Add(witness.LossOf(mark, j.era, end))
	}
	if !hasMajority || (short && !seenAll) {
		if len(voters) == 0 {
			for _, node := range g.Hosts {
				away = append(away, int32(node))
			}
		}
		j.find(noMajority, append(away, unseen...), named(g.Name))
		return
	}
	j.examineDamage(g, best, max(end, mark.End), seenAll)
	j.examineAgreement(g)
	leader := leaderOf(holders)
	if leader.Leads == 0 {
		j.find(noLeader, nil, named(g.Name))
		return
	}
	for _, h := range holders {
		if slices.Contains(voters, h.Member) && !h.keepsUpWith(leader) {
			away = append(away, int32(h.Node))
		}
	}
	if len(best.Voters) < g.Voters { // a mere move never has fewer
		for _, node := range g.Hosts[:min(g.Voters, len(g.Hosts))] {
			if !slices.ContainsFunc(best.Voters, func(m raft.Member) bool { return m.Node == node }) {
				away = append(away, int32(node))
			}
		}
	}
	if len(away) > 0 {
		j.find(notInSync, away, named(g.Name))
	}
}

func (j *judgement) examineAgreement(g operator.Group) {
	holders := j.holders[g.ID]
	for i, a := range holders {
		for _, b := range holders[:i] {
			if a.Commit.Index == b.Commit.Index && a.Commit.Term != b.Commit.Term {
				j.find(disagreement, []int32{int32(a.Node), int32(b.Node)}, named(g.Name))
				return
			}
		}
	}
}

func (j *judgement) report() Report {
	r := Report{Verdict: Intact, Groups: len(j.groups), Answered: j.answered, Silent: j.silent, Findings: []Finding{}}
	for _, f := range j.findings {
		r.Findings = append(r.Findings, *f)
	}
	order := []Verdict{Lost, Unknown, Degraded}
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict), cmp.Compare(a.Problem, b.Problem))
	})
	r.Losses = slices.DeleteFunc(j.losses.Sorted(), func(l controller.Loss) bool { return l.Acknowledged })
	for _, loss := range joined(j.losses.Sorted()) {
		if loss.Acknowledged && loss.Certain() {
			r.Acknowledged = append(r.Acknowledged, affectedBy(loss))
		}
	}
	if len(r.Findings) > 0 {
		r.Verdict = r.Findings[0].Verdict
	}
	r.Summary = map[Verdict]string{
		Intact:   "Every replica is in sync, and has all that is known to have been acknowledged.",
		Degraded: "Nothing that was acknowledged is missing, but the cluster is not at full strength.",
		Unknown:  "The evidence does not show whether all that was acknowledged is still there.",
		Lost:     "Data that was acknowledged is gone.",
	}[r.Verdict]
	if n := len(r.Acknowledged); n > 0 {
		r.Summary += fmt.Sprintf(" That leaves out %s that an operator has accepted.", counted(n, "earlier loss", "earlier losses"))
	}
	return r
}
