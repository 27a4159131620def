package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/batch"
)

// An addresser completes each record from the flags, and checks it against the topic.
type addresser struct {
	cmd       *cobra.Command
	topic     string
	key       []byte
	headers   []kgo.RecordHeader
	partition int32 // of every record, or anyPartition
	byKey     bool
	hasher    kgo.TopicPartitioner
	remarked  map[string]bool

	// ensureTopic sets these.
	partitions, maxBatchBytes int
	needsKeys                 bool
}

func (o *produceOptions) newAddresser(cmd *cobra.Command, topic string) (*addresser, error) {
	a := &addresser{
		cmd: cmd, topic: topic, partition: anyPartition, byKey: o.byKey, remarked: map[string]bool{},
		hasher: kgo.StickyKeyPartitioner(nil).ForTopic(topic), // hashes as the Java client does
	}
	if cmd.Flags().Changed("partition") {
		if a.partition = o.partition; o.partition < 0 || o.byKey {
			return nil, errors.New("--partition takes a number from 0, and no --by-key")
		}
	}
	if cmd.Flags().Changed("key") {
		a.key = append([]byte{}, o.key...)
	}
	for _, header := range o.headers {
		name, value, found := strings.Cut(header, "=")
		if !found {
			return nil, fmt.Errorf("--header: %q is not NAME=VALUE", header)
		}
		a.headers = append(a.headers, kgo.RecordHeader{Key: name, Value: append([]byte{}, value...)})
	}
	return a, nil
}

func (a *addresser) ensureTopic(ctx context.Context, admin *kadm.Client) error {
	detail, err := lookUpTopic(ctx, admin, a.topic)
	summary := summarize(detail)
	if errors.Is(err, missingTopicError(a.topic)) && a.partition <= 0 {
		var created bool
		if summary, created, err = createTopic(ctx, admin, a.topic, brokerDefault, brokerDefault, true); created {
			note(a.cmd, "created %v", summary)
		}
	}
	if err != nil {
		return err
	}
	a.partitions, a.maxBatchBytes = summary.Partitions, defaultBatchBytes
	configs, err := configStatuses(admin.DescribeTopicConfigs(ctx, a.topic))
	if err != nil && !errors.As(err, new(*kerr.Error)) { // after a refusal, the broker judges the size
		return err
	}
	for _, config := range configs {
		if limit, err := strconv.Atoi(config.Value); err == nil && config.Name == "max.message.bytes" {
			a.maxBatchBytes = min(limit, batch.MaxBytes)
		} else if config.Name == "cleanup.policy" {
			a.needsKeys = strings.Contains(config.Value, "compact")
		}
	}
	return checkPartition(a.topic, max(a.partition, 0), a.partitions)
}

// remark notes each thing once.
func (a *addresser) remark(at place, what string) {
	if !a.remarked[what] {
		a.remarked[what] = true
		note(a.cmd, "%v %s", at, what)
	}
}

func (a *addresser) address(at place, r *kgo.Record) error {
	if r.Headers = append(r.Headers, a.headers...); r.Key == nil {
		r.Key = a.key
	}
	switch {
	case batchBytes(r) > a.maxBatchBytes:
		return tooLong(at, a.maxBatchBytes)
	case r.Key == nil && a.needsKeys:
		return fmt.Errorf("%v has no key, which compacted topic %q needs: give it one, or use --key-separator or --key", at, a.topic)
	case a.partition != anyPartition:
		r.Partition = a.partition
	case r.Partition == anyPartition || a.byKey:
		if r.Partition = 0; r.Key != nil {
			r.Partition = int32(a.hasher.Partition(r, a.partitions))
		}
	case int(r.Partition) < a.partitions:
	case a.partitions == 1: // which keeps each key's records together and in order
		r.Partition = 0
		a.remark(at, "names a partition that the topic lacks, so all records go to its only one")
	default:
		return fmt.Errorf("%v is for partition %d, and topic %q has only %d: add more with 'quorlog topic alter', or give --by-key",
			at, r.Partition, a.topic, a.partitions)
	}
	return nil
}
