package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/operator"
)

// another returns the same user, at a new cluster.
func (u user) another(config broker.ClusterConfig) user {
	u.t.Helper()
	cluster, err := broker.Start(config)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { cluster.Close() })
	return user{u.t, cluster, strings.Join(cluster.Addrs(), ",")}
}

// until repeats a command until it succeeds, with output that holds.
func (u user) until(command string, holds func(stdout string) bool) {
	u.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		o := u.run(command)
		if o.status == 0 && holds(o.stdout) {
			return
		}
		if time.Now().After(deadline) {
			u.t.Fatalf("%s goes on printing:\n%s%s", command, o.stdout, o.stderr)
		}
	}
}

func (u user) kafkaClient() *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(u.cluster.Addrs()...), operator.Versions())
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(client.Close)
	return client
}

// firstLeader returns partition 0's leader, and the topic's id.
func (u user) firstLeader(topic string) (*kgo.Broker, [16]byte) {
	client := u.kafkaClient()
	detail, err := lookUpTopic(u.t.Context(), kadm.NewClient(client), topic)
	if err != nil {
		u.t.Fatal(err)
	}
	return client.Broker(int(detail.Partitions[0].Leader)), detail.ID
}

func (u user) newProducerID() int64 {
	response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(u.t.Context(), u.kafkaClient())
	if err != nil || response.ErrorCode != 0 {
		u.t.Fatal(response, err)
	}
	return response.ProducerID
}

// sendBatch sends two records to partition 0, and checks the offset or the error that they get.
func (u user) sendBatch(topic string, producer int64, sequence int32, wantOffset int64, wantErr error) {
	u.t.Helper()
	leader, id := u.firstLeader(topic)
	records := batchtest.New(producer, 0, sequence, time.Now().UnixMilli(), []byte("a"), []byte("b"))
	request := &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}}
	response, err := request.RequestWith(u.t.Context(), leader)
	if err == nil && sequence > 0 && response.Topics[0].Partitions[0].ErrorCode == kerr.NotEnoughReplicas.Code {
		response, err = request.RequestWith(u.t.Context(), leader) // A forgotten producer is asked for its batch again.
	}
	if err != nil {
		u.t.Fatal(err)
	}
	got := response.Topics[0].Partitions[0]
	if have, want := fmt.Sprint(got.BaseOffset, kerr.ErrorForCode(got.ErrorCode)), fmt.Sprint(wantOffset, wantErr); have != want {
		u.t.Errorf("sequence %d got %s, want %s", sequence, have, want)
	}
}

