package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/backup"
	"github.com/quorlog/quorlog/internal/operator"
)

// A ledger's nth transaction writes n to the topics a and b, and commits n as an offset of its group. All have its name as their key or id.
type ledger struct {
	name   string
	client *kgo.Client
	count  int64
}

func (u user) newLedger(name string, options ...kgo.Opt) *ledger {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(u.cluster.Addrs()...), kgo.TransactionalID(name), kgo.ProducerLinger(0))...)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(client.Close)
	return &ledger{name: name, client: client}
}

func (l *ledger) transact(ctx context.Context) error {
	l.count++
	key, value := []byte(l.name), fmt.Append(nil, l.name, "=", l.count)
	err := errors.Join(l.client.BeginTransaction(),
		l.client.ProduceSync(ctx, &kgo.Record{Topic: "a", Key: key, Value: value}, &kgo.Record{Topic: "b", Key: key, Value: value}).FirstErr())
	commit := &kmsg.TxnOffsetCommitRequest{TransactionalID: l.name, Group: l.name, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
		{Topic: "a", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: l.count, LeaderEpoch: -1}}},
	}}
	if err == nil {
		commit.ProducerID, commit.ProducerEpoch, err = l.client.ProducerID(ctx)
	}
	if err != nil {
		return err
	}
	response, err := commit.RequestWith(ctx, l.client)
	if err != nil {
		return err
	}
	return errors.Join(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode), l.client.EndTransaction(ctx, kgo.TryCommit))
}

// wantWhole restores a backup, and wants each ledger to have come equally far in both topics and in its group.
func (u user) wantWhole(file string, least int64, ledgers ...*ledger) {
	u.t.Helper()
	restored := u.another(broker.ClusterConfig{Nodes: 1})
	restored.run("backup restore", file).succeeds()
	for _, l := range ledgers {
		offsets, err := kadm.NewClient(restored.kafkaClient()).FetchOffsets(u.t.Context(), l.name)
		committed, _ := offsets.Lookup("a", 0)
		if err != nil || committed.At < least {
			u.t.Fatalf("group %s is at %d, want at least %d: %v", l.name, committed.At, least, err)
		}
		for _, topic := range []string{"a", "b"} {
			var last string
			for value := range strings.FieldsSeq(restored.run("consume", topic).succeeds().stdout) {
				if strings.HasPrefix(value, l.name) {
					last = value
				}
			}
			if last != fmt.Sprint(l.name, "=", committed.At) {
				u.t.Errorf("topic %s ends with %q, but the group is at %d", topic, last, committed.At)
			}
		}
	}
}

// backUp calls meanwhile whenever some of a topic has been copied, until the backup has something to note.
func (u user) backUp(meanwhile func(topic string)) (file string, _ backup.Summary) {
	u.t.Helper()
	file = filepath.Join(u.t.TempDir(), "backup")
	summary, err := backup.Create(u.t.Context(), file, backup.Options{
		Connect: func() (*kgo.Client, error) {
			return kgo.NewClient(kgo.SeedBrokers(u.cluster.Addrs()...), operator.Versions())
		},
		Patience: time.Minute,
		Progress: func(topic string, _ int64) { meanwhile(topic) },
		Note:     func(string, ...any) { meanwhile = func(string) {} },
	})
	if err != nil {
		u.t.Fatal(err)
	}
	return file, summary
}

