package kafka_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/service"
)

const stallTime = (kafka.StallSeconds + 1) * time.Second

func largeProduce(size int) *kmsg.ProduceRequest {
	return produceRequest(9, anyTopic, plainBatch(strings.Repeat("x", size)))
}

// finish completes produces as they enter, until there have been count.
func (r *rig) finish(count int, within time.Duration) {
	r.t.Helper()
	deadline := time.After(within)
	for i := range count {
		select {
		case produce := <-r.produces:
			produce.Done()
		case <-deadline:
			r.t.Fatalf("only %d of %d produces entered", i, count)
		}
	}
}

func TestAClaimedSizeTakesNoMemory(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		for range 100 {
			w := r.dial()
			frame := w.frames(smallProduce())
			binary.BigEndian.PutUint32(frame, 100<<20)
			w.sendBytes(frame)
		}
		r.wantMemoryBack()
	})
}

func TestASlowBackendHoldsProducersBackAndLosesNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const count, size = 40, 200_000
		w := r.dial()
		w.sendInBackground(bytes.Repeat(w.frames(withAcks(0, largeProduce(size))), count))
		time.Sleep(3 * stallTime)
		if _, used, _ := r.server.UsedBytes(); used > rigBudgetBytes+2*size || len(r.produces) > rigBudgetBytes/size+1 {
			t.Fatalf("%d produces hold %d bytes", len(r.produces), used)
		}
		r.dial().wantServed()
		r.finish(count, time.Millisecond)
		r.wantMemoryBack()
	})
}

func TestRecompressedBatchesAreHeldToTheBudget(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const connections, each, size = 8, 5, 300_000
		r.recompression.MaxBatchBytes = 2 * size
		small := compressed(t, kgo.GzipCompression(), plainBatch(strings.Repeat("x", size)))
		for range connections {
			w := r.dial()
			w.sendInBackground(bytes.Repeat(w.frames(withAcks(0, produceRequest(9, anyTopic, small))), each))
		}
		time.Sleep(3 * stallTime)
		if _, used, _ := r.server.UsedBytes(); used < size || used > rigBudgetBytes+2*size || len(r.produces) > rigBudgetBytes/size+2 {
			t.Fatalf("%d produces hold %d bytes", len(r.produces), used)
		}
		r.finish(connections*each, time.Millisecond)
		r.wantMemoryBack()
	})
}

func TestHalfReadFramesDoNotDeadlock(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		const count = 8
		frame := new(wire).frames(withAcks(0, largeProduce(2*rigBudgetBytes)))
		resume := make(chan struct{})
		for range count {
			w := r.dial()
			go func() {
				_, _ = w.Write(frame[:100_000])
				<-resume
				_, _ = w.Write(frame[100_000:])
			}()
		}
		synctest.Wait()
		close(resume)
		r.finish(count, time.Millisecond)
		r.wantMemoryBack()
	})
}

func TestHalfSentFramesYieldOnlyWhenMemoryIsShort(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		frame := new(wire).frames(withAcks(0, largeProduce(700_000)))
		// The first frame of a connection grows, and the second is trusted.
		stalled := []*wire{r.dial(), r.dial()}
		for _, w := range slices.Concat(stalled, stalled) {
			w.sendBytes(frame[:len(frame)-1])
			time.Sleep(2 * stallTime)
			w.sendBytes(frame[len(frame)-1:])
			r.finish(1, time.Millisecond)
		}
		for _, w := range stalled {
			w.sendBytes(frame[:len(frame)-1])
		}
		r.dial().sendInBackground(frame)
		r.finish(1, stallTime+time.Second)
		stalled[0].wantClosed()
		r.wantMemoryBack()
	})
}

func TestACrowdOfHalfSentFramesStarvesNoOne(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		const crowd = 40
		frame := new(wire).frames(withAcks(0, largeProduce(700_000)))
		established := r.dial()
		established.sendBytes(frame)
		r.finish(1, time.Millisecond)

		resume := make(chan struct{})
		for range crowd {
			w := r.dial()
			go func() {
				_, _ = w.Write(frame[:60_000])
				<-resume
				_, _ = w.Write(frame[60_000 : len(frame)-1])
			}()
		}
		synctest.Wait()
		close(resume)
		synctest.Wait()
		established.sendInBackground(frame)
		r.finish(1, time.Millisecond)

		// A newcomer with a smaller frame does not wait for them, and one with as large a frame keeps its place.
		r.dial().sendInBackground(new(wire).frames(withAcks(0, largeProduce(200_000))))
		r.finish(1, time.Millisecond)
		r.dial().sendInBackground(frame)
		r.finish(1, crowd*2/3*stallTime)
	})
}

func TestLongPollsEndEarlyWhenMemoryIsShort(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		for range 2 {
			r.dial().send(fetchRequest(12, anyTopic, time.Minute, make([]int64, 1000)...))
			synctest.Wait()
		}
		r.dial().sendInBackground(new(wire).frames(withAcks(0, largeProduce(500_000))))
		r.finish(1, 2*time.Second)
	})
}

func TestAClientThatNeverReadsYieldsItsRequests(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.read = func(*service.Fetch) {}
		deaf := r.dial()
		deaf.sendInBackground(bytes.Repeat(deaf.frames(fetchRequest(12, anyTopic, time.Minute, make([]int64, 1000)...)), 10))
		synctest.Wait()
		r.dial().sendInBackground(new(wire).frames(withAcks(0, largeProduce(500_000))))
		r.finish(1, stallTime+2*time.Second)
		deaf.wantClosed()
		r.wantMemoryBack()
	})
}

func serveOneBatch(size int) func(*service.Fetch) {
	batch := make([]byte, size)
	return func(fetch *service.Fetch) { fetch.Reads[0].Batches = [][]byte{batch} }
}

func TestConsumersThatNeverReadYieldTheirResponses(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const size = 400_000
		r.read = serveOneBatch(size)
		for range 5 {
			r.dial().send(fetchRequest(12, anyTopic, 0, 0))
			synctest.Wait()
		}
		if _, _, used := r.server.UsedBytes(); used < 2*size || used > rigBudgetBytes+size {
			t.Fatalf("responses hold %d bytes", used)
		}
		wantEqual(t, "bytes fetched", len(r.dial().fetch(fetchRequest(12, anyTopic, 0, 0)).RecordBatches), size)
	})
}

func TestASlowConsumerIsNotAStalledOne(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const size, bytesPerSecond = 4 * rigBudgetBytes, 256 << 10
		r.read = serveOneBatch(size)
		w := r.dial()
		w.send(fetchRequest(12, anyTopic, 0, 0))
		for range size / bytesPerSecond {
			time.Sleep(time.Second)
			if _, err := io.CopyN(io.Discard, w, bytesPerSecond); err != nil {
				t.Fatal(err)
			}
		}
		w.Close()
		r.wantMemoryBack()
	})
}
