package golden

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/backup"
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/operator"
)

func TestBrokerOpens(t *testing.T) {
	eachVersion(t, "broker", func(t *testing.T, dir string) {
		wantSound(t, dir)
		config := broker.Config{Dir: dir, Security: broker.SecuritySASL}
		b, c := openBroker(t, config)
		for _, round := range rounds {
			c.wantMembers(round)
			c.wantAccess(round, b.Addr())
		}
		c.wantContents(1, "open")
		c.wantEvidence()
		want(t, "the node's configs", ownConfigs(must(c.admin.DescribeBrokerConfigs(c.ctx, 1))(t)[0], kmsg.ConfigSourceDynamicBrokerConfig), "[num.io.threads=3]")

		// Whatever the date, the open transaction times out. Its coordinator must then abort it, and drop its offset.
		want(t, "the open transaction", spell(c.read("open")["open"]), "1 =behind")
		for _, round := range rounds {
			id := round + "-ledger"
			was := must(c.admin.DescribeTransactions(c.ctx, id))(t)[id]
			want(t, id, fmt.Sprint(was.State, " ", was.TimeoutMillis, " ", was.ProducerEpoch), "CompleteAbort 900000 9")
			p := producer{&id, was.ProducerID, was.ProducerEpoch}
			c.send(p, 0, id, "more")
			c.end(&p, true)
		}
		check(t, b.Close())
		_, c = openBroker(t, config)
		want(t, "what was added", spell(c.read("saved-ledger")["saved-ledger"]), "2 =committed, 12 =committed, 14 =more")
		c.wantOffsets("spanning", `[spanning/0 at 1, epoch -1, ""]`)
	})
}

func TestBackupIsRestored(t *testing.T) {
	eachVersion(t, "backup", func(t *testing.T, dir string) {
		_, c := openBroker(t, broker.Config{InMemory: true})
		s := must(backup.Restore(c.ctx, filepath.Join(dir, "backup"), c.backupOptions()))(t)
		want(t, "topics, partitions and groups", []int{s.Topics, s.Partitions, s.Groups}, []int{15, 17, 7})
		c.wantContents(-1)
	})
}

// wantContents checks all that a backup holds too. It keeps no leader epoch with an offset.
func (c *client) wantContents(offsetEpoch int, otherTopics ...string) {
	type topic struct{ configs, records string }
	topics := map[string]topic{"spanning": {"[]", "0 =begun, 1 =ended"}}
	for _, round := range rounds {
		topics[round+"-codecs"] = topic{"[]", "0 k=v*500, 1 k=w*500, 2 k=x*500, 3 k=y*500, 4 k=z*500"}
		topics[round+"-stamped"] = topic{"[message.timestamp.type=LogAppendTime]", "0 =first, 1 =second"}
		topics[round+"-forgotten"] = topic{"[]", "0 =once"}
		topics[round+"-expired"] = topic{"[retention.bytes=1]", "1 =new"}
		topics[round+"-ledger"] = topic{"[]", "2 =committed, 12 =committed"}
		topics[round+"-compacted"] = topic{
			"[cleanup.policy=compact delete.retention.ms=3153600000000 min.compaction.lag.ms=3153600000000 segment.ms=1]", "2 a=2, 3 b=null, 4 a=3",
		}
		for _, group := range []string{round + "-classic", round + "-consumer"} {
			c.wantOffsets(group, fmt.Sprintf(`[%s-stamped/0 at 2, epoch %d, "of %s"]`, round, offsetEpoch, group))
		}
		c.wantOffsets(round+"-ledger", fmt.Sprintf(`[%s-ledger/0 at 3, epoch -1, ""]`, round))
		c.wantOffsets(round+"-deleted", "[]")
	}
	c.wantOffsets("spanning", `[spanning/0 at 1, epoch -1, ""]`)
	topics["saved-bulk"] = topic{"[]", "2 =c*200000, 3 =d*70000, 4 =e*70000, 5 =tail"}
	topics["logged-bulk"] = topic{"[]", "1 =b*70000, 2 =c*200000"}

	names := slices.Sorted(maps.Keys(topics))
	want(c.t, "topics", must(c.admin.ListTopics(c.ctx))(c.t).Names(), slices.Sorted(slices.Values(slices.Concat(names, otherTopics))))
	want(c.t, "the cluster's configs", ownConfigs(must(c.admin.DescribeBrokerConfigs(c.ctx))(c.t)[0], kmsg.ConfigSourceDynamicDefaultBrokerConfig), "[log.retention.ms=-1]")
	records := c.read(names...)
	for _, described := range must(c.admin.DescribeTopicConfigs(c.ctx, names...))(c.t) {
		want(c.t, described.Name, topic{ownConfigs(described, kmsg.ConfigSourceDynamicTopicConfig), spell(records[described.Name])}, topics[described.Name])
	}
	for _, round := range rounds {
		for i, r := range records[round+"-codecs"] {
			want(c.t, "codec, time and headers", fmt.Sprintf("%d %d %s", r.Attrs.CompressionType(), r.Timestamp.UnixMilli(), r.Headers), fmt.Sprintf("%d %d [{header value}]", i, recordTime+i))
		}
		found := must(c.admin.ListOffsetsAfterMilli(c.ctx, recordTime+3, round+"-codecs"))(c.t)
		want(c.t, "the offset of a time", found[round+"-codecs"][0].Offset, 3)
		want(c.t, "partitions", len(c.topic(round+"-stamped").Partitions), 2)
		c.wantProducer(round, records[round+"-stamped"][0])
	}
}

