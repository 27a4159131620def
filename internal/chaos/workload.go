package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// minStall is the shortest wait for an acknowledgement that is remembered.
const minStall = 250 * time.Millisecond

// A Load says how hard a Workload works.
type Load struct {
	// Producers is the number of idempotent producers. Each writes to every partition.
	Producers int32
	// Interval is the time between a producer's records for one partition.
	Interval time.Duration
	// Consumers is the number of readers that follow the topic's end.
	Consumers int
}

// A Stall is a time in which a partition acknowledged nothing to any producer.
type Stall struct {
	Partition int32
	Start     time.Time
	Length    time.Duration
}

// A Workload writes and reads a topic in the background. One goroutine calls its methods.
type Workload struct {
	topic     Topic
	load      Load
	producers []*kgo.Client
	clients   []*kgo.Client
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu      sync.Mutex
	history History
	tails   []Log
	lastAck []time.Time // by partition
	stalls  []Stall
	slowest time.Duration
	err     error
}

// StartWorkload starts the load's clients, and a probe of each node. The topic
// must be empty. Close the workload when done.
func StartWorkload(topic Topic, load Load) (*Workload, error) {
	ctx, stop := context.WithCancel(context.Background())
	w := &Workload{
		topic: topic, load: load, stop: stop,
		history: History{Writes: map[Stream][]Outcome{}, Reads: map[string]Log{}},
		lastAck: slices.Repeat([]time.Time{time.Now()}, int(topic.Partitions)),
	}
	var errs []error
	for writer := range load.Producers {
		errs = append(errs, w.startProducer(ctx, writer))
	}
	for i, address := range topic.Addrs {
		errs = append(errs, w.startProbe(ctx, load.Producers+int32(i), address))
	}
	for i := range load.Consumers {
		errs = append(errs, w.startConsumer(ctx, fmt.Sprint("consumer ", i)))
	}
	if err := errors.Join(errs...); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Workload) startConsumer(ctx context.Context, name string) error {
	client, err := w.topic.newConsumer()
	if err != nil {
		return err
	}
	log := Log{}
	w.clients, w.tails, w.history.Reads[name] = append(w.clients, client), append(w.tails, log), log
	w.running.Go(func() {
		for fetches := client.PollFetches(ctx); ctx.Err() == nil; fetches = client.PollFetches(ctx) {
			fetches.EachError(func(_ string, partition int32, err error) {
				w.fail(fmt.Errorf("%s, on partition %d: %w", name, partition, err))
			})
			w.mu.Lock()
			log.add(fetches)
			w.mu.Unlock()
		}
	})
	return nil
}

func (w *Workload) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, err)
}

// begin enters a stream's next record in the history, before it is sent.
func (w *Workload) begin(stream Stream) ID {
	w.mu.Lock()
	defer w.mu.Unlock()
	outcomes := w.history.Writes[stream]
	w.history.Writes[stream] = append(outcomes, Unknown)
	return ID{stream, int32(len(outcomes))}
}

func (w *Workload) end(id ID, outcome Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Writes[id.Stream][id.N] = outcome
	if id.Writer < w.load.Producers {
		last := w.lastAck[id.Partition]
		if length := time.Since(last); length >= minStall {
			w.stalls = append(w.stalls, Stall{id.Partition, last, length})
		}
		w.lastAck[id.Partition] = time.Now()
	}
}

// AwaitProgress waits until every producer has had, in every partition, this
// many records acknowledged that were not yet sent when it was called, and
// until every consumer has read them. It fails if a client has.
func (w *Workload) AwaitProgress(ctx context.Context, records int) error {
	var goals []ID
	w.mu.Lock()
	for writer := range w.load.Producers {
		for partition := range w.topic.Partitions {
			stream := Stream{writer, partition}
			goals = append(goals, ID{stream, int32(len(w.history.Writes[stream]) + records - 1)})
		}
	}
	w.mu.Unlock()
	var failure error
	err := Eventually(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if failure = w.err; failure != nil {
			return nil
		}
		return w.reached(goals)
	})
	return cmp.Or(failure, err)
}

func (w *Workload) reached(goals []ID) error {
	for _, id := range goals {
		outcomes := w.history.Writes[id.Stream]
		if len(outcomes) <= int(id.N) || outcomes[id.N] < 0 {
			return fmt.Errorf("%v is not acknowledged; the partition last acknowledged one at %s",
				id, w.lastAck[id.Partition].Format(clockFormat))
		}
		for i, log := range w.tails {
			if next := log.next(id.Partition); next <= int64(outcomes[id.N]) {
				return fmt.Errorf("consumer %d is at offset %d of partition %d, which has acknowledged %d", i, next, id.Partition, outcomes[id.N])
			}
		}
	}
	return nil
}

// LongestStalls returns up to n, the longest first. Of stalls that overlap, it
// returns only the longest.
func (w *Workload) LongestStalls(n int) []Stall {
	w.mu.Lock()
	defer w.mu.Unlock()
	slices.SortFunc(w.stalls, func(a, b Stall) int { return cmp.Compare(b.Length, a.Length) })
	var longest []Stall
	for _, s := range w.stalls {
		overlaps := func(o Stall) bool {
			return s.Start.Before(o.Start.Add(o.Length)) && o.Start.Before(s.Start.Add(s.Length))
		}
		if len(longest) < n && !slices.ContainsFunc(longest, overlaps) {
			longest = append(longest, s)
		}
	}
	return longest
}

// SlowestWrite returns the longest that a producer has waited for a record to be acknowledged, since the last call.
func (w *Workload) SlowestWrite() (slowest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	slowest, w.slowest = w.slowest, 0
	return slowest
}

// Finish stops the load, and waits for the producers' outstanding records. The
// history is sound even if there is an error.
func (w *Workload) Finish(ctx context.Context) (History, error) {
	w.stop()
	w.running.Wait()
	for _, producer := range w.producers {
		if err := producer.Flush(ctx); err != nil {
			w.fail(fmt.Errorf("waiting for the last acknowledgements: %w", err))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	history := History{Writes: map[Stream][]Outcome{}, Reads: w.history.Reads}
	for stream, outcomes := range w.history.Writes {
		history.Writes[stream] = slices.Clone(outcomes) // After a failed flush, answers may still come.
	}
	return history, w.err
}

// Close stops the load, and closes its clients.
func (w *Workload) Close() {
	w.stop()
	w.running.Wait()
	for _, client := range slices.Concat(w.producers, w.clients) {
		client.Close()
	}
}