func TestABackupIsRestoredAsANewClusterOfAnotherSize(t *testing.T) {
	old := newUser(t, 3)
	old.run("topic defaults -c log.retention.ms=-1").succeeds()
	old.run("topic create orders --partitions 3 --replicas 3 -c max.message.bytes=5000000 -c min.insync.replicas=2").succeeds()
	old.run("topic create prices -c cleanup.policy=compact -c max.compaction.lag.ms=1").succeeds()
	old.run("topic create emptied").succeeds()
	old.pipe(strings.Repeat(strings.Repeat("x", 9999)+"\n", 300), "produce orders --partition 1").succeeds()
	old.pipe("a\nb\nc\n", "produce orders --partition 2 --compression zstd").succeeds()
	old.run("topic trim orders --partition 2 --before 1").succeeds()
	old.run("consume orders --group billing --count 100").succeeds()
	for _, lines := range []string{"tea=1\n", "tea=2\njam=1\n", "tea=3\n"} {
		old.pipe(lines, "produce prices -k =").succeeds()
	}
	old.until("consume prices", func(values string) bool { return values == "1\n3\n" })
	producer := old.newProducerID()
	old.sendBatch("emptied", producer, 0, 0, nil)
	old.sendBatch("emptied", producer, 2, 2, nil)
	old.pipe("no producer remembers\nthese\n", "produce emptied").succeeds()
	old.run("topic trim emptied --before end").succeeds()

	file := filepath.Join(t.TempDir(), "backup")
	old.run("backup create", file).succeeds()
	old.run("backup create", file).fails("exists")
	old.run("backup restore", file).fails("has topics")
	if got := old.run("backup verify", file).succeeds().stdout; !strings.HasPrefix(got, "verified 3 topics, 5 partitions, 305 records and 1 group") {
		t.Errorf("printed %q", got)
	}
	whole, _ := os.ReadFile(file)
	for _, nodes := range []int{1, 4} {
		u := old.another(broker.ClusterConfig{Nodes: nodes})
		u.run("backup restore", writeFile(t, string(whole[:len(whole)-1]))).fails("truncated")
		u.run("topic list --json").prints("[]\n")
		restored := u.run("backup restore", file).succeeds()
		for _, note := range []string{`"orders" had 3 replicas, and gets 1`, "min.insync.replicas=2, which this cluster is too small to meet: writes are acknowledged with fewer"} {
			if strings.Contains(restored.stderr, note) != (nodes == 1) {
				t.Errorf("on %d nodes it noted %q", nodes, restored.stderr)
			}
		}
		for _, command := range []string{
			"topic defaults", "consume orders -p 1 --json", "consume orders -p 2 --json", "consume prices --json", "consume emptied",
			"consume prices --offset 2020-01-01", "group describe billing",
		} {
			u.run(command).prints(old.run(command).succeeds().stdout)
		}
		if got := u.run("topic describe orders").succeeds().stdout; !strings.Contains(got, "5000000") || strings.Contains(got, "retention.bytes") {
			t.Errorf("the topic's configs are:\n%s", got)
		}
		u.sendBatch("emptied", producer, 2, 2, nil)
		u.sendBatch("emptied", producer, 6, -1, kerr.OutOfOrderSequenceNumber)
		u.sendBatch("emptied", producer, 4, 6, nil)
		if id := u.newProducerID(); id <= producer {
			t.Errorf("producer id %d was given out after %d", id, producer)
		}
		u.pipe("jam=2\n", "produce prices -k =").succeeds()
		if nodes == 1 {
			u.until("consume prices", func(values string) bool { return values == "3\n2\n" })
		}
	}
}

