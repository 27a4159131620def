package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/compat/golang"
)

const (
	// sampleSize fills one of kafka-go's batches for each partition, so that it does not linger.
	sampleSize, samplePartitions = 300, 3
	sampleTimeout                = 30 * time.Second
)

// franzCodecs is indexed as codecs is.
var franzCodecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

// codecs returns the first so many of all the codecs.
func (b basics) codecs() []string {
	if b.client == "kafkajs" {
		return codecs[:2] // The others are plug-ins.
	}
	return codecs
}

// sampleRecords returns records that differ in their timestamps, which go back as well as forth. Keys and values are null, empty and binary.
func sampleRecords(label string) []*kgo.Record {
	records := make([]*kgo.Record, sampleSize)
	for i := range records {
		r := &kgo.Record{
			Key:       fmt.Appendf(nil, "key\xff%d", i%17),
			Value:     fmt.Appendf(nil, "%s\x00\xfe%d%s", label, i, strings.Repeat(" and so on", 20+i%9)),
			Timestamp: firstTimestamp.Add(time.Duration(i*7%sampleSize) * 1001 * time.Millisecond),
		}
		switch i % 10 {
		case 1:
			r.Key = nil
		case 2:
			r.Key = []byte{}
		case 3:
			r.Value = nil
		case 4:
			r.Value = []byte{}
		case 5:
			r.Headers = []kgo.RecordHeader{{Key: "twice", Value: []byte{0, 0xff}}, {Key: "twice", Value: []byte(label)}, {Key: "empty", Value: []byte{}}}
		}
		records[i] = r
	}
	return records
}

// produce has the client write with each of its codecs, and franz-go read.
func (b basics) produce(ctx context.Context) error {
	for _, codec := range b.codecs() {
		topic := "produced-" + codec
		// The first write creates its topic, which every client but kafka-go asks for by default.
		if codec != "none" || b.client == "kafka-go" {
			if err := b.brokers.CreateTopic(ctx, topic, samplePartitions, nil); err != nil {
				return err
			}
		}
		written := golang.FormatRecords(sampleRecords(codec))
		setting := strings.Replace(codec, "none", "default", 1)
		if _, err := b.driver.call(fmt.Sprint("produce ", topic, " ", setting, " ", strings.Join(written, " "))); err != nil {
			return err
		}
		var stored storedBatches
		read, err := b.readAll(ctx, topic, sampleSize, &stored)
		if err == nil {
			err = sameInEachPartition(written, read)
		}
		if err == nil && codec != "none" {
			err = stored.compressedWith(codec)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", codec, err)
		}
	}
	return nil
}

// outlive has an idempotent producer go on in a new topic of the same name. It then starts at a later
// sequence than 0, as one does that a partition has forgotten, and must get through by retrying.
func (b basics) outlive(ctx context.Context) error {
	const topic = "reborn"
	if !b.can("send") {
		return nil
	}
	fill := func(values ...string) error {
		err := b.brokers.CreateTopic(ctx, topic, 1, nil)
		for _, value := range values {
			if err == nil {
				_, err = b.driver.call("send " + topic + " " + value)
			}
		}
		return err
	}
	want := []string{"three", "four"}
	if err := errors.Join(fill("one", "two"), b.brokers.DeleteTopic(ctx, topic), fill(want...)); err != nil {
		return err
	}
	read, err := b.readAll(ctx, topic, len(want), new(storedBatches))
	var values []string
	for _, r := range read {
		values = append(values, string(r.Value))
	}
	if err == nil && !slices.Equal(values, want) {
		return fmt.Errorf("the new topic holds %q, not %q", values, want)
	}
	return err
}

// readAll waits for so many records, since kafka-go does not, and returns all that the topic then holds.
func (b basics) readAll(ctx context.Context, topic string, count int, stored *storedBatches) (read []*kgo.Record, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(b.brokers.Brokers...), kgo.ConsumeTopics(topic), kgo.WithHooks(stored))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	for held := int64(count); int64(len(read)) < held; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("after %d records: %w", len(read), err)
		}
		read = append(read, fetches.Records()...)
		ends, err := kadm.NewClient(consumer).ListEndOffsets(ctx, topic)
		if err = errors.Join(err, ends.Error()); err != nil {
			return nil, err
		}
		var sum int64
		ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
		held = max(held, sum)
	}
	return read, nil
}

// sameInEachPartition checks that each record was read once, and that each partition has its own in the order written.
func sameInEachPartition(written []string, read []*kgo.Record) error {
	next, seen := map[int32]int{}, map[int]bool{}
	for i, word := range golang.FormatRecords(read) {
		r, position := read[i], slices.Index(written, word)
		switch {
		case position < 0:
			return fmt.Errorf("partition %d has %.200s at offset %d, which was not written", r.Partition, word, r.Offset)
		case seen[position] || position < next[r.Partition]:
			return fmt.Errorf("partition %d has record %d at offset %d, again or out of order", r.Partition, position, r.Offset)
		}
		next[r.Partition], seen[position] = position+1, true
	}
	if len(read) != len(written) {
		return fmt.Errorf("wrote %d records and read %d", len(written), len(read))
	}
	return nil
}

// consume has the client read what franz-go writes with each codec, as a group with its default timings and commits. A second
// consumer must go on where the first left. Then the client looks at that group, which is the cluster's only one, and deletes it.
func (b basics) consume(ctx context.Context) error {
	const topic, group = "consumed", "readers"
	if err := b.brokers.CreateTopic(ctx, topic, 1, nil); err != nil {
		return err
	}
	total := 0
	for _, round := range []string{"first", "second"} {
		var written []string
		for i, codec := range b.codecs() {
			records := sampleRecords(round + codec)
			producer, err := kgo.NewClient(kgo.SeedBrokers(b.brokers.Brokers...), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(franzCodecs[i]))
			if err != nil {
				return err
			}
			err = producer.ProduceSync(ctx, records...).FirstErr()
			if producer.Close(); err != nil {
				return err
			}
			if b.client == "kafka-go" {
				nullEmptyFields(records)
			}
			written = append(written, golang.FormatRecords(records)...)
		}
		total += len(written)
		read, err := b.driver.call(fmt.Sprint("consume ", topic, " ", group, " ", len(written)))
		if err != nil {
			return err
		}
		if err := sameLines([]byte(strings.Join(written, "\n")+"\n"), []byte(strings.Join(read, "\n")+"\n")); err != nil {
			return fmt.Errorf("the %s consumer: %w", round, err)
		}
	}
	return errors.Join(
		b.expect("groups", group),
		b.expect("group "+group, "empty"),
		b.expect("offsets "+group, topic+":0:"+strconv.Itoa(total)),
		b.expect("delete-group "+group),
		b.expectError("delete-group "+group, kerr.GroupIDNotFound),
	)
}

// nullEmptyFields changes records to what kafka-go's Reader makes of them.
func nullEmptyFields(records []*kgo.Record) {
	null := func(data []byte) []byte { return append([]byte(nil), data...) }
	for _, r := range records {
		r.Key, r.Value = null(r.Key), null(r.Value)
		for i, header := range r.Headers {
			r.Headers[i].Value = null(header.Value)
		}
	}
}