func (c *client) wantProducer(round string, sent *kgo.Record) {
	p := producer{id: sent.ProducerID, epoch: sent.ProducerEpoch}
	want(c.t, "a stamped time", sent.Attrs.TimestampType() == 1 && sent.Timestamp.UnixMilli() > recordTime, true)
	want(c.t, "the offset of a repeat", c.send(p, 0, round+"-stamped", "first"), 0)
	want(c.t, "the offset of the next batch", c.send(p, 2, round+"-stamped", "third"), 2)
	want(c.t, "the offset of a forgotten producer's batch", c.send(p, 7, round+"-forgotten", "again"), 1)
	if fresh := c.newProducer(nil, 0); fresh.id <= p.id {
		c.t.Errorf("producer id %d was given out after %d", fresh.id, p.id)
	}
}

func ownConfigs(resource kadm.ResourceConfig, source kmsg.ConfigSource) string {
	var own []string
	for _, config := range resource.Configs {
		if config.Source == source {
			own = append(own, config.Key+"="+config.MaybeValue())
		}
	}
	return fmt.Sprint(slices.Sorted(slices.Values(own)))
}

func (c *client) wantOffsets(group, wanted string) {
	c.t.Helper()
	var got []string
	for _, o := range must(c.admin.FetchOffsets(c.ctx, group))(c.t).Sorted() {
		got = append(got, fmt.Sprintf("%s/%d at %d, epoch %d, %q", o.Topic, o.Partition, o.At, o.LeaderEpoch, o.Metadata))
	}
	want(c.t, "the offsets of "+group, fmt.Sprint(got), wanted)
}

func (c *client) wantMembers(round string) {
	g := ask[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Groups: []string{round + "-classic"}}).Groups[0]
	if want(c.t, g.Group, fmt.Sprintf("%s %s %s %d", g.State, g.ProtocolType, g.Protocol, len(g.Members)), "Stable golden first 1"); len(g.Members) > 0 {
		m := g.Members[0]
		want(c.t, "its member", fmt.Sprintf("%s %s %s %s %s", *m.InstanceID, m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment), "static golden /127.0.0.1 wishes share")
		c.succeed(ask[*kmsg.HeartbeatResponse](c, &kmsg.HeartbeatRequest{Group: g.Group, Generation: 1, MemberID: m.MemberID, InstanceID: m.InstanceID}).ErrorCode)
	}
	h := ask[*kmsg.ConsumerGroupDescribeResponse](c, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{round + "-consumer"}}).Groups[0]
	if want(c.t, h.Group, fmt.Sprintf("%s %s %d", h.State, h.AssignorName, len(h.Members)), "Stable range 1"); len(h.Members) > 0 {
		m := h.Members[0]
		want(c.t, "its member", fmt.Sprintf("%s %s %s %s %s", m.MemberID, *m.InstanceID, *m.RackID, m.SubscribedTopics, *m.SubscribedTopicRegex), "member static east ["+round+"-stamped] none.*")
		for _, assignment := range []kmsg.Assignment{m.Assignment, m.TargetAssignment} {
			want(c.t, "its partitions", fmt.Sprint(assignment.TopicPartitions[0].Topic, assignment.TopicPartitions[0].Partitions), round+"-stamped[0 1]")
		}
		c.succeed(ask[*kmsg.ConsumerGroupHeartbeatResponse](c, &kmsg.ConsumerGroupHeartbeatRequest{
			Group: h.Group, MemberID: m.MemberID, MemberEpoch: m.MemberEpoch, RebalanceTimeoutMillis: -1,
		}).ErrorCode)
	}
}