func TestATransactionThatCommitsDuringABackupIsWhollyOut(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "a", Partitions: 1}, broker.Topic{Name: "b", Partitions: 1})
	l := u.newLedger("x")
	transact := func(string) {
		if err := l.transact(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	transact("")
	file, _ := u.backUp(transact)
	u.wantWhole(file, 1, l)
}

func TestABackupAmidContinuousTransactionsTearsNoneAndFailsNone(t *testing.T) {
	u := newUser(t, 3, broker.Topic{Name: "a", Partitions: 1}, broker.Topic{Name: "b", Partitions: 1})
	ledgers := []*ledger{u.newLedger("x"), u.newLedger("y"), u.newLedger("z")}
	running, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for _, l := range ledgers {
		if err := l.transact(t.Context()); err != nil {
			t.Fatal(err)
		}
		writers.Go(func() {
			for running.Err() == nil {
				if err := l.transact(t.Context()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	file := filepath.Join(t.TempDir(), "backup")
	u.run("backup create", file).succeeds()
	stop()
	u.wantWhole(file, 1, ledgers...)
}

func TestABackupThatCompactionOvertakesBeginsAgainAndAtLastSaysSo(t *testing.T) {
	for _, always := range []bool{false, true} {
		t.Run(fmt.Sprint("always ", always), func(t *testing.T) {
			u := newUser(t, 1, broker.Topic{Name: "a", Partitions: 1})
			u.run("topic create b -c cleanup.policy=compact -c max.compaction.lag.ms=1").succeeds()
			l := u.newLedger("x")
			compactNext := func() {
				if err := l.transact(t.Context()); err != nil {
					t.Fatal(err)
				}
				u.until("consume b", func(values string) bool { return values == fmt.Sprintln(fmt.Sprint("x=", l.count)) })
			}
			compactNext()
			file, summary := u.backUp(func(topic string) {
				if topic == "b" && (l.count == 1 || always) {
					compactNext()
				}
			})
			if summary.Torn != always {
				t.Fatalf("got %+v", summary)
			}
			if !always {
				u.wantWhole(file, 2, l)
				return
			}
			const warning = "only part of some transactions"
			if o := u.run("backup verify", file); o.status == 0 || !strings.Contains(o.stderr, warning) {
				t.Errorf("verify gave %+v", o)
			}
			if o := u.another(broker.ClusterConfig{}).run("backup restore", file).succeeds(); !strings.Contains(o.stderr, warning) {
				t.Errorf("restore noted %q", o.stderr)
			}
		})
	}
}

func TestLeaveToReadIsNoLeaveToPauseCommits(t *testing.T) {
	t.Parallel()
	admin := newAdministrator(t)
	admin.pipe("secret", "user create keeper").succeeds()
	admin.run("acl allow keeper --cluster --operation describe").succeeds()
	client, err := kgo.NewClient(kgo.SeedBrokers(admin.cluster.Addrs()...), operator.Versions(), kgo.SASL(scram.Auth{User: "keeper", Pass: "secret"}.AsSha256Mechanism()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, allowed := range []bool{false, true} {
		for _, asked := range []operator.Counting{{}, {Pause: true}, {Resume: true}} {
			_, err := operator.CountCommits.Ask(t.Context(), client, asked)
			if refused := !allowed && asked != (operator.Counting{}); refused != (err != nil) || refused != operator.Refused(err, kerr.ClusterAuthorizationFailed) {
				t.Errorf("allowed %t: %+v gave %v", allowed, asked, err)
			}
		}
		admin.run("acl allow keeper --cluster --operation cluster-action").succeeds()
	}
}

// duringCut is called as a backup asks for the partitions' ends, which it does twice in each attempt.
type duringCut func()

func (f duringCut) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == int16(kmsg.ListOffsets) {
		f()
	}
}

func TestABackupThatMayNotPauseCommitsTriesWithout(t *testing.T) {
	t.Parallel()
	admin := newAdministrator(t)
	admin.run("topic create a").succeeds()
	admin.run("topic create b").succeeds()
	admin.pipe("secret", "user create keeper").succeeds()
	admin.run("acl allow keeper --everything").succeeds()
	admin.run("acl deny keeper --cluster --operation cluster-action --operation alter").succeeds()
	l := admin.newLedger("x", kgo.SASL(scram.Auth{User: "admin", Pass: "first"}.AsSha256Mechanism()))
	for _, always := range []bool{false, true} {
		var notes string
		summary, err := backup.Create(t.Context(), filepath.Join(t.TempDir(), "backup"), backup.Options{
			Connect: func() (*kgo.Client, error) {
				return kgo.NewClient(kgo.SeedBrokers(admin.cluster.Addrs()...), operator.Versions(),
					kgo.SASL(scram.Auth{User: "keeper", Pass: "secret"}.AsSha256Mechanism()), kgo.WithHooks(duringCut(func() {
						if l.count == 0 || always {
							if err := l.transact(t.Context()); err != nil {
								t.Error(err)
							}
						}
					})))
			},
			Patience: time.Minute,
			Progress: func(string, int64) {},
			Note:     func(format string, args ...any) { notes += fmt.Sprintf(format, args...) },
		})
		if err != nil || summary.Torn != always || strings.Contains(notes, "CLUSTER_ACTION") != always {
			t.Errorf("with commits in every cut %t: got %+v, %v and the notes %q", always, summary, err, notes)
		}
	}
}
