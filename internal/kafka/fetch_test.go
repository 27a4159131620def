package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/service"
)

func TestFetchAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 3)
	large := strings.Repeat("L", 100_000)
	w.wantWritten(topic, plainBatch("a"), 0)
	w.wantWritten(topic, plainBatch("b", large), 1)
	w.wantWritten(topic, plainBatch("c"), 3)
	w.eachVersion(kmsg.Fetch, func(version int16) {
		response := ask[*kmsg.FetchResponse](w, fetchRequest(version, topic, time.Minute, 2, 0, 1, 0))
		wantEqual(t, "session", response.SessionID, 0)
		partitions := make(map[int32]kmsg.FetchResponseTopicPartition)
		for _, answered := range response.Topics {
			for _, partition := range answered.Partitions {
				partitions[partition.Partition] = partition
			}
		}
		wantEqual(t, "from the batch that holds the offset", fetchedValues(t, partitions[0]) == "b"+large+"c", true)
		wantEqual(t, "ends", [2]int64{partitions[0].HighWatermark, partitions[0].LastStableOffset}, [2]int64{4, 4})
		wantEqual(t, "an empty partition", fetchedValues(t, partitions[1]), "")
		wantCode(t, "past the end", partitions[2].ErrorCode, kerr.OffsetOutOfRange)
		wantCode(t, "no such partition", partitions[3].ErrorCode, kerr.UnknownTopicOrPartition)
		absent := service.TopicRef{Name: "absent", ID: [16]byte{1}}
		wantCode(t, "no such topic", w.fetch(fetchRequest(version, absent, time.Minute, 0)).ErrorCode, unknownTopic(version >= 13))
	})
	wantCode(t, "a negative offset", w.fetch(fetchRequest(12, topic, time.Minute, -5)).ErrorCode, kerr.OffsetOutOfRange)
}

func TestOnlyTheFirstBatchMayExceedTheLimits(t *testing.T) {
	w, topic := startTopic(t, 3)
	for _, value := range []string{"a", "b"} {
		ask[*kmsg.ProduceResponse](w, produceRequest(9, topic, plainBatch(value), plainBatch(value), plainBatch(value)))
	}
	size := int32(len(plainBatch("a")))
	for limits, want := range map[[2]int32]string{
		{1, 1 << 20}:        ",a,",
		{1 << 20, 1}:        ",a,",
		{1 << 20, size}:     ",a,a",
		{3 * size, 1 << 20}: ",ab,a",
	} {
		request := fetchRequest(12, topic, 0, 2, 0, 0)
		request.MaxBytes = limits[0]
		for i := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].PartitionMaxBytes = limits[1]
		}
		var got []string
		for _, partition := range ask[*kmsg.FetchResponse](w, request).Topics[0].Partitions {
			got = append(got, fetchedValues(t, partition))
		}
		wantEqual(t, fmt.Sprint("with limits ", limits), strings.Join(got, ","), want)
	}
}

func TestALongPollEndsWithEnoughBytesOrItsTime(t *testing.T) {
	c := startCluster(t, 1)
	writer, reader := c.dial(1), c.dial(1)
	topic := writer.createTopic(1)

	const wait = 100 * time.Millisecond
	start := time.Now()
	wantEqual(t, "nothing written", fetchedValues(t, reader.fetch(fetchRequest(12, topic, wait, 0))), "")
	wantEqual(t, "waited", time.Since(start) >= wait*9/10, true)

	request := fetchRequest(12, topic, time.Minute, 0)
	request.MinBytes = int32(3 * len(plainBatch("a")))
	reader.send(request)
	for i, value := range []string{"a", "b", "c"} {
		writer.wantWritten(topic, plainBatch(value), int64(i))
	}
	wantEqual(t, "enough written", fetchedValues(t, receive[*kmsg.FetchResponse](reader, request).Topics[0].Partitions[0]), "abc")
}

func TestListOffsetsAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 1)
	wantEqual(t, "the end of nothing", w.listOffset(7, topic, service.Latest).Offset, 0)
	wantEqual(t, "the latest time of nothing", w.listOffset(7, topic, service.MaxTimestamp).Offset, -1)
	for i, timestamp := range []int64{1000, 3000, 2000} {
		w.wantWritten(topic, batchtest.New(-1, -1, -1, timestamp, nil, nil, nil), int64(3*i))
	}
	epoch := w.describe(topic).Partitions[0].LeaderEpoch
	w.eachVersion(kmsg.ListOffsets, func(version int16) {
		for timestamp, want := range map[int64][2]int64{
			service.Earliest: {0, -1}, service.Latest: {9, -1}, service.MaxTimestamp: {5, 3002},
			0: {0, 1000}, 1001: {1, 1001}, 2001: {3, 3000}, 3002: {5, 3002}, 3003: {-1, -1},
		} {
			got := w.listOffset(version, topic, timestamp)
			if timestamp == service.MaxTimestamp && version < 7 {
				wantCode(t, "the latest time", got.ErrorCode, kerr.UnsupportedVersion)
				continue
			}
			wantCode(t, "ListOffsets", got.ErrorCode, nil)
			wantEqual(t, fmt.Sprint("at ", timestamp), [2]int64{got.Offset, got.Timestamp}, want)
			if version >= 4 && got.Offset >= 0 {
				wantEqual(t, fmt.Sprint("epoch at ", timestamp), got.LeaderEpoch, epoch)
			}
		}
		wantCode(t, "no such topic", w.listOffset(version, service.TopicRef{Name: "absent"}, 0).ErrorCode, kerr.UnknownTopicOrPartition)
	})

	twice := listOffsetsRequest(7, topic, 0)
	twice.Topics = append(twice.Topics, twice.Topics...)
	wantCode(t, "a partition twice", ask[*kmsg.ListOffsetsResponse](w, twice).Topics[0].Partitions[0].ErrorCode, kerr.InvalidRequest)
}
