package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/pause"
)

// A soak's topics and readers:
//
//	writer ─▶ source ─┬─▶ the tail
//	                  ├─▶ a group of each protocol
//	                  └─▶ copiers, in transactions ─▶ copy ─▶ the copy's reader
//	table:     compacted, and replayed again and again
//	scratch-N: created, written, read and deleted
const (
	sourceTopic, copyTopic, tableTopic = "source", "copy", "table"

	tailReader, copyReader                   = "the tail", "the copy's reader"
	classicGroup, consumerGroup, copierGroup = "classic", "consumer", "copiers"
)

const (
	writeInterval   = 40 * time.Millisecond
	recordsPerWrite = 4
	// The writer stays within longestLead records of every reader. They take about half of
	// sourceBytes, so retention may remove nothing that is still to be read, however long a stall.
	longestLead = 1000
	sourceBytes = 1 << 20
	// pollInterval paces the readers.
	pollInterval = 200 * time.Millisecond
)

// A deed is something that a soak counts, and must have done.
type deed string

const (
	membersLeft   deed = "members that came and went"
	commits       deed = "commits of offsets"
	txnsCommitted deed = "transactions committed"
	txnsAborted   deed = "transactions aborted"
	txnsAbandoned deed = "transactions left open for a successor"
	tableWrites   deed = "writes to the compacted topic"
	replays       deed = "replays of it that equalled the model"
	topicsDeleted deed = "topics created, read back and deleted"
)

var deeds = []deed{membersLeft, commits, txnsCommitted, txnsAborted, txnsAbandoned, tableWrites, replays, topicsDeleted}

// A soakLoad uses every feature at once, and checks what it is told as it goes.
type soakLoad struct {
	addrs []string
	login []kgo.Opt
	seed  uint64
	note  func(format string, args ...any)
	// fail ends the soak at the first broken promise.
	fail   context.CancelCauseFunc
	ledger *ledger

	// The writers stop first, so that the readers can be held to all that they wrote.
	writers, readers crew

	mu   sync.Mutex
	done map[deed]int
}

// A crew is goroutines that stop together.
type crew struct {
	stopping context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	size     uint64
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}

// A job works until stopping ends. It finishes what it has begun unless ctx ends too.
type job func(ctx, stopping context.Context, random *rand.Rand) error

func (l *soakLoad) hire(ctx context.Context, c *crew, name string, work job) {
	if c.stopping == nil {
		c.stopping, c.cancel = context.WithCancel(ctx)
	}
	c.size++
	random := rand.New(rand.NewPCG(l.seed, c.size))
	c.running.Go(func() {
		if err := work(ctx, c.stopping, random); err != nil {
			l.fail(fmt.Errorf("%s: %w", name, err))
		}
	})
}

// start creates the topics, and sets every client going. The copy keeps its records for copyLife.
func (l *soakLoad) start(ctx context.Context, copyLife time.Duration) error {
	admin, err := l.client()
	if err != nil {
		return err
	}
	defer admin.Close()
	if err := errors.Join(
		ensureTopic(ctx, admin, sourceTopic, map[string]any{"retention.bytes": sourceBytes}),
		ensureTopic(ctx, admin, copyTopic, map[string]any{"retention.ms": copyLife.Milliseconds()}),
		ensureTopic(ctx, admin, tableTopic, tableConfigs),
	); err != nil {
		return err
	}
	l.ledger, l.done = newLedger(tailReader, copyReader, classicGroup, consumerGroup), map[deed]int{}
	l.hire(ctx, &l.writers, "the writer", l.writeSource)
	l.hire(ctx, &l.writers, "the compacted topic", l.keepTable)
	l.hire(ctx, &l.writers, "a scratch topic", l.churnTopics)
	l.hire(ctx, &l.readers, tailReader, l.following(tailReader, sourceTopic))
	l.hire(ctx, &l.readers, copyReader, l.following(copyReader, copyTopic))
	for seat := range 2 {
		l.hire(ctx, &l.readers, "a classic member", l.inTurn(l.member(classicGroup)))
		l.hire(ctx, &l.readers, "a KIP-848 member", l.inTurn(l.member(consumerGroup, kgo.ServerSideBalancer())))
		l.hire(ctx, &l.readers, "a copier", l.inTurn(l.copier(fmt.Sprint("copier-", seat))))
	}
	return nil
}

// options keep franz-go's own timeouts, as users do.
func (l *soakLoad) options(extra ...kgo.Opt) []kgo.Opt {
	return slices.Concat(l.login, []kgo.Opt{
		kgo.SeedBrokers(l.addrs...), kgo.MetadataMinAge(pollInterval), kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.StopProducerOnDataLossDetected(),
		kgo.UnknownTopicRetries(-1), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}, extra)
}

func (l *soakLoad) client(extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(l.options(extra...)...)
}

