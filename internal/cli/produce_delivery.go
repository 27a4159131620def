package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A delivery sends lines and knows how far they have been acknowledged, so
// that a failure can say where to go on from.
type delivery struct {
	client  *kgo.Client
	ctx     context.Context // ends, with the cause, when a line is refused
	refuse  context.CancelCauseFunc
	settled chan struct{} // signalled when nothing is left waiting

	mu           sync.Mutex
	stopped      bool
	waiting      []*sentLine // from the first that is not acknowledged
	acknowledged int64       // lines before waiting[0]
	progressed   time.Time
}

type sentLine struct {
	at           place
	acknowledged bool
}

func newDelivery(client *kgo.Client) *delivery {
	d := &delivery{client: client, settled: make(chan struct{}, 1)}
	d.ctx, d.refuse = context.WithCancelCause(context.Background())
	return d
}

// send blocks while too much is unacknowledged.
func (d *delivery) send(at place, record *kgo.Record) error {
	line := &sentLine{at: at}
	d.mu.Lock()
	if d.stopped || d.ctx.Err() != nil {
		d.mu.Unlock()
		return errInterrupted
	}
	if len(d.waiting) == 0 {
		d.progressed = time.Now()
	}
	d.waiting = append(d.waiting, line)
	d.mu.Unlock()
	d.client.Produce(d.ctx, record, func(r *kgo.Record, err error) {
		if err != nil {
			d.refuse(topicError(r.Topic, err, ""))
			return
		}
		d.acknowledge(line)
	})
	return nil
}

func (d *delivery) acknowledge(line *sentLine) {
	d.mu.Lock()
	defer d.mu.Unlock()
	line.acknowledged = true
	if d.waiting[0] != line {
		return
	}
	d.progressed = time.Now()
	for len(d.waiting) > 0 && d.waiting[0].acknowledged {
		d.waiting = d.waiting[1:]
		d.acknowledged++
	}
	if len(d.waiting) == 0 {
		select {
		case d.settled <- struct{}{}:
		default:
		}
	}
}

// run calls read, which calls send, and waits for the outcome of all that was
// sent. A read of standard input cannot be cancelled, so it may be left behind.
func (d *delivery) run(ctx context.Context, o *clientOptions, read func() error) (acknowledged int64, err error) {
	defer d.refuse(nil)
	finished, interrupted := make(chan error, 1), ctx.Done()
	go func(finished chan<- error) { finished <- read() }(finished)
	check := time.NewTicker(o.timeout / 10)
	defer check.Stop()
	for {
		select {
		case err = <-finished:
			finished, interrupted = nil, nil
		case <-interrupted:
			err, finished, interrupted = errInterrupted, nil, nil
		case <-d.ctx.Done():
		case <-d.settled:
		case <-check.C:
		}
		d.mu.Lock()
		d.stopped = finished == nil
		acknowledged, waiting, idle := d.acknowledged, d.waiting, time.Since(d.progressed)
		d.mu.Unlock()

		if len(waiting) > 0 {
			if idle >= o.timeout {
				d.refuse(o.stalled())
			}
			if cause := context.Cause(d.ctx); cause != nil {
				return acknowledged, fmt.Errorf("%w; wrote %s, and from %v on they may or may not be stored", cause, counted(acknowledged, "record"), waiting[0].at)
			}
		} else if finished == nil {
			if err != nil {
				err = fmt.Errorf("%w; wrote %s before that", err, counted(acknowledged, "record"))
			}
			return acknowledged, err
		}
	}
}
