package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
	"github.com/quorlog/quorlog/internal/raft"
)

// A deep check goes in rounds. In each, one replica of each group reads as far
// as its share of roundBytes lets it, and the others then read just that far.

const (
	roundBytes = 32 << 20
	// A group is given up after so many rounds in a row in which it gets no further.
	maxFruitless   = 40
	fruitlessPause = 250 * time.Millisecond
)

// A walk is the comparison of one group, as far as was committed when the check began.
type walk struct {
	operator.Group
	nodes         []int32
	next, through raft.Index
	begun         bool
	fruitless     int
}

// A deepFinding waits for the last look at the cluster, by when its group may have been deleted.
type deepFinding struct {
	group raft.GroupID
	problem
	nodes    []int32
	affected Affected
}

type comparison struct {
	panel       *panel
	walks       []*walk
	progress    func(done, total int64)
	done, total int64
	bytes       int64
	findings    []deepFinding
}

func newComparison(p *panel, j *judgement, progress func(done, total int64)) *comparison {
	c := &comparison{panel: p, progress: progress}
	for _, g := range j.groups {
		w, holders := &walk{Group: g, next: 1}, j.holders[g.ID]
		if len(holders) == 0 {
			c.find(w, notCompared, nil, named(g.Name))
			continue
		}
		leader, best := leaderOf(holders), longest(holders)
		w.through = best.Commit.Index
		for _, h := range holders {
			switch voter := slices.Contains(best.Voters, h.Member); {
			case !voter:
			case h.Stopped || (leader.Leads != 0 && !h.keepsUpWith(leader)):
				c.find(w, notInSync, []int32{int32(h.Node)}, named(g.Name))
			case leader.Leads == 0:
				w.nodes, w.through = append(w.nodes, int32(h.Node)), min(w.through, h.Commit.Index)
			default:
				w.nodes, w.through = append(w.nodes, int32(h.Node)), leader.Commit.Index
			}
		}
		if away := missing(best.Voters, holders); len(away) > 0 {
			c.find(w, notInSync, away, named(g.Name))
		}
		if leader.Leads == 0 {
			c.find(w, noLeader, nil, named(g.Name))
		}
		c.walks, c.total = append(c.walks, w), c.total+int64(w.through)
	}
	return c
}

func (c *comparison) find(w *walk, p problem, nodes []int32, affected Affected) {
	c.findings = append(c.findings, deepFinding{w.ID, p, nodes, affected})
}

func (c *comparison) advance(w *walk, through raft.Index) {
	through = max(min(through, w.through), w.next-1)
	c.done, w.next, w.fruitless = c.done+int64(through+1-w.next), through+1, 0
}

func (c *comparison) run(ctx context.Context) error {
	for {
		c.walks = slices.DeleteFunc(c.walks, func(w *walk) bool {
			if w.next <= w.through && (len(w.nodes) == 0 || w.fruitless >= maxFruitless) {
				c.find(w, notCompared, nil, named(w.Name))
				c.advance(w, w.through)
			}
			return w.next > w.through
		})
		if c.progress != nil {
			c.progress(c.done, c.total)
		}
		if len(c.walks) == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		before := c.done
		if c.round(ctx, c.walks[:min(len(c.walks), operator.MaxSpans)]); c.done == before {
			_ = pause.For(ctx, fruitlessPause) // the loop sees that ctx has ended
		}
	}
}

// A reading is what one replica is asked for, and its answer.
type reading struct {
	node int32
	span operator.Span
	operator.Digest
}

func (r *reading) sound() bool { return r.Problem == "" || r.Problem == operator.Trimmed }

