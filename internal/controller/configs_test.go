package controller

import (
	"maps"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

func sets(pairs ...string) (ops []ConfigOp) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		ops = append(ops, ConfigOp{Name: name, Value: value})
	}
	return ops
}

// topicEdit is an edit of topic t as it now is.
func (c *cluster) topicEdit(ops ...ConfigOp) Edit {
	t := c.Topic("t", uuid.Nil)
	return Edit{ID: uuid.New(), Topic: t.ID, Base: t.Revision, Configs: ops}
}

func (c *cluster) brokerEdit(id raft.NodeID, ops ...ConfigOp) Edit {
	return Edit{ID: uuid.New(), Broker: id, Base: c.Broker(id).Revision, Configs: ops}
}

func (c *cluster) edit(edit Edit) Edited { return c.ask(Request{Edit: []Edit{edit}}).Edited[0] }

func (c *cluster) mustEdit(edit Edit) {
	c.t.Helper()
	if outcome := c.edit(edit); outcome != (Edited{}) {
		c.t.Fatalf("%+v: got %+v", edit.Configs, outcome)
	}
}

func withTopic(t *testing.T) *cluster {
	c := newCluster(t, 3)
	c.create(topic("t", 2, -1))
	return c
}

func TestEverySettingIsDocumentedAndTakesItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/kafka.md")
	if err != nil {
		t.Fatal(err)
	}
	_, sections, _ := strings.Cut(string(manual), "### Honoured")
	honoured, sections, _ := strings.Cut(sections, "### Fixed")
	fixed, inert, _ := strings.Cut(sections, "### Accepted without effect")
	for _, s := range settings {
		section := inert
		if s.apply != nil {
			section = honoured
		} else if s.fixedBecause != "" {
			section = fixed
		}
		for _, name := range []string{s.topic, s.broker} {
			if name != "" && !strings.Contains(section, "`"+name+"`") {
				t.Errorf("the manual lacks %s, or has it in the wrong table", name)
			}
		}
		if value, err := s.check(s.topic, s.fallback); (s.topic != "" || s.fallback != "") && (err != nil || value != s.fallback) {
			t.Errorf("%s%s: the default %q is read as %q, %v", s.topic, s.broker, s.fallback, value, err)
		}
	}
}

func TestEachSettingReachesEveryPartition(t *testing.T) {
	c, told := newCluster(t, 3), map[raft.GroupID]partition.Settings{}
	c.Configured = func(group raft.GroupID, settings partition.Settings) { told[group] = settings }
	want := func(when string, want partition.Settings) {
		t.Helper()
		for _, group := range c.Topic("t", uuid.Nil).Groups {
			if told[group] != want || c.SettingsOf(group) != want {
				t.Fatalf("%s: group %d was told %+v and has %+v, want %+v", when, group, told[group], c.SettingsOf(group), want)
			}
		}
	}
	const day = 24 * 3600 * 1000
	c.create(topic("t", 2, -1))
	want("at first", partition.Settings{
		Delete: true, RetentionMs: 7 * day, RetentionBytes: -1, SegmentMs: 7 * day, SegmentBytes: 1 << 30,
		DeleteRetentionMs: day, MaxCompactionLagMs: -1, MinDirtyRatio: 0.5,
	})

	c.mustEdit(c.brokerEdit(WholeCluster, sets("log.cleanup.policy=compact,delete", "log.retention.ms=11", "log.retention.bytes=-12",
		"log.roll.ms=13", "log.segment.bytes=14000000", "log.cleaner.delete.retention.ms=15", "log.cleaner.min.compaction.lag.ms=16",
		"log.cleaner.max.compaction.lag.ms=17", "log.cleaner.min.cleanable.ratio=0.18", "log.message.timestamp.type=LogAppendTime")...))
	ofCluster := partition.Settings{
		Delete: true, Compact: true, RetentionMs: 11, RetentionBytes: -1, SegmentMs: 13, SegmentBytes: 14000000,
		DeleteRetentionMs: 15, MinCompactionLagMs: 16, MaxCompactionLagMs: 17, MinDirtyRatio: 0.18, LogAppendTime: true,
	}
	want("by the cluster's", ofCluster)

	edit := c.topicEdit(sets("cleanup.policy=compact", "retention.ms=-1", "retention.bytes=2", "segment.ms=3", "segment.bytes=4000000",
		"delete.retention.ms=5", "min.compaction.lag.ms=6", "max.compaction.lag.ms=7", "min.cleanable.dirty.ratio=0.8", "message.timestamp.type=CreateTime")...)
	edit.Grow = &Growth{Partitions: 5}
	c.mustEdit(edit)
	own := partition.Settings{
		Compact: true, RetentionMs: -1, RetentionBytes: 2, SegmentMs: 3, SegmentBytes: 4000000,
		DeleteRetentionMs: 5, MinCompactionLagMs: 6, MaxCompactionLagMs: 7, MinDirtyRatio: 0.8,
	}
	want("by its own", own)

	snapshot := c.Snapshot()()
	edit = c.topicEdit()
	edit.Replace = true
	c.mustEdit(edit)
	want("with its own dropped", ofCluster)
	if err := c.restore(snapshot); err != nil {
		t.Fatal(err)
	}
	want("after a snapshot", own)
	c.mustEdit(edit)
	want("with the snapshot's cluster configs", ofCluster)

	c.ask(Request{Delete: []uuid.UUID{edit.Topic}})
	if got := c.SettingsOf(1); got != (partition.Settings{}) {
		t.Errorf("a group of no topic has %+v", got)
	}
}

