package kafkaconnect

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/bench/cluster"
)

// copiedConfigs say which records a topic keeps.
var copiedConfigs = []string{
	"cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms", "segment.ms",
	"min.compaction.lag.ms", "max.compaction.lag.ms", "min.cleanable.dirty.ratio", "compression.type",
}

// readAll returns a topic's committed records, by partition and then in order.
func readAll(ctx context.Context, brokers *cluster.Cluster, topic string) (records []*kgo.Record, _ error) {
	err := cluster.ReadCommitted(ctx, brokers.Brokers, topic, func(r *kgo.Record) error {
		records = append(records, r)
		return nil
	})
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	return records, err
}

// describeRecords gives all that a copy must keep of each record. Of a compacted topic, only each key's last counts.
func describeRecords(records []*kgo.Record, compacted bool) (lines []string) {
	describe := func(field []byte) string {
		switch {
		case field == nil:
			return "null"
		case len(field) > sha256.Size:
			return fmt.Sprintf("%x", sha256.Sum256(field))
		}
		return fmt.Sprintf("%q", field)
	}
	last := map[string]*kgo.Record{}
	for _, r := range records {
		last[string(r.Key)] = r
	}
	for _, r := range records {
		if compacted && last[string(r.Key)] != r {
			continue
		}
		line := fmt.Sprintf("%s/%d at %d: %s=%s", r.Topic, r.Partition, r.Timestamp.UnixMilli(), describe(r.Key), describe(r.Value))
		for _, header := range r.Headers {
			line += fmt.Sprintf(" %s:%s", header.Key, describe(header.Value))
		}
		lines = append(lines, line)
	}
	return lines
}

// sameRecords compares the topics of two clusters, and counts the records.
func sameRecords(ctx context.Context, copied, original *cluster.Cluster, topics []string) (count int, _ error) {
	for _, topic := range topics {
		got, gotErr := readAll(ctx, copied, topic)
		want, wantErr := readAll(ctx, original, topic)
		if err := errors.Join(gotErr, wantErr); err != nil {
			return 0, err
		}
		lines := describeRecords(want, topic == prices)
		if err := sameItems("record", describeRecords(got, topic == prices), lines); err != nil {
			return 0, fmt.Errorf("%s: %w", topic, err)
		}
		count += len(lines)
	}
	return count, nil
}

func isMirrorMakers(topic string) bool {
	return strings.HasSuffix(topic, ".internal") || topic == "heartbeats"
}

// describeCatalog lists a cluster's ACLs, and the shapes and own configs of its topics.
// It leaves out those of MirrorMaker's own that have enough replicas.
func describeCatalog(ctx context.Context, admin *kadm.Client) (lines []string, _ error) {
	topics, err := admin.ListTopics(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(topics, func(name string, topic kadm.TopicDetail) bool {
		return isMirrorMakers(name) && topic.Partitions.NumReplicas() == cluster.Size
	})
	configs, err := admin.DescribeTopicConfigs(ctx, topics.Names()...)
	if err != nil {
		return nil, err
	}
	for _, described := range configs {
		partitions := topics[described.Name].Partitions
		lines = append(lines, fmt.Sprintf("%s has %d partitions of %d replicas", described.Name, len(partitions), partitions.NumReplicas()))
		for _, config := range described.Configs {
			if slices.Contains(copiedConfigs, config.Key) && config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				lines = append(lines, fmt.Sprintf("%s has %s=%s", described.Name, config.Key, config.MaybeValue()))
			}
		}
	}
	found, err := admin.DescribeACLs(ctx, kadm.NewACLs().AnyResource().Allow().AllowHosts().Deny().DenyHosts().Operations().ResourcePatternType(kadm.ACLPatternAny))
	for _, result := range found {
		err = errors.Join(err, result.Err)
		for _, acl := range result.Described {
			lines = append(lines, fmt.Sprintf("ACL %v", acl))
		}
	}
	slices.Sort(lines)
	return lines, err
}