func (c *client) wantAccess(round, address string) {
	users := must(c.admin.DescribeUserSCRAMs(c.ctx))(c.t)
	want(c.t, "users", fmt.Sprint(len(users), users[round+"-256"].CredInfos, users[round+"-512"].CredInfos), "5 [SCRAM-SHA-256=iterations=4096] [SCRAM-SHA-512=iterations=4097]")
	visibleTo := func(login sasl.Mechanism) []string {
		return must(newClient(c.t, kgo.SeedBrokers(address), kgo.SASL(login)).admin.ListTopics(c.ctx))(c.t).Names()
	}
	want(c.t, "topics after an ACL's removal", len(visibleTo(scram.Auth{User: round + "-256", Pass: "short"}.AsSha256Mechanism())), 0)
	want(c.t, "topics with a prefix", visibleTo(scram.Auth{User: round + "-512", Pass: "long"}.AsSha512Mechanism()), []string{round + "-codecs", round + "-compacted"})

	var denied []string
	for _, resource := range ask[*kmsg.DescribeACLsResponse](c, &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourceName: new("kafka-cluster"), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: new("User:" + round + "-256"), Host: new("10.0.0.0/8"), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeDeny,
	}).Resources {
		for _, acl := range resource.ACLs {
			denied = append(denied, fmt.Sprintf("%d:%d", resource.ResourceType, acl.Operation))
		}
	}
	want(c.t, "the types and operations denied", fmt.Sprint(slices.Sorted(slices.Values(denied))), "[2:12 2:6 3:13 3:7 4:14 4:2 4:8 5:3 5:9 6:10 6:4 7:11 7:5]")

	quotas := map[string]string{}
	for _, quota := range must(c.admin.DescribeClientQuotas(c.ctx, false, nil))(c.t) {
		quotas[quota.Entity.String()] = fmt.Sprintf("%d: %s=%.0f", len(quota.Values), quota.Values[0].Key, quota.Values[0].Value)
	}
	want(c.t, "quotas", []string{quotas["{user="+round+"-512, client-id=<default>}"], quotas["{client-id="+round+"}"]},
		[]string{"1: consumer_byte_rate=2000000", "1: producer_byte_rate=3000000"})
}

func (c *client) wantEvidence() {
	testimony := c.testify()
	var starts []event.Reason
	for _, e := range testimony.Events {
		if e.Kind == event.Started {
			starts = append(starts, e.Reason)
		}
	}
	want(c.t, "the node's starts", starts, []event.Reason{"fresh", "clean", "clean", "clean"})
	// A mark that had been lost would be made again, in a later term.
	want(c.t, "a mark of the first term", slices.ContainsFunc(testimony.Marks, func(m operator.Mark) bool {
		return m.Name == "saved-codecs/0" && m.End == 5 && m.Term == 1
	}), true)
	epochs := must(c.admin.OffsetForLeaderEpoch(c.ctx, kadm.OffsetForLeaderEpochRequest{"saved-bulk": {0: 1}}))(c.t)
	want(c.t, "the end of the first leader epoch", epochs["saved-bulk"][0].EndOffset, 3)
}
