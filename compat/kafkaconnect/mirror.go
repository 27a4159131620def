package kafkaconnect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

// Mirror moves from a Kafka cluster that it starts, as the manual says. While Kafka is written to, each node of
// Quorlog's is killed, and so is MirrorMaker. The copy must be exact, and two groups must resume with nothing skipped.
// Then everything is copied back.
func (c *Checks) Mirror(ctx context.Context, quorlog *cluster.Cluster) (seen string, err error) {
	// By default MirrorMaker passes over the groups of Connect's sinks, which are named like the second.
	m := &move{quorlog: quorlog, level: newGroup("billing"), behind: newGroup("connect-audit")}
	if m.page, err = readPage(c.workspace.Source(pagePath)); err != nil {
		return "", err
	}
	if m.binary, err = c.workspace.BuildQuorlog(ctx); err != nil {
		return "", err
	}
	if m.client, err = newProducer(quorlog.Brokers); err != nil {
		return "", err
	}
	defer m.client.Close()
	if m.kafka, err = startSource(ctx, c.workspace.Dir); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, m.kafka.close()) }()
	if m.stage, err = c.newStage(); err != nil {
		return "", err
	}
	defer m.close(&err)

	for _, step := range []func(context.Context) error{m.begin, m.copy, m.leaveKafka, m.compare, m.resume, m.goBack} {
		if err := step(ctx); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%d records of %d topics copied exactly, through kills of every node and MirrorMaker, and back; a group at the end read none again, and one %d behind read %d again",
		m.copied, len(m.topics), m.lag, m.behind.again), nil
}

// move is one move from Kafka to Quorlog.
type move struct {
	*stage
	page   page
	binary string

	kafka       *source
	topics      []string
	quorlog     *cluster.Cluster
	client      *kgo.Client
	mirrorMaker *cluster.Server

	// level has read everything when it leaves Kafka, and behind has lag records to go.
	level, behind *group
	copied, lag   int
}

// shell runs some of the page's commands.
func (m *move) shell(ctx context.Context, commands string) (string, error) {
	cmd := exec.CommandContext(ctx, "bash", "-eu", "-o", "pipefail", "-c", commands)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(m.binary)+string(os.PathListSeparator)+os.Getenv("PATH"),
		"KAFKA="+strings.Join(m.kafka.Brokers, ","), "QUORLOG_BROKERS="+strings.Join(m.quorlog.Brokers, ","))
	return cluster.Output(cmd)
}

// startMirrorMaker changes the addresses in the page's properties, and spares it two slow scans of the class path.
func (m *move) startMirrorMaker(from, to *cluster.Cluster) error {
	rest, err := cluster.FreeAddresses(1)
	if err != nil {
		return err
	}
	m.mirrorMaker, err = m.startJava(fmt.Sprint("mirror-maker-", len(m.servers)+1), "org.apache.kafka.connect.mirror.MirrorMaker", m.page.properties,
		"kafka.bootstrap.servers="+strings.Join(from.Brokers, ","), "quorlog.bootstrap.servers="+strings.Join(to.Brokers, ","), "listeners=http://"+rest[0],
		"plugin.discovery=service_load", "quorlog.plugin.discovery=service_load")
	return err
}

// begin fills Kafka, until it has compacted something, and starts the copy.
func (m *move) begin(ctx context.Context) error {
	if err := m.kafka.fill(ctx); err != nil {
		return err
	}
	err := m.await(ctx, "Kafka to compact", func(ctx context.Context) error {
		records, err := readAll(ctx, m.kafka.Cluster, prices)
		if err == nil && records[0].Offset == 0 {
			err = errors.Join(errors.New("the first price is still there"), m.kafka.trade(ctx))
		}
		return err
	})
	if err != nil {
		return err
	}
	if _, err := m.shell(ctx, m.page.prepare); err != nil {
		return err
	}
	if err := m.startMirrorMaker(m.kafka.Cluster, m.quorlog); err != nil {
		return err
	}
	return m.awaitCopy(ctx)
}

// copy goes on writing to Kafka through the kills.
func (m *move) copy(ctx context.Context) error {
	if err := m.kafka.grow(ctx); err != nil {
		return err
	}
	return whileRepeating(ctx, m.kafka.trade, func(ctx context.Context) error {
		if err := killEachNode(ctx, m.quorlog, func() error { return m.awaitCopy(ctx) }); err != nil {
			return err
		}
		if err := m.behind.catchUp(ctx, m.kafka.Cluster, kgo.NewOffset().AtStart()); err != nil {
			return err
		}
		m.mirrorMaker.Stop(os.Kill)
		if err := m.startMirrorMaker(m.kafka.Cluster, m.quorlog); err != nil {
			return err
		}
		return m.awaitCopy(ctx)
	})
}