func TestTheLargestLongOverflowsNothing(t *testing.T) {
	c := withTopic(t)
	c.mustEdit(c.topicEdit(sets("retention.ms="+unlimited, "delete.retention.ms="+unlimited, "min.compaction.lag.ms="+unlimited, "segment.ms="+unlimited)...))
	s := c.SettingsOf(1)
	for _, span := range []int64{s.RetentionMs, s.DeleteRetentionMs, s.MinCompactionLagMs, s.SegmentMs} {
		if span < (100*365*24*time.Hour).Milliseconds() || span > math.MaxInt64/int64(time.Millisecond) {
			t.Errorf("got %d ms", span)
		}
	}
}

func TestConfigsOfKafkasOwnApplicationsAreAccepted(t *testing.T) {
	for who, pairs := range map[string][]string{
		"a Streams repartition topic": {"cleanup.policy=delete", "segment.bytes=52428800", "retention.ms=-1", "message.timestamp.type=CreateTime"},
		"a windowed changelog":        {"cleanup.policy=compact,delete", "retention.ms=172800000", "message.timestamp.type=CreateTime"},
		"a versioned changelog":       {"cleanup.policy=compact", "min.compaction.lag.ms=86460000"},
		"Connect":                     {"cleanup.policy=compact", "min.insync.replicas=2", "unclean.leader.election.enable=false"},
		"a copy of another cluster's": {"max.message.bytes=2147483647", "unclean.leader.election.enable=true", "errors.deadletterqueue.group.enable=true"},
		"reassignment":                {"leader.replication.throttled.replicas=0:1,0:2", "follower.replication.throttled.replicas="},
	} {
		c := withTopic(t)
		if outcome := c.edit(c.topicEdit(sets(pairs...)...)); outcome != (Edited{}) {
			t.Errorf("%s: %v", who, outcome.Err)
		}
	}
	c := withTopic(t)
	c.mustEdit(c.brokerEdit(2, sets("leader.replication.throttled.rate=1000", "follower.replication.throttled.rate=1000", "replica.alter.log.dirs.io.max.bytes.per.second=5")...))
	c.mustEdit(c.brokerEdit(WholeCluster, sets("unclean.leader.election.enable=true", "log.cleaner.io.max.bytes.per.second=1e7", "remote.log.reader.threads=4")...))
}

func TestBadConfigsAreRefusedWithTheReason(t *testing.T) {
	c := withTopic(t)
	refused := func(edit Edit, code *kerr.Error, reason string) {
		t.Helper()
		if err := c.edit(edit).Err; err == nil || err.Code != code.Code || !strings.Contains(err.Description, reason) {
			t.Errorf("%.200v: got %v, want %s with %q", edit.Configs, err, code.Message, reason)
		}
	}
	for pairs, reason := range map[string]string{
		"retention.days=1":                                  "not a topic config",
		"log.retention.ms=1":                                "it is called retention.ms",
		"retention.ms=-2":                                   "from -1",
		"retention.ms=":                                     "whole number",
		"retention.ms=1d":                                   "whole number",
		"segment.bytes=1048575":                             "from 1048576",
		"segment.bytes=2147483648":                          "to 2147483647",
		"max.message.bytes=2147483648":                      "to 2147483647",
		"cleanup.policy=Compact":                            "compact and delete",
		"cleanup.policy=compact,":                           "compact and delete",
		"min.cleanable.dirty.ratio=NaN":                     "from 0 to 1",
		"message.timestamp.type=Append":                     "one of CreateTime",
		"preallocate=yes":                                   "true or false",
		"compression.gzip.level=0":                          "from 1 to 9",
		"max.decompressed.message.bytes=0":                  "from 1",
		"remote.storage.enable=true":                        "no tiered storage",
		"segment.ms=5 retention.ms=never":                   "retention.ms",
		"leader.replication.throttled.replicas=*,0:1":       "PARTITION:BROKER",
		"min.compaction.lag.ms=2 max.compaction.lag.ms=1":   "above the maximum",
		"cleanup.policy=" + strings.Repeat("delete,", 5000): "may have 32767",
	} {
		refused(c.topicEdit(sets(strings.Fields(pairs)...)...), kerr.InvalidConfig, reason)
	}
	refused(c.topicEdit(ConfigOp{Op: kmsg.IncrementalAlterConfigOpAppend, Name: "retention.ms", Value: "1"}), kerr.InvalidConfig, "not a list")
	refused(c.brokerEdit(WholeCluster, sets("log.retention.hours=1")...), kerr.InvalidRequest, "set log.retention.ms")
	refused(c.brokerEdit(WholeCluster, sets("retention.ms=1")...), kerr.InvalidRequest, "called log.retention.ms")
	refused(c.brokerEdit(WholeCluster, sets("broker.rack=a")...), kerr.InvalidRequest, "quorlog serve")
	refused(c.brokerEdit(1, sets("log.retention.ms=1")...), kerr.InvalidRequest, "same on every broker")
	if got := c.Topic("t", uuid.Nil); got.Revision != 0 || got.Configs != nil || len(c.brokers) > 0 {
		t.Errorf("a refusal left %+v and %v", got, c.brokers)
	}
}

