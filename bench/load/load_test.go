package load

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const topic = "t"

var smallLoad = Spec{RecordBytes: 100, Partitions: 3, Connections: 2, BatchBytes: 2048, WindowBytes: 8192, Duration: 100 * time.Millisecond}

func fakeBroker(t *testing.T, partitions int) *kfake.Cluster {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(int32(partitions), topic))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return broker
}

func TestALoadIsDurableUncompressedAndReadsBack(t *testing.T) {
	broker := fakeBroker(t, smallLoad.Partitions)
	broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		produce := request.(*kmsg.ProduceRequest)
		for _, partition := range produce.Topics[0].Partitions {
			var batch kmsg.RecordBatch
			err := batch.ReadFrom(partition.Records)
			if err != nil || produce.Acks != -1 || batch.ProducerID < 0 || batch.Attributes != 0 || len(partition.Records) > smallLoad.BatchBytes {
				t.Errorf("acks %d, producer %d, attributes %d, %d bytes, error %v",
					produce.Acks, batch.ProducerID, batch.Attributes, len(partition.Records), err)
			}
		}
		return nil, nil, false
	})
	result, err := Produce(t.Context(), broker.ListenAddrs(), topic, smallLoad, nil)
	if err != nil {
		t.Fatal(err)
	}
	if measured := result.PerSecond * smallLoad.Duration.Seconds(); measured >= float64(result.Records) {
		t.Errorf("the rate counts %.0f of %d records, though the first and the last fall outside the measured time", measured, result.Records)
	}
	if err := result.Verify(t.Context(), broker.ListenAddrs(), topic); err != nil {
		t.Error(err)
	}
}

func TestWhatIsReadAfterTheMeasuredTimeIsNotCounted(t *testing.T) {
	brokers := fakeBroker(t, smallLoad.Partitions).ListenAddrs()
	result, err := Produce(t.Context(), brokers, topic, smallLoad, nil)
	if err != nil {
		t.Fatal(err)
	}
	for left, want := range map[time.Duration]int64{0: 0, time.Hour: result.Records} {
		if got, err := result.VerifyAndCount(t.Context(), brokers, topic, time.Now().Add(left)); got != want || err != nil {
			t.Errorf("with %v left: counted %d records, %v; want %d", left, got, err, want)
		}
	}
}

func TestAnOpenLoopChargesAStallToEveryRecordThatFellDueInIt(t *testing.T) {
	const stall = 200 * time.Millisecond
	spec := smallLoad
	spec.Partitions, spec.Connections, spec.Rate, spec.Tail = 1, 1, 1000, true
	broker := fakeBroker(t, spec.Partitions)
	requests := 0
	broker.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if requests++; requests == 2 { // The first is the write before the load.
			time.Sleep(stall)
		}
		return nil, nil, false
	})
	result, err := Produce(t.Context(), broker.ListenAddrs(), topic, spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, latencies := range map[string][]time.Duration{"acknowledged": result.Latencies, "received": result.TailLatencies} {
		if len(latencies) != 100 || slices.Min(latencies) < stall-spec.Duration || slices.Max(latencies) < stall {
			t.Errorf("%s after %v; want 100 records, all of which waited out the stall", name, latencies)
		}
	}
}

func TestCancellingEndsALoadThatIsNeverAnswered(t *testing.T) {
	broker := fakeBroker(t, smallLoad.Partitions)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	broker.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		cancel()
		return nil, nil, true
	})
	if _, err := Produce(ctx, broker.ListenAddrs(), topic, smallLoad, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestVerifyNoticesWhatABrokerGetsWrong(t *testing.T) {
	values := newPayloads(100, false)
	a, b, c := values.value(0), values.value(1), values.value(2)
	damaged := slices.Clone(b)
	damaged[99] ^= 1
	acknowledged := &Result{Records: 3, payloads: values, partitions: make([]tally, 1)}
	for id := range 3 {
		acknowledged.partitions[0].add(int64(id), uint32(id))
	}

	for name, test := range map[string]struct {
		stored [][]byte
		want   string
	}{
		"loss":      {[][]byte{a, b}, "ends at offset 2"},
		"duplicate": {[][]byte{a, b, c, c}, "ends at offset 4"},
		"swap":      {[][]byte{a, c, b}, "not at their acknowledged offsets"},
		"damage":    {[][]byte{a, damaged, c}, "offset 1 holds a value that was never written"},
	} {
		t.Run(name, func(t *testing.T) {
			brokers := fakeBroker(t, 1).ListenAddrs()
			client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(topic))
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			for _, value := range test.stored {
				if err := client.ProduceSync(t.Context(), kgo.SliceRecord(value)).FirstErr(); err != nil {
					t.Fatal(err)
				}
			}
			if err := acknowledged.Verify(t.Context(), brokers, topic); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}
