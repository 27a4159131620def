package kafka_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/service"
)

func smallProduce() *kmsg.ProduceRequest { return produceRequest(9, anyTopic, plainBatch("value")) }

func TestProducesEnterAtOnceAndAreAnsweredInOrderInOneWrite(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		w := r.dial()
		for _, value := range []string{"a", "b", "c"} {
			w.send(produceRequest(9, anyTopic, plainBatch(value)))
		}
		entered := r.entered()
		wantEqual(t, "produces in flight", len(entered), 3)
		for i, value := range slices.Backward([]string{"a", "b", "c"}) {
			writes, _ := r.observe()
			wantEqual(t, "writes before the first is done", len(writes), 0)
			wantEqual(t, "batch", string(entered[i].Writes[0].Batch), string(plainBatch(value)))
			entered[i].Writes[0].BaseOffset = int64(i)
			entered[i].Done()
		}
		for i := range int64(3) {
			wantEqual(t, "offset", receive[*kmsg.ProduceResponse](w, smallProduce()).Topics[0].Partitions[0].BaseOffset, i)
		}
		writes, _ := r.observe()
		wantEqual(t, "writes", len(writes), 1)
		r.wantMemoryBack()
	})
}

func TestOtherRequestsAndProducesWaitForEachOther(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		w, create := r.dial(), createRequest(7, "topic", 1, 1)
		w.send(smallProduce(), create, smallProduce())
		first := r.entered()
		wantEqual(t, "produces before the creation", len(first), 1)
		select {
		case r.creations <- struct{}{}:
			t.Fatal("the creation overtook a produce")
		default:
		}
		first[0].Done()
		receive[*kmsg.ProduceResponse](w, smallProduce())
		wantEqual(t, "produces during the creation", len(r.entered()), 0)
		r.creations <- struct{}{}
		receive[*kmsg.CreateTopicsResponse](w, create)
		wantEqual(t, "produces after the creation", len(r.entered()), 1)
	})
}

func TestAFullQueueStopsTheReader(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const count = kafka.MaxQueuedCalls + 100
		w := r.dial()
		w.sendInBackground(w.frames(slices.Repeat([]kmsg.Request{withAcks(0, smallProduce())}, count)...))
		entered := r.entered()
		if len(entered) > kafka.MaxQueuedCalls+1 {
			t.Fatalf("%d produces are in flight", len(entered))
		}
		for _, produce := range entered {
			produce.Done()
		}
		wantEqual(t, "produces in all", len(entered)+len(r.entered()), count)
	})
}

func TestAClosedConnectionEndsItsFetchButNotItsWrites(t *testing.T) {
	for _, behind := range []int{0, 3} {
		withRig(t, func(t *testing.T, r *rig) {
			w := r.dial()
			w.send(fetchRequest(12, anyTopic, time.Minute, 0))
			_, parked := r.observe()
			wantEqual(t, "parked fetches", parked, 1)
			w.send(slices.Repeat([]kmsg.Request{withAcks(0, smallProduce())}, behind)...)
			w.Close()
			entered := r.entered()
			_, parked = r.observe()
			wantEqual(t, "parked fetches after the close", parked, 0)
			wantEqual(t, "produces", len(entered), behind)
			for _, produce := range entered {
				produce.Done()
			}
			r.wantMemoryBack()
		})
	}
}

func TestAFetchRestsAsTheLastOneAskedButNotPastItsOwnWait(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.read = func(fetch *service.Fetch) { fetch.Rest = time.Second }
		w := r.dial()
		for _, step := range [][2]time.Duration{{time.Minute, 0}, {time.Minute, time.Second}, {time.Millisecond, time.Millisecond}, {0, 0}} {
			start := time.Now()
			w.fetch(fetchRequest(12, anyTopic, step[0], 0))
			wantEqual(t, "the rest", time.Since(start), step[1])
		}
	})
}

func TestAFetchWaitsItsTimeUnlessAProduceIsBehindIt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		w, fetch, start := r.dial(), fetchRequest(12, anyTopic, 9*time.Second, 0), time.Now()
		w.send(fetch, smallProduce())
		receive[*kmsg.FetchResponse](w, fetch)
		r.entered()[0].Done()
		receive[*kmsg.ProduceResponse](w, smallProduce())
		wantEqual(t, "wait with a produce behind", time.Since(start), 0)
		w.fetch(fetch)
		wantEqual(t, "wait alone", time.Since(start), 9*time.Second)
	})
}