func TestMoreTopicsAndGroupsAreRestoredThanOneRequestHolds(t *testing.T) {
	var many broker.ClusterConfig
	for i := range 250 {
		many.Topics = append(many.Topics, broker.Topic{Name: fmt.Sprint("topic-", i), Partitions: 1 + i%2})
	}
	old := newUser(t, 1).another(many)
	client, err := kgo.NewClient(kgo.SeedBrokers(old.cluster.Addrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for i, topic := range many.Topics {
		if err := kadm.NewClient(client).CommitAllOffsets(t.Context(), fmt.Sprint("group-", i), kadm.OffsetsList{{Topic: topic.Name, At: int64(i)}}.Offsets()); err != nil {
			t.Fatal(err)
		}
	}
	file := filepath.Join(t.TempDir(), "backup")
	old.run("backup create", file).succeeds()
	u := old.another(broker.ClusterConfig{})
	u.run("backup restore", file).succeeds()
	for _, command := range []string{"topic list", "group list", "group describe group-249"} {
		u.run(command).prints(old.run(command).succeeds().stdout)
	}
}

// transact writes values in a transaction, which it leaves open.
func (u user) transact(id, topic string, values ...string) *kgo.Client {
	u.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(u.cluster.Addrs()...), kgo.TransactionalID(id), kgo.DefaultProduceTopic(topic))
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(client.Close)
	err = client.BeginTransaction()
	for _, value := range values {
		err = errors.Join(err, client.ProduceSync(u.t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	if err != nil {
		u.t.Fatal(err)
	}
	return client
}

func TestOnlyCommittedTransactionsAreConsumedOrRestored(t *testing.T) {
	old := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	committed, aborted := old.transact("c", "t", "committed"), old.transact("a", "t", "aborted")
	old.transact("o", "t", "open")
	old.pipe("plain\n", "produce t").succeeds()
	old.run("consume t").prints("")
	if err := errors.Join(committed.EndTransaction(t.Context(), kgo.TryCommit), aborted.EndTransaction(t.Context(), kgo.TryAbort)); err != nil {
		t.Fatal(err)
	}
	old.until("consume t --offset 6 --uncommitted", func(string) bool { return true }) // both markers are there
	const all = "committed\naborted\nopen\nplain\n"
	old.run("consume t").prints("committed\n")
	old.run("consume t --group g").prints("committed\n")
	old.run("consume t --uncommitted").prints(all)
	old.run("consume t --uncommitted --group h").prints(all)

	file := filepath.Join(t.TempDir(), "backup")
	old.run("backup create", file).succeeds()
	u := old.another(broker.ClusterConfig{Nodes: 1})
	u.run("backup restore", file).succeeds()
	u.run("consume t").prints("committed\nplain\n")
	u.run("consume t --uncommitted").prints(all)
}

func TestAProducerThatWasForgottenMayGoOnAfterARestore(t *testing.T) {
	old := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	idle, active := old.newProducerID(), old.newProducerID()
	old.sendBatch("t", idle, 0, 0, nil)
	old.sendBatch("t", active, 0, 2, nil)
	// An import is the one quick way to have a partition forget.
	old.run("topic alter t -c max.message.bytes=0").succeeds()
	leader, id := old.firstLeader("t")
	forget := operator.Import{Partition: operator.Partition{TopicID: id}, Forgotten: operator.Forgotten{Before: 2}}
	if _, err := operator.ImportBatches.Ask(t.Context(), leader, forget); err != nil {
		t.Fatal(err)
	}
	old.run("topic alter t -c max.message.bytes=1000").succeeds()

	file := filepath.Join(t.TempDir(), "backup")
	old.run("backup create", file).succeeds()
	u := old.another(broker.ClusterConfig{Nodes: 1})
	u.run("backup restore", file).succeeds()
	u.sendBatch("t", active, 8, -1, kerr.OutOfOrderSequenceNumber)
	u.sendBatch("t", idle, 8, 4, nil)
}

func TestNothingIsRestoredWhereProducersMayWrite(t *testing.T) {
	u := newUser(t, 1)
	file := filepath.Join(t.TempDir(), "backup")
	u.run("backup create", file).succeeds()
	u.newProducerID()
	u.run("backup restore", file).fails("producers have used the cluster")

	u.run("topic create open").succeeds()
	u.run("topic create closed -c max.message.bytes=0").succeeds()
	at := func(offset int64) []byte { return batch.Empty(offset, -1, -1, -1, -1) }
	for _, c := range []struct {
		topic   string
		batches []byte
		want    *kerr.Error
	}{
		{"open", at(5), kerr.PolicyViolation},
		{"closed", append(at(5), at(5)...), kerr.InvalidRecord},
		{"closed", at(-1), kerr.InvalidRecord},
		{"closed", at(5)[:30], kerr.InvalidRecord},
	} {
		leader, id := u.firstLeader(c.topic)
		if _, err := operator.ImportBatches.AskWith(t.Context(), leader, operator.Import{Partition: operator.Partition{TopicID: id}}, c.batches); !operator.Refused(err, c.want) {
			t.Errorf("importing %d bytes into %s gave %v, want %s", len(c.batches), c.topic, err, c.want.Message)
		}
	}
	leader, id := u.firstLeader("closed")
	records := batchtest.New(-1, -1, -1, 1, []byte("once"))
	records.Stamp(7, 0)
	for range 2 {
		if _, err := operator.ImportBatches.AskWith(t.Context(), leader, operator.Import{Partition: operator.Partition{TopicID: id}}, records); err != nil {
			t.Fatal(err)
		}
	}
	u.run("consume closed").prints("once\n")
}
