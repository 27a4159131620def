package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// inquiryTime is how long the nodes have to testify.
const inquiryTime = 200 * time.Millisecond

// inquire gives done the testimonies that come in time, with their events on the true clock.
func (w *World) inquire(asked operator.Inquiry, done func([]operator.Testimony)) {
	var given []operator.Testimony
	for _, n := range w.nodes {
		if p := n.process; p != nil && p.witness != nil {
			n.Do(func(*engine.Engine) {
				behind := w.UnixMilli() - p.engine.UnixMilli()
				p.witness.Testify(asked, func(t operator.Testimony) {
					for i := range t.Events {
						t.Events[i].At, t.Events[i].Until = t.Events[i].At+behind, t.Events[i].Until+behind
					}
					if t.Cluster != 0 {
						given = append(given, t)
					}
				})
			})
		}
	}
	w.After(inquiryTime, func() { done(slices.Clone(given)) })
}

func (w *World) check(done func(diagnose.Report)) {
	w.inquire(operator.Inquiry{Marks: true}, func(marks []operator.Testimony) {
		w.inquire(operator.Inquiry{Replicas: true}, func(replicas []operator.Testimony) { done(diagnose.Judge(marks, replicas)) })
	})
}

// Check does what "quorlog check" does, in a tended world.
func (w *World) Check() (report diagnose.Report) {
	w.check(func(r diagnose.Report) { report = r })
	w.Await("a verdict", time.Second, func() bool { return report.Verdict != "" })
	return report
}

// Explain does what "quorlog explain" does, in a tended world.
func (w *World) Explain(options diagnose.ExplainOptions) (x diagnose.Explanation) {
	w.inquire(operator.Inquiry{Events: true, Groups: true}, func(given []operator.Testimony) {
		x = diagnose.Interpret(given, time.UnixMilli(w.UnixMilli()), options)
	})
	w.Await("an explanation", time.Second, func() bool { return x.Incidents != nil })
	return x
}

// beginChecks asks for verdicts in the midst of the faults, none of which loses anything that was acknowledged.
func (r *run) beginChecks() {
	if !r.tended() {
		return
	}
	r.repeat(4*time.Second, func() {
		r.check(func(report diagnose.Report) {
			r.Reached["verdict "+string(report.Verdict)]++
			if report.Verdict == diagnose.Lost && !r.unreadable(report) {
				r.violate("no false verdict of loss", "%+v %+v", report.Findings[0], report.Losses)
			}
		})
	})
}

// unreadable reports whether each loss is from a group whose every copy is damaged just now, as the only copy is after a failed read.
func (r *run) unreadable(report diagnose.Report) bool {
	return len(report.Losses) > 0 && !slices.ContainsFunc(report.Losses, func(loss controller.Loss) bool {
		return !slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool {
			return strings.HasPrefix(f.Problem, "Some replicas are damaged") &&
				!slices.ContainsFunc(f.Nodes, func(node int32) bool { return !r.Node(raft.NodeID(node)).damaged }) &&
				slices.ContainsFunc(f.Partitions, func(p diagnose.Affected) bool { return p.Name == loss.Name })
		})
	})
}

// endChecks wants a cluster that has come to rest to be found whole.
func (r *run) endChecks() {
	if !r.tended() {
		return
	}
	deadline := r.now + progressLimit
	for report := r.Check(); report.Verdict != diagnose.Intact; report = r.Check() {
		if r.now > deadline {
			r.violate("a whole cluster is called intact", "%+v %+v", report.Findings, report.Losses)
		}
	}
	r.Explain(diagnose.ExplainOptions{})
}
