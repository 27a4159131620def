package differential

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	admin = "admin"
	// stranger has a password and no ACL.
	stranger = "stranger"
	password = "differential"
	// firstOwnKey is where Quorlog's own APIs start, which Kafka cannot judge.
	firstOwnKey = 32000
)

// kafkaSettings shorten Kafka's waits and save its memory. Others would show in its answers.
var kafkaSettings = []string{
	"offsets.topic.num.partitions=1", "offsets.topic.replication.factor=1",
	"transaction.state.log.num.partitions=1", "transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1",
	"group.initial.rebalance.delay.ms=0", "group.consumer.assignment.interval.ms=0", "group.consumer.assignor.offload.enable=false",
	"controller.quorum.append.linger.ms=0", "metadata.max.idle.interval.ms=25", "replica.fetch.wait.max.ms=50", "replica.fetch.backoff.ms=50",
	"log.cleaner.dedupe.buffer.size=2097152",
}

// loneKafkaSettings are for the cluster of one node, which has logins. Its own requests are anonymous.
var loneKafkaSettings = []string{"super.users=User:ANONYMOUS;User:" + admin, "default.replication.factor=1"}

// A broker is a running cluster of Kafka or of Quorlog.
type broker struct {
	*cluster.Cluster
	// login is the address that takes SASL, if the cluster has one.
	login string
	// versions are Quorlog's, for both.
	versions versions
	// verifying is held for a write in a transaction. Kafka checks several at once, and words each refusal for the first.
	verifying sync.Mutex
}

type versions map[kmsg.Key]kmsg.ApiVersionsResponseApiKey

func (v versions) count() (n int) {
	for _, api := range v {
		n += int(api.MaxVersion-api.MinVersion) + 1
	}
	return n
}

// startBrokers secures a cluster that has one node.
func startBrokers(ctx context.Context, w *cluster.Workspace, binary string, nodes int) (kafka, quorlog *broker, err error) {
	kafka, quorlog = new(broker), new(broker)
	kafkaOptions := cluster.KafkaOptions{Nodes: nodes, Brief: true, Settings: kafkaSettings}
	quorlogOptions := cluster.QuorlogOptions{Nodes: nodes, Binary: binary}
	if nodes == 1 {
		passwordPath := filepath.Join(w.Dir, "admin.password")
		addresses, err := cluster.FreeAddresses(1)
		if err = errors.Join(err, os.WriteFile(passwordPath, []byte(password), 0o600)); err != nil {
			return nil, nil, err
		}
		kafkaOptions.Logins, kafkaOptions.Settings = true, slices.Concat(kafkaSettings, loneKafkaSettings)
		// Quorlog's option Logins would add ACLs that Kafka lacks.
		quorlog.login = addresses[0]
		quorlogOptions.Flags = []string{"--insecure", "--security", "none", "--listener", "login=" + quorlog.login + ",security=sasl", "--admin-password-file", passwordPath}
	}
	if quorlog.Cluster, err = w.StartQuorlog(ctx, quorlogOptions); err != nil {
		return nil, nil, err
	}
	if kafka.Cluster, err = w.StartKafka(ctx, kafkaOptions); err != nil {
		return nil, nil, errors.Join(err, quorlog.close())
	}
	if kafkaOptions.Logins {
		kafka.login = kafka.Logins[0]
	}
	if err = quorlog.prepare(ctx, quorlog.learnVersions); err == nil {
		kafka.versions = quorlog.versions
		err = errors.Join(kafka.prepare(ctx, setUp), quorlog.prepare(ctx, setUp))
	}
	if err != nil {
		return nil, nil, errors.Join(err, kafka.close(), quorlog.close())
	}
	return kafka, quorlog, nil
}

// prepare runs a script that has no steps to compare.
func (b *broker) prepare(ctx context.Context, play func(*session)) error {
	if trace := newSession(ctx, b, "", manyAPIs, 0).run(play); len(trace) > 0 {
		return b.Explain(fmt.Errorf("prepare: %w", trace[0].failure))
	}
	return nil
}

func (b *broker) learnVersions(s *session) {
	b.versions = versions{}
	for _, api := range s.as(anonymous).quietly(apiVersions()).(*kmsg.ApiVersionsResponse).ApiKeys {
		if api.ApiKey < firstOwnKey {
			b.versions[kmsg.Key(api.ApiKey)] = api
		}
	}
}

// setUp brings both brokers to the same state.
func setUp(s *session) {
	if s.broker.login != "" {
		if s.broker.isKafka() {
			s.as(anonymous).must(setPassword(admin, scramSHA256))
		}
		s.must(setPassword(stranger, scramSHA256))
		s.must(changeConfigs(ofBroker, "", opSet, "min.insync.replicas=1")) // Kafka sets this by itself.
		for _, mechanism := range []int8{scramSHA256, scramSHA512} {
			s.as(admin).must(setPassword(admin, mechanism))
		}
	}
	s = s.as(s.user)
	s.group("any")
	s.transactionalID("any")
}

func (b *broker) isKafka() bool { return b.Name == "kafka" }

func (b *broker) close() error { return errors.Join(b.Explain(b.Alive()), b.Close()) }