func (c *comparison) round(ctx context.Context, walks []*walk) {
	readings := make([][]*reading, len(walks))
	var firsts, others []*reading
	for i, w := range walks {
		// Which replica goes first varies with the group, so that all nodes work at once.
		span := operator.Span{Group: w.ID, From: w.next, Through: w.through, Bytes: roundBytes / int64(len(walks)), Snapshot: !w.begun}
		readings[i] = []*reading{{node: w.nodes[int(w.ID%raft.GroupID(len(w.nodes)))], span: span}}
		firsts = append(firsts, readings[i][0])
	}
	c.read(ctx, firsts)
	for i, w := range walks {
		first := firsts[i]
		span := first.span
		// What the first has trimmed, the others may still depend on. They then read at their own pace.
		if span.Through = min(first.Through, w.through); first.Problem == "" {
			span.Bytes = 0
		}
		for _, node := range w.nodes {
			if node != first.node && first.sound() {
				other := &reading{node: node, span: span}
				readings[i], others = append(readings[i], other), append(others, other)
			}
		}
	}
	c.read(ctx, others)
	for i, w := range walks {
		c.compare(w, readings[i])
	}
}

func (c *comparison) read(ctx context.Context, readings []*reading) {
	inquiries, byNode := map[int32]operator.Inquiry{}, map[int32][]*reading{}
	for _, r := range readings {
		r.Problem = operator.Absent
		inquiries[r.node], byNode[r.node] = operator.Inquiry{Spans: append(inquiries[r.node].Spans, r.span)}, append(byNode[r.node], r)
	}
	answers := c.panel.askEach(ctx, inquiries, laterPatience)
	for _, t := range answers {
		for i, r := range byNode[int32(t.Node)] {
			r.Digest, c.bytes = t.Digests[i], c.bytes+t.Digests[i].Bytes
		}
		delete(byNode, int32(t.Node))
	}
	for node := range byNode { // it would hold up every later round
		for _, w := range c.walks {
			c.drop(w, node, notCompared)
		}
	}
}

func (c *comparison) drop(w *walk, node int32, why problem) {
	if i := slices.Index(w.nodes, node); i >= 0 {
		w.nodes = slices.Delete(w.nodes, i, i+1)
		c.find(w, why, []int32{node}, named(w.Name))
	}
}

func (c *comparison) compare(w *walk, readings []*reading) {
	sound, through := true, w.through
	var held []*reading
	w.fruitless++
	for _, r := range readings {
		switch r.Problem {
		case "":
			held = append(held, r)
		case operator.Damaged:
			c.drop(w, r.node, damagedCopy)
		case operator.Absent:
			c.drop(w, r.node, notCompared)
		}
		sound, through = sound && r.sound(), min(through, r.Through)
	}
	alike := !slices.ContainsFunc(held, func(r *reading) bool { return r.Shape != held[0].Shape || r.Through != held[0].Through })
	if !sound || through < w.next || (!alike && readings[0].Problem == "") {
		return
	}
	if odd := outvoted(held); alike && len(odd) > 0 {
		c.find(w, disagreement, odd, spanning(w.Name, held[0].First, held[0].End))
	}
	w.begun = true
	c.advance(w, through)
}

// outvoted returns the nodes whose sums no majority shares.
func outvoted(readings []*reading) (odd []int32) {
	for _, r := range readings {
		agreeing := 0
		for _, other := range readings {
			if other.Sum == r.Sum {
				agreeing++
			}
		}
		if 2*agreeing <= len(readings) {
			odd = append(odd, r.node)
		}
	}
	return odd
}

// testify adds its findings to a later judgement.
func (c *comparison) testify(j *judgement) {
	exists, found := map[raft.GroupID]bool{}, map[string]bool{}
	for _, g := range j.groups {
		exists[g.ID] = true
	}
	for p, f := range j.findings {
		for _, a := range f.Partitions {
			found[p.what+a.Name] = true
		}
	}
	for _, f := range c.findings {
		switch key := f.what + f.affected.Name; {
		case !exists[f.group]:
		case found[key] && f.affected.From == nil:
			j.find(f.problem, f.nodes)
		default:
			found[key] = true
			j.find(f.problem, f.nodes, f.affected)
		}
	}
}
