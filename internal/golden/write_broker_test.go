package golden

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/backup"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// century keeps what would otherwise expire, in milliseconds.
const century = "3153600000000"

const longestTransaction, shortTransaction = 900_000, 1000

func writeBroker(t *testing.T, dir, backupDir string) {
	defer func(limits partition.Limits) { partition.DefaultLimits = limits }(partition.DefaultLimits)
	partition.DefaultLimits.PageItems = 2
	config := broker.Config{Dir: dir, Rack: "east", Security: broker.SecuritySASL, Admin: broker.Admin{Password: adminPassword}}

	b, c := openBroker(t, config)
	must(c.admin.AlterBrokerConfigs(c.ctx, set("log.retention.ms", "-1")))(t)
	c.writeRound(saved)
	c.create("spanning")
	spanning := c.newProducer(new("spanning"), longestTransaction)
	c.send(spanning, 0, "spanning", "begun")
	c.commitWithin(spanning, "spanning", "spanning", 1)
	check(t, b.Close())
	snapshotEverything(t, dir)

	b, c = openBroker(t, config)
	must(c.admin.AlterBrokerConfigs(c.ctx, set("num.io.threads", "3"), 1))(t)
	c.writeRound(logged)
	c.send(spanning, 1, "spanning", "ended")
	c.end(&spanning, true)
	// The first closes the trimmed segment, the second begins another, and the third stays in the journal.
	for _, value := range []string{strings.Repeat("d", 70_000), strings.Repeat("e", 70_000), "tail"} {
		c.send(anonymous, -1, "saved-bulk", value)
	}
	c.trim("saved-bulk", 2) // The snapshot covers these records, so no new one covers the order.
	check(t, os.Mkdir(backupDir, 0o700))
	must(backup.Create(c.ctx, filepath.Join(backupDir, "backup"), c.backupOptions()))(t)

	c.create("open")
	open := c.newProducer(new("open"), shortTransaction)
	began := time.Now()
	c.send(open, 0, "open", "unfinished")
	c.commitWithin(open, "spanning", "spanning", 2)
	c.send(anonymous, -1, "open", "behind")
	if check(t, b.Close()); time.Since(began).Milliseconds() >= shortTransaction {
		t.Fatal("the open transaction may have timed out: try again on a machine that is less busy")
	}
}

func snapshotEverything(t *testing.T, dir string) {
	config := host.Config{Engine: engine.Options{Store: store.Options{FS: vfs.OS(dir), Node: 1}}}
	s := must(service.Start(config, service.Broker{ID: 1}, 0))(t)
	check(t, s.Ready(t.Context(), 0))
	node, e := s.Host(), s.Host().Engine()
	var replicas []*engine.Replica
	check(t, node.Call(t.Context(), func(done func(error)) {
		for _, id := range append(slices.Collect(maps.Keys(e.Directory().Groups)), engine.DirectoryGroup) {
			replicas = append(replicas, e.Replica(id))
		}
		done(nil)
	}))
	for _, r := range replicas {
		check(t, node.Call(t.Context(), func(done func(error)) { r.Barrier(patience, done) }))
		check(t, node.Call(t.Context(), r.Snapshot))
	}
	check(t, node.Close())
}

func (c *client) writeRound(round string) {
	c.writeCodecs(round + "-codecs")
	c.writeProducers(round+"-stamped", round+"-forgotten")
	c.writeRemovals(round+"-bulk", round+"-expired", round+"-compacted")
	c.writeTransactions(round + "-ledger")
	c.create(round + "-deleted")
	must(c.admin.DeleteTopic(c.ctx, round+"-deleted"))(c.t)
	c.writeGroups(round, round+"-stamped")
	c.writeAccess(round)
}

func set(name, value string) []kadm.AlterConfig {
	return []kadm.AlterConfig{{Name: name, Value: &value}}
}

// create takes configs as NAME=VALUE.
func (c *client) create(topic string, configs ...string) {
	named := map[string]*string{}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		named[name] = &value
	}
	must(c.admin.CreateTopic(c.ctx, 1, -1, named, topic))(c.t)
}

func (c *client) trim(topic string, before int64) {
	check(c.t, must(c.admin.DeleteRecords(c.ctx, kadm.Offsets{topic: {0: {Topic: topic, At: before}}}))(c.t).Error())
}

