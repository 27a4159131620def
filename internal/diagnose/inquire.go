package diagnose

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/operator"
)

const (
	// firstPatience is how long a node has to show that it is there, and laterPatience to give a long answer.
	firstPatience = 3 * time.Second
	laterPatience = 10 * time.Second
)

// A Source has any node testify. Several goroutines call it at once.
type Source interface {
	Testify(context.Context, operator.Inquiry) (operator.Testimony, *kerr.Error)
}

// A panel puts questions to the nodes of one cluster.
type panel struct {
	source  Source
	hidden  func(topic string) bool
	cluster uint64
}

// ask returns a node's testimony with its events on this machine's clock, or nil.
func (p *panel) ask(ctx context.Context, node int32, inquiry operator.Inquiry, patience time.Duration) *operator.Testimony {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	inquiry.Node = node
	sent := time.Now().UnixMilli()
	t, err := p.source.Testify(ctx, inquiry)
	if err != nil || int32(t.Node) != node || t.Cluster != p.cluster || len(t.Digests) != len(inquiry.Spans) {
		return nil
	}
	// It read its clock between the question and the answer. Any further difference is the clock's.
	behind := min(max(t.Now, sent), time.Now().UnixMilli()) - t.Now
	for i := range t.Events {
		t.Events[i].At, t.Events[i].Until = t.Events[i].At+behind, t.Events[i].Until+behind
	}
	if p.hidden != nil {
		t.Hide(p.hidden)
	}
	return &t
}

// askEach returns the answers that it gets, in order of node.
func (p *panel) askEach(ctx context.Context, inquiries map[int32]operator.Inquiry, patience time.Duration) (answers []operator.Testimony) {
	var asking sync.WaitGroup
	nodes := slices.Sorted(maps.Keys(inquiries))
	all := make([]*operator.Testimony, len(nodes))
	for i, node := range nodes {
		asking.Go(func() { all[i] = p.ask(ctx, node, inquiries[node], patience) })
	}
	asking.Wait()
	for _, t := range all {
		if t != nil {
			answers = append(answers, *t)
		}
	}
	return answers
}

// askAll asks every node of which any node knows.
func (p *panel) askAll(ctx context.Context, inquiry operator.Inquiry) (answers []operator.Testimony, _ error) {
	bounded, cancel := context.WithTimeout(ctx, laterPatience)
	defer cancel()
	first, refusal := p.source.Testify(bounded, operator.Inquiry{})
	if refusal != nil {
		return nil, refusal
	}
	p.cluster = first.Cluster
	asked := map[int32]bool{}
	for latest := []operator.Testimony{first}; len(latest) > 0; answers = append(answers, latest...) {
		inquiries := map[int32]operator.Inquiry{}
		for _, t := range latest {
			for _, n := range t.Nodes {
				if !asked[n.ID] {
					asked[n.ID], inquiries[n.ID] = true, inquiry
				}
			}
		}
		latest = p.askEach(ctx, inquiries, firstPatience)
	}
	if len(answers) == 0 { // so that every node counts as silent
		answers = []operator.Testimony{{Nodes: first.Nodes}}
	}
	return answers, ctx.Err()
}

// newest returns the testimony with the latest directory.
func newest(all []operator.Testimony) operator.Testimony {
	if len(all) == 0 {
		return operator.Testimony{}
	}
	return slices.MaxFunc(all, func(a, b operator.Testimony) int { return cmp.Or(cmp.Compare(a.Era, b.Era), cmp.Compare(a.Age, b.Age)) })
}

// attendance divides some nodes by whether they have testified.
func attendance(nodes []operator.Contact, all []operator.Testimony) (answered, silent []int32) {
	answered, silent = []int32{}, []int32{}
	for _, n := range nodes {
		if slices.ContainsFunc(all, func(t operator.Testimony) bool { return int32(t.Node) == n.ID }) {
			answered = append(answered, n.ID)
		} else {
			silent = append(silent, n.ID)
		}
	}
	slices.Sort(answered)
	slices.Sort(silent)
	return answered, silent
}

// union keeps a list sorted, with each item once.
func union[T cmp.Ordered](sorted []T, more ...T) []T {
	for _, item := range more {
		if i, found := slices.BinarySearch(sorted, item); !found {
			sorted = slices.Insert(sorted, i, item)
		}
	}
	return sorted
}