// awaitCopy waits until the page's way of watching the lag says that all that Kafka has now is copied.
func (m *move) awaitCopy(ctx context.Context) error {
	type partition struct {
		Topic     string
		Partition int32
	}
	listed, err := m.kafka.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	m.topics = listed.Names()
	last := map[partition]int64{}
	for _, topic := range m.topics {
		if isMirrorMakers(topic) {
			return fmt.Errorf("MirrorMaker has written %s to Kafka", topic)
		}
		records, err := readAll(ctx, m.kafka.Cluster, topic)
		if err != nil {
			return err
		}
		for _, r := range records {
			last[partition{topic, r.Partition}] = r.Offset
		}
	}
	return m.await(ctx, "the copy", func(ctx context.Context) error {
		printed, err := m.shell(ctx, m.page.lag)
		for line := range strings.Lines(printed) {
			var at partition
			var copied struct{ Offset int64 }
			key, value, _ := strings.Cut(line, " ")
			if json.Unmarshal([]byte(key), &[]any{new(string), &at}) == nil && json.Unmarshal([]byte(value), &copied) == nil && copied.Offset >= last[at] {
				delete(last, at)
			}
		}
		if err == nil && len(last) > 0 {
			err = fmt.Errorf("these offsets are not copied: %v", last)
		}
		return err
	})
}

// leaveKafka is the cut-over, from when the producers have stopped until MirrorMaker has.
func (m *move) leaveKafka(ctx context.Context) error {
	if err := errors.Join(m.level.catchUp(ctx, m.kafka.Cluster, kgo.NewOffset().AtStart()), m.awaitCopy(ctx)); err != nil {
		return err
	}
	m.lag = len(m.level.read) - len(m.behind.read)
	admin := kadm.NewClient(m.client)
	err := m.await(ctx, "the groups' offsets and the configs", func(ctx context.Context) error {
		ends, endsErr := admin.ListEndOffsets(ctx, orders, payments)
		level, levelErr := admin.FetchOffsets(ctx, m.level.name)
		behind, behindErr := admin.FetchOffsets(ctx, m.behind.name)
		got, gotErr := describeCatalog(ctx, admin)
		want, wantErr := describeCatalog(ctx, m.kafka.admin)
		err := errors.Join(endsErr, ends.Error(), levelErr, behindErr, gotErr, wantErr, sameItems("fact", got, want))
		ends.Each(func(end kadm.ListedOffset) {
			if committed, _ := level.Lookup(end.Topic, end.Partition); committed.At < end.Offset-1 {
				err = errors.Join(err, fmt.Errorf("%s is at %d in %s/%d, which ends at %d", m.level.name, committed.At, end.Topic, end.Partition, end.Offset))
			}
			if _, found := behind.Lookup(end.Topic, end.Partition); !found {
				err = errors.Join(err, fmt.Errorf("%s has no offset in %s/%d", m.behind.name, end.Topic, end.Partition))
			}
		})
		return err
	})
	m.mirrorMaker.Stop(syscall.SIGTERM)
	return err
}

func (m *move) compare(ctx context.Context) (err error) {
	m.copied, err = sameRecords(ctx, m.quorlog, m.kafka.Cluster, m.topics)
	return err
}

// resume starts the producers and the groups on Quorlog. A group with no offset would begin at the end, and so skip records.
func (m *move) resume(ctx context.Context) error {
	next := append(m.kafka.records(orders, orderPartitions, 10), m.kafka.records(payments, paymentPartitions, 10)...)
	if err := m.client.ProduceSync(ctx, next...).FirstErr(); err != nil {
		return err
	}
	for _, g := range []*group{m.level, m.behind} {
		if err := g.catchUp(ctx, m.quorlog, kgo.NewOffset().AtEnd()); err != nil {
			return err
		}
	}
	if m.level.again > 0 {
		return fmt.Errorf("%s had reached the end on Kafka, but read %d records again", m.level.name, m.level.again)
	}
	return nil
}

// goBack empties Kafka, and copies the other way.
func (m *move) goBack(ctx context.Context) error {
	deleted, err := m.kafka.admin.DeleteTopics(ctx, m.topics...)
	if err := errors.Join(err, deleted.Error()); err != nil {
		return err
	}
	if err := m.startMirrorMaker(m.quorlog, m.kafka.Cluster); err != nil {
		return err
	}
	return m.await(ctx, "the copy back", func(ctx context.Context) error {
		_, err := sameRecords(ctx, m.kafka.Cluster, m.quorlog, m.topics)
		return err
	})
}