func TestCloseDoesNotWaitForTheBackend(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		writer, reader, start := r.dial(), r.dial(), time.Now()
		writer.send(smallProduce())
		reader.send(fetchRequest(12, anyTopic, time.Minute, 0))
		entered := r.entered()
		wantEqual(t, "error", r.server.Close(), nil)
		wantEqual(t, "time to close", time.Since(start), 0)
		writer.wantClosed()
		reader.wantClosed()
		entered[0].Done()
	})
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		w := r.dial()
		for range 2 {
			time.Sleep((kafka.IdleSeconds - 1) * time.Second)
			w.wantServed()
		}
		time.Sleep(kafka.IdleSeconds * time.Second)
		w.wantClosed()
	})
}

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	for name, frame := range map[string]string{
		"negative size":       "\xff\xff\xff\xff",
		"empty":               "\x00\x00\x00\x00",
		"HTTP":                "GET / HTTP/1.1\r\n\r\n",
		"unknown API":         "\x00\x00\x00\x0a\x03\xe8\x00\x00\x00\x00\x00\x01\xff\xff",
		"Produce version 2":   "\x00\x00\x00\x0a\x00\x00\x00\x02\x00\x00\x00\x01\xff\xff",
		"Metadata version 99": "\x00\x00\x00\x0a\x00\x03\x00\x63\x00\x00\x00\x01\xff\xff",
		"huge Metadata":       "\x01\x00\x00\x00\x00\x03\x00\x01\x00\x00\x00\x01",
		"no client id":        "\x00\x00\x00\x08\x00\x12\x00\x00\x00\x00\x00\x01",
		"no Metadata body":    "\x00\x00\x00\x0a\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff",
		"no Produce body":     "\x00\x00\x00\x0a\x00\x00\x00\x03\x00\x00\x00\x01\xff\xff",
		"a billion topics":    "\x00\x00\x00\x16\x00\x00\x00\x03\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x40\x00\x00\x00",
		"too many partitions": string(new(wire).frames(produceRequest(9, anyTopic, make([][]byte, 1<<16+1)...))),
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				bad, good := r.dial(), r.dial()
				bad.sendBytes(append(bad.frames(smallProduce()), frame...))
				r.entered()[0].Done()
				receive[*kmsg.ProduceResponse](bad, smallProduce())
				bad.wantClosed()
				good.wantServed()
				r.wantMemoryBack()
			})
		})
	}
}

func TestAFrameIsUntouchedUntilItsProduceIsDone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		w := r.dial()
		value := func(i int) string { return strings.Repeat(string(rune('a'+i)), 100_000) }
		w.send(withAcks(0, produceRequest(9, anyTopic, plainBatch(value(0)))))
		held := r.entered()[0]
		for i := 1; i < 10; i++ {
			w.send(withAcks(0, produceRequest(9, anyTopic, plainBatch(value(i)))))
			later := r.entered()[0]
			if !bytes.Equal(later.Writes[0].Batch, plainBatch(value(i))) || !bytes.Equal(held.Writes[0].Batch, plainBatch(value(0))) {
				t.Fatalf("a batch changed at produce %d", i)
			}
			later.Done()
		}
	})
}

func TestErrorsAreFitForTheClient(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		w, long := r.dial(), *kerr.KafkaStorageError
		long.Description = strings.Repeat("é", 40_000)
		for version, want := range map[int16]*kerr.Error{3: kerr.NotLeaderForPartition, 8: kerr.KafkaStorageError} {
			request := produceRequest(version, anyTopic, plainBatch("value"))
			w.send(request)
			produce := r.entered()[0]
			produce.Writes[0].Err = &long
			produce.Done()
			wantCode(t, "a storage error", receive[*kmsg.ProduceResponse](w, request).Topics[0].Partitions[0].ErrorCode, want)
		}
	})
}

func TestAFailingBackendClosesTheConnectionUnlessARetryHelps(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		w := r.dial()
		wantCode(t, "InitProducerId", ask[*kmsg.InitProducerIDResponse](w, kmsg.NewPtrInitProducerIDRequest()).ErrorCode, kerr.CoordinatorLoadInProgress)
		w.send(kmsg.NewPtrMetadataRequest())
		w.wantClosed()
	})
}

func TestCloseDoesNotWaitForARequestToBeDecompressed(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	wantEqual(t, "encoder", err, nil)
	records := encoder.EncodeAll(batchtest.EncodeRecords(kmsg.Record{Value: make([]byte, 1<<20)}), nil)
	wantEqual(t, "encoder", encoder.Close(), nil)
	dense := batchtest.Encode(kmsg.RecordBatch{Magic: 2, Attributes: 4, ProducerID: -1, NumRecords: 1, Records: records})
	withRig(t, func(t *testing.T, r *rig) {
		// Time in the bubble stands still while the server works, so the test
		// can tell only by whether the request got to the backend.
		r.dial().send(produceRequest(9, anyTopic, slices.Repeat([][]byte{dense}, 60_000)...))
		wantEqual(t, "Close", r.server.Close(), nil)
		wantEqual(t, "produces that entered", len(r.entered()), 0)
	})
}