// persist repeats an attempt that an outage may fail.
func persist(ctx context.Context, what string, attempt func(context.Context) error) error {
	return within(ctx, what, func(ctx context.Context) error { return Eventually(ctx, func() error { return attempt(ctx) }) })
}

func ensureTopic(ctx context.Context, client *kgo.Client, name string, configs map[string]any) error {
	values := map[string]*string{}
	for config, value := range configs {
		values[config] = new(fmt.Sprint(value))
	}
	return persist(ctx, "creating topic "+name, func(ctx context.Context) error {
		_, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 3, values, name)
		return unless(err, kerr.TopicAlreadyExists)
	})
}

// unless drops the error that shows an earlier attempt to have succeeded.
func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

func (l *soakLoad) count(d deed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.done[d]++
}

func (l *soakLoad) counts() map[deed]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.done)
}

func (l *soakLoad) writeSource(ctx, stopping context.Context, _ *rand.Rand) error {
	client, err := l.client(kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer client.Close()
	var sent positions
	for pause.For(stopping, writeInterval) == nil {
		for partition := range int32(partitions) {
			for end := min(sent[partition]+recordsPerWrite, l.ledger.slowest(partition)+longestLead); sent[partition] < end; sent[partition]++ {
				id := ID{Stream{Partition: partition}, sent[partition]}
				client.Produce(ctx, &kgo.Record{Topic: sourceTopic, Partition: partition, Value: id.Value()}, func(r *kgo.Record, err error) {
					if err == nil {
						err = l.ledger.acknowledge(id, r.Offset)
					}
					if err != nil {
						l.fail(fmt.Errorf("writing %v: %w", id, err))
					}
				})
			}
		}
	}
	return within(ctx, "waiting for the last acknowledgements", client.Flush)
}

// following reads a topic from its start, and must get each record once.
func (l *soakLoad) following(reader, topic string) job {
	return func(_, stopping context.Context, _ *rand.Rand) error {
		client, err := l.client(kgo.ConsumeTopics(topic))
		if err != nil {
			return err
		}
		defer client.Close()
		for pause.For(stopping, pollInterval) == nil {
			records, err := l.poll(stopping, client)
			if err != nil {
				return err
			}
			for _, r := range records {
				if string(r.Key) == doomedKey {
					return fmt.Errorf("%s: %v, at offset %d", Unaborted, identify(r.Value), r.Offset)
				}
				if err := l.ledger.readOnce(reader, r.Partition, identify(r.Value)); err != nil {
					return fmt.Errorf("%w, at offset %d", err, r.Offset)
				}
			}
		}
		return nil
	}
}

// poll fails at an offset that has vanished, and at a record of the source that is not at its own offset.
func (l *soakLoad) poll(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	fetches := client.PollFetches(ctx)
	for _, e := range fetches.Errors() {
		if _, rejoins := errors.AsType[*kgo.ErrGroupSession](e.Err); rejoins {
			l.note("a member must join again: %v", e.Err)
		} else if ctx.Err() == nil {
			return nil, fmt.Errorf("reading %s/%d: %w", e.Topic, e.Partition, e.Err)
		}
	}
	for r := range fetches.RecordsAll() {
		if r.Topic == sourceTopic && int64(identify(r.Value).N) != r.Offset {
			return nil, fmt.Errorf("%s: %v is at offset %d of partition %d", Moved, identify(r.Value), r.Offset, r.Partition)
		}
	}
	return fetches.Records(), nil
}

// progress waits until every reader has a record of each partition that was not yet acknowledged, and the other writers have moved too.
func (l *soakLoad) progress(ctx context.Context) error {
	goals, before := l.ledger.ends(), l.counts()
	for partition := range goals {
		goals[partition]++
	}
	return persist(ctx, "making progress", func(context.Context) error {
		for _, d := range []deed{tableWrites, topicsDeleted} {
			if l.counts()[d] == before[d] {
				return fmt.Errorf("there are no more %s", d)
			}
		}
		return l.ledger.reached(goals)
	})
}

// finish stops the writers, and holds every reader to all that was acknowledged.
func (l *soakLoad) finish(ctx context.Context) error {
	l.writers.stop()
	if err := persist(ctx, "reading to the end", func(context.Context) error { return l.ledger.reached(l.ledger.ends()) }); err != nil {
		return err
	}
	l.readers.stop()
	var records int32
	for _, n := range l.ledger.ends() {
		records += n
	}
	lines := []string{fmt.Sprintf("%9d  records acknowledged, read by both groups, and copied exactly once", records)}
	var errs []error
	for _, d := range deeds {
		n := l.counts()[d]
		if lines = append(lines, fmt.Sprintf("%9d  %s", n, d)); n == 0 {
			errs = append(errs, fmt.Errorf("there were no %s", d))
		}
	}
	l.note("the load is finished:\n%s", strings.Join(lines, "\n"))
	return errors.Join(append(errs, context.Cause(ctx))...)
}