func TestListsAreEditedFromTheValueInForce(t *testing.T) {
	c := withTopic(t)
	c.mustEdit(c.brokerEdit(WholeCluster, sets("log.cleanup.policy=compact")...))
	for _, step := range []struct {
		op          kmsg.IncrementalAlterConfigOp
		value, want string
	}{
		{kmsg.IncrementalAlterConfigOpAppend, "delete", "compact,delete"},
		{kmsg.IncrementalAlterConfigOpAppend, "delete,compact", "compact,delete"},
		{kmsg.IncrementalAlterConfigOpSubtract, "compact", "delete"},
		{kmsg.IncrementalAlterConfigOpSubtract, " delete", ""},
		{kmsg.IncrementalAlterConfigOpSet, " delete , compact, delete", "delete,compact"},
	} {
		c.mustEdit(c.topicEdit(ConfigOp{Op: step.op, Name: "cleanup.policy", Value: step.value}))
		if got := c.Topic("t", uuid.Nil).Configs; !maps.Equal(got, map[string]string{"cleanup.policy": step.want}) {
			t.Fatalf("%v %q: got %v, want %q", step.op, step.value, got, step.want)
		}
	}
}

func TestLateRepeatOfAnEditUndoesNothing(t *testing.T) {
	c := withTopic(t)
	short, shortDefault := c.topicEdit(sets("retention.ms=1")...), c.brokerEdit(WholeCluster, sets("log.retention.bytes=1")...)
	c.mustEdit(short)
	c.mustEdit(shortDefault)
	grow := c.topicEdit()
	grow.Grow = &Growth{Partitions: 3}
	c.mustEdit(grow)
	for later := range 2 * rememberedEdits {
		c.mustEdit(c.topicEdit(sets("retention.ms=-1")...))
		c.mustEdit(c.brokerEdit(WholeCluster, sets("log.retention.bytes=-1")...))
		before := c.Snapshot()()
		for _, repeat := range []Edit{short, shortDefault, grow} {
			if outcome := c.edit(repeat); outcome.Err != nil || later < rememberedEdits-2 && outcome.Stale {
				t.Fatalf("after %d edits, a repeat got %+v", later, outcome)
			}
		}
		if after := c.Snapshot()(); !reflect.DeepEqual(before, after) || len(c.directory.Groups) != 3 {
			t.Fatalf("after %d edits, repeats changed\n%s into\n%s", later, before, after)
		}
	}
}

func TestSecondEditOfOneResourceInARequestIsStale(t *testing.T) {
	c := withTopic(t)
	got := c.ask(Request{Edit: []Edit{
		c.topicEdit(sets("retention.ms=1")...), c.topicEdit(sets("segment.ms=1")...),
		c.brokerEdit(1, sets("num.io.threads=1")...), c.brokerEdit(1, sets("background.threads=1")...),
	}}).Edited
	if want := []Edited{{}, {Stale: true}, {}, {Stale: true}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestOtherGoroutinesSeeACodecOnlyWhileItsTopicHasIt(t *testing.T) {
	c := withTopic(t)
	id, without := c.Topic("t", uuid.Nil).ID, c.Snapshot()()
	want := func(when string, want bool) {
		t.Helper()
		_, byName := c.Recompression("t", uuid.Nil)
		if _, byID := c.Recompression("", id); byName != want || byID != want {
			t.Errorf("%s: got %v by name and %v by id", when, byName, byID)
		}
	}
	restore := func(snapshot []byte) {
		if adopt, err := c.Restore(snapshot); err != nil || adopt() != nil {
			t.Fatal("cannot restore", err)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { c.Recompression("t", uuid.Nil); c.Recompression("", id) }); allocations > 0 {
		t.Errorf("every produce would pay for %v allocations", allocations)
	}
	c.mustEdit(c.topicEdit(sets("compression.type=lz4")...))
	with := c.Snapshot()()
	restore(without)
	want("in an older snapshot", false)
	restore(with)
	want("in a newer one", true)
	restore(New(nil).Snapshot()())
	want("in one without the topic", false)
}
