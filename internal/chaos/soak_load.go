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

	"github.com/twmb/franz-go/pkg/kgo"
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