func (c *client) writeCodecs(topic string) {
	c.create(topic)
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		check(c.t, c.with(kgo.ProducerBatchCompression(codec)).ProduceSync(c.ctx, &kgo.Record{
			Topic: topic, Key: []byte("k"), Value: []byte(strings.Repeat("vwxyz"[i:i+1], 500)),
			Headers: []kgo.RecordHeader{{Key: "header", Value: []byte("value")}}, Timestamp: time.UnixMilli(recordTime + int64(i)),
		}).FirstErr())
	}
}

func (c *client) writeProducers(stamped, forgotten string) {
	c.create(stamped, "message.timestamp.type=LogAppendTime")
	must(c.admin.UpdatePartitions(c.ctx, 2, stamped))(c.t)
	p := c.newProducer(nil, 0)
	c.send(p, 0, stamped, "first")
	c.send(p, 1, stamped, "second")

	expiry := partition.DefaultLimits.ProducerExpiryMs
	partition.DefaultLimits.ProducerExpiryMs = 1 // for the partition that opens next
	c.create(forgotten)
	c.send(p, 0, forgotten, "once")
	partition.DefaultLimits.ProducerExpiryMs = expiry
	await(c.t, "the producer to be forgotten", func() bool { return len(c.producers(forgotten)) == 0 })
}

func (c *client) writeRemovals(bulk, expired, compacted string) {
	c.create(bulk)
	for _, value := range []string{"a", strings.Repeat("b", 70_000), strings.Repeat("c", 200_000)} {
		c.send(anonymous, -1, bulk, value)
	}
	c.trim(bulk, 1)

	c.create(expired, "retention.bytes=1")
	c.send(anonymous, -1, expired, "old")
	c.send(anonymous, -1, expired, "new")
	await(c.t, "expiry", func() bool { return must(c.admin.ListStartOffsets(c.ctx, expired))(c.t)[expired][0].Offset == 1 })

	c.create(compacted, "cleanup.policy=compact", "segment.ms=1", "delete.retention.ms="+century, "min.compaction.lag.ms="+century)
	put := func(key string, value []byte) {
		check(c.t, c.ProduceSync(c.ctx, &kgo.Record{Topic: compacted, Key: []byte(key), Value: value}).FirstErr())
	}
	put("a", []byte("1"))
	put("b", []byte("1"))
	put("a", []byte("2"))
	put("b", nil)
	must(c.admin.AlterTopicConfigs(c.ctx, set("min.compaction.lag.ms", "0"), compacted))(c.t)
	await(c.t, "compaction", func() bool { return len(c.read(compacted)[compacted]) == 2 })
	must(c.admin.AlterTopicConfigs(c.ctx, set("min.compaction.lag.ms", century), compacted))(c.t)
	put("a", []byte("3"))
}

// writeTransactions aborts enough of them for two levels of pages.
func (c *client) writeTransactions(name string) {
	c.create(name)
	p := c.newProducer(&name, longestTransaction)
	for _, commit := range []bool{false, true, false, false, false, false, true} {
		c.send(p, 0, name, map[bool]string{true: "committed", false: "aborted"}[commit])
		c.end(&p, commit)
	}
	c.commitWithin(p, name, name, 3)
	c.end(&p, true)
	c.commitWithin(p, name, name, 13)
	c.end(&p, false)
}

func (c *client) commitWithin(p producer, group, topic string, offset int64) {
	c.succeed(ask[*kmsg.TxnOffsetCommitResponse](c, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: *p.transactionalID, Group: group, ProducerID: p.id, ProducerEpoch: p.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: topic, TopicID: c.topic(topic).ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}).Topics[0].Partitions[0].ErrorCode)
}

