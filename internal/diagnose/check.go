package diagnose

import (
	"context"
	"time"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

// A cluster is not seen at one instant, so an election, a move or a new topic can look like a fault. Those pass.
const (
	maxLooks  = 3
	lookPause = 300 * time.Millisecond
)

// CheckOptions say how to check.
type CheckOptions struct {
	// Deep also reads every replica from disk, and compares them.
	Deep bool
	// Progress, if set, is told how many entries a deep check has compared, of how many.
	Progress func(done, total int64)
	// Hidden, if set, says which topics must not be named.
	Hidden func(topic string) bool
}

// Check says whether the cluster has all that it has acknowledged. It fails only if ctx ends, or the source itself does not answer.
func Check(ctx context.Context, source Source, options CheckOptions) (Report, error) {
	p := &panel{source: source, hidden: options.Hidden}
	j, err := p.look(ctx)
	if err != nil || !options.Deep {
		return j.report(), err
	}
	deep := newComparison(p, j, options.Progress)
	if err := deep.run(ctx); err != nil {
		return Report{}, err
	}
	// The reading may have found damage, of which the nodes can now say more.
	if j, err = p.look(ctx); err != nil {
		return Report{}, err
	}
	deep.testify(j)
	report := j.report()
	report.Deep, report.ComparedBytes = true, deep.bytes
	return report, nil
}

func (p *panel) look(ctx context.Context) (*judgement, error) {
	for looks := 1; ; looks++ {
		// The marks are taken first. Whatever they say was committed is then on a majority of the replicas.
		marks, err := p.askAll(ctx, operator.Inquiry{Marks: true})
		inquiries := map[int32]operator.Inquiry{}
		for _, t := range marks {
			if t.Node != 0 {
				inquiries[int32(t.Node)] = operator.Inquiry{Replicas: true}
			}
		}
		j := judge(marks, p.askEach(ctx, inquiries, laterPatience))
		if err != nil || len(j.findings) == 0 || len(j.silent) > 0 || looks == maxLooks {
			if err == nil {
				err = ctx.Err()
			}
			return j, err
		}
		if err := pause.For(ctx, lookPause); err != nil {
			return j, err
		}
	}
}

// Judge gives the verdict on testimonies with Marks, and later ones with Replicas.
func Judge(marks, replicas []operator.Testimony) Report { return judge(marks, replicas).report() }