// writeGroups commits offsets while the groups are empty, and then gives two of them members.
func (c *client) writeGroups(round, topic string) {
	classic, consumer := round+"-classic", round+"-consumer"
	for _, group := range []string{classic, consumer, round + "-deleted"} {
		check(c.t, c.admin.CommitAllOffsets(c.ctx, group, kadm.Offsets{topic: {
			0: {Topic: topic, At: 2, LeaderEpoch: 1, Metadata: "of " + group}, 1: {Topic: topic, Partition: 1, LeaderEpoch: -1},
		}}))
		must(c.admin.DeleteOffsets(c.ctx, group, kadm.TopicsSet{topic: {1: {}}}))(c.t)
	}
	must(c.admin.DeleteGroup(c.ctx, round+"-deleted"))(c.t)

	joined := ask[*kmsg.JoinGroupResponse](c, &kmsg.JoinGroupRequest{
		Group: classic, InstanceID: new("static"), SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "golden", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "first", Metadata: []byte("wishes")}, {Name: "second"}},
	})
	c.succeed(joined.ErrorCode)
	c.succeed(ask[*kmsg.SyncGroupResponse](c, &kmsg.SyncGroupRequest{
		Group: classic, Generation: joined.Generation, MemberID: joined.MemberID, InstanceID: new("static"), ProtocolType: new("golden"), Protocol: new("first"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("share")}},
	}).ErrorCode)

	var epoch int32
	beat := func(r kmsg.ConsumerGroupHeartbeatRequest) {
		if r.Group, r.RebalanceTimeoutMillis = consumer, 60_000; r.MemberEpoch == 0 {
			r.Topics, r.SubscribedTopicNames = []kmsg.ConsumerGroupHeartbeatRequestTopic{}, []string{topic}
		}
		answer := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, &r)
		c.succeed(answer.ErrorCode)
		epoch = answer.MemberEpoch
	}
	beat(kmsg.ConsumerGroupHeartbeatRequest{MemberID: "leaver"})
	beat(kmsg.ConsumerGroupHeartbeatRequest{MemberID: "leaver", MemberEpoch: -1})
	beat(kmsg.ConsumerGroupHeartbeatRequest{
		MemberID: "member", InstanceID: new("static"), RackID: new("east"), ServerAssignor: new("range"), SubscribedTopicRegex: new("none.*"),
	})
	await(c.t, "the member's partitions", func() bool {
		beat(kmsg.ConsumerGroupHeartbeatRequest{MemberID: "member", MemberEpoch: epoch})
		g := ask[*kmsg.ConsumerGroupDescribeResponse](c, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{consumer}}).Groups[0]
		return g.State == "Stable" && len(g.Members[0].Assignment.TopicPartitions) > 0
	})
}

func (c *client) writeAccess(round string) {
	must(c.admin.AlterUserSCRAMs(c.ctx, nil, []kadm.UpsertSCRAM{
		{User: round + "-256", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "short"},
		{User: round + "-512", Mechanism: kadm.ScramSha512, Iterations: 4097, Password: "long"},
		{User: round + "-deleted", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "none"},
	}))(c.t)
	must(c.admin.AlterUserSCRAMs(c.ctx, []kadm.DeleteSCRAM{{User: round + "-deleted", Mechanism: kadm.ScramSha256}}, nil))(c.t)

	// Kafka's library spells the types and operations that are stored, so there is one of each.
	request := new(kmsg.CreateACLsRequest)
	for operation := kmsg.ACLOperationAll; operation <= kmsg.ACLOperationDescribeTokens; operation++ {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic + kmsg.ACLResourceType(operation%6), ResourceName: "kafka-cluster",
			ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:" + round + "-256", Host: "10.0.0.0/8",
			Operation: operation, PermissionType: kmsg.ACLPermissionTypeDeny,
		})
	}
	for _, created := range ask[*kmsg.CreateACLsResponse](c, request).Results {
		c.succeed(created.ErrorCode)
	}
	allow := func(user string) *kadm.ACLBuilder {
		return kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Topics(round + "-co").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead)
	}
	must(c.admin.CreateACLs(c.ctx, allow(round+"-256")))(c.t)
	must(c.admin.CreateACLs(c.ctx, allow(round+"-512")))(c.t)
	must(c.admin.DeleteACLs(c.ctx, allow(round+"-256")))(c.t)

	entity := kadm.ClientQuotaEntity{{Type: "user", Name: new(round + "-512")}, {Type: "client-id"}}
	for _, ops := range [][]kadm.AlterClientQuotaOp{
		{{Key: "producer_byte_rate", Value: 1}, {Key: "consumer_byte_rate", Value: 2e6}}, {{Key: "producer_byte_rate", Remove: true}},
	} {
		must(c.admin.AlterClientQuotas(c.ctx, []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: ops}}))(c.t)
	}
	must(c.admin.AlterClientQuotas(c.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &round}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 3e6}},
	}}))(c.t)
}
