package kafka_test

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/fuzztest"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

func TestConnectionsAreLimitedByOpenFilesAndByMemory(t *testing.T) {
	fewFiles, littleMemory := usualLimits(), usualLimits()
	fewFiles.openFiles, littleMemory.Connections = 4*15, 16*20<<10
	for _, limits := range []rigLimits{fewFiles, littleMemory} {
		withRigWithin(t, limits, func(_ *testing.T, r *rig) {
			var last *wire
			for range 15 {
				last = r.dial()
				last.wantServed()
			}
			r.dial().wantClosed()
			last.Close()
			synctest.Wait()
			r.dial().wantServed()
		})
	}
}

func TestAHalfSentConnectionMakesWayForANewOne(t *testing.T) {
	limits := usualLimits()
	limits.openFiles = 4 * 2
	withRigWithin(t, limits, func(_ *testing.T, r *rig) {
		idle, halfSent := r.dial(), r.dial()
		idle.wantServed()
		halfSent.sendInBackground(halfSent.frames(largeProduce(1000))[:500])
		r.dial().wantClosed()
		time.Sleep(2500 * time.Millisecond)
		r.dial().wantServed()
		halfSent.wantClosed()
		r.dial().wantClosed()
		idle.wantServed()
	})
}

func TestANarrowConnectionHasFewerRequestsInFlight(t *testing.T) {
	limits := usualLimits()
	limits.Connections = 100 << 10
	withRigWithin(t, limits, func(t *testing.T, r *rig) {
		w := r.dial()
		w.sendInBackground(w.frames(slices.Repeat([]kmsg.Request{withAcks(0, largeProduce(5000))}, 100)...))
		if synctest.Wait(); len(r.produces) < 64 || len(r.produces) > 64+1 { // The writer may have taken one from the queue.
			t.Fatalf("%d produces are in flight", len(r.produces))
		}
		r.finish(100, time.Millisecond)
		r.wantMemoryBack()
	})
}

func TestTheOldestStrangerMakesWayAndNoneTakesFromTheBudgets(t *testing.T) {
	limits := usualLimits()
	limits.openFiles, limits.security = 4*4*2, secure.SASL
	withRigWithin(t, limits, func(t *testing.T, r *rig) {
		oldest, deaf := r.dial(), r.dial()
		deaf.sendInBackground(bytes.Repeat(deaf.frames(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: string(make([]byte, 7000))}), 100))
		r.wantMemoryBack()
		began := time.Now()
		r.dial().wantServed()
		wantEqual(t, "the newcomer's wait", time.Since(began), time.Second)
		oldest.wantClosed()
	})
}

func TestARequestMustFitTheNodesMemory(t *testing.T) {
	limits := usualLimits()
	limits.Request = 100 << 10
	withRigWithin(t, limits, func(_ *testing.T, r *rig) {
		r.read = serveNothing
		r.dial().fetch(fetchRequest(12, anyTopic, 0, make([]int64, 199)...))
		for _, request := range []kmsg.Request{
			&kmsg.SyncGroupRequest{GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberAssignment: make([]byte, limits.Request)}}},
			produceRequest(9, anyTopic, make([][]byte, 201)...), fetchRequest(12, anyTopic, 0, make([]int64, 200)...),
		} {
			w := r.dial()
			w.sendInBackground(w.frames(request))
			w.wantClosed()
		}
		r.wantMemoryBack()
	})
}

func TestAProduceAboveTheNodesMemoryIsTakenAsFarAsItFits(t *testing.T) {
	limits := usualLimits()
	limits.Request = 300 << 10
	sized := func(kib int) []byte { return sequencedBatch(7, 0, int32(kib), strings.Repeat("x", kib<<10)) }
	withRigWithin(t, limits, func(t *testing.T, r *rig) {
		w := r.dial()
		for _, version := range []int16{3, 9, 13} {
			request := produceRequest(version, anyTopic, sized(100), sized(101), sized(102), sized(5000), nil, sized(1))
			request.Topics = append(request.Topics, produceRequest(version, service.TopicRef{Name: "other", ID: [16]byte{1}}, sized(2)).Topics...)
			w.sendInBackground(w.frames(request))
			produce := r.entered()[0]
			wantEqual(t, "a batch that fits", bytes.Equal(produce.Writes[1].Batch, sized(101)), true)
			wantEqual(t, "the sequence of one that does not", produce.Writes[2].Sent.Sequence, 102)
			produce.Done()
			topics := receive[*kmsg.ProduceResponse](w, request).Topics
			answers := slices.Concat(topics[0].Partitions, topics[1].Partitions)
			for i, want := range []*kerr.Error{nil, nil, kerr.NotEnoughReplicas, kerr.MessageTooLarge, kerr.InvalidRecord, kerr.NotEnoughReplicas, kerr.NotEnoughReplicas} {
				wantCode(t, fmt.Sprint("batch ", i), answers[i].ErrorCode, want)
			}
		}
		w.wantServed()
		r.wantMemoryBack()

		frame := new(wire).frames(largeProduce(2 * limits.Request))
		for _, change := range []int{-1000, 1 << 20} { // The frame ends within its batch, or long after its last field.
			w, wrong := r.dial(), append(slices.Clone(frame), make([]byte, max(change, 0))...)
			binary.BigEndian.PutUint32(wrong, uint32(len(frame)-4+change))
			w.sendInBackground(wrong)
			w.wantClosed()
		}
		wantEqual(t, "malformed ones that entered", len(r.entered()), 0)
		r.wantMemoryBack()
	})
}

func TestACountAllocatesNothingUntilItsItemsHaveArrived(t *testing.T) {
	const count = 1 << 20
	// The count is within what is left of the frame, but the first name is not.
	frame := append(new(wire).frames(&kmsg.DescribeGroupsRequest{}), bytes.Repeat([]byte{0x7f}, 2*count)...)
	binary.BigEndian.PutUint32(frame[len(frame)-2*count-4:], count)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	withRig(t, func(t *testing.T, r *rig) {
		fuzztest.WantAllocationBelow(t, 3*len(frame), func() {
			w := r.dial()
			w.sendBytes(frame)
			w.wantClosed()
		})
	})
}

func clusterOf(partitions int) service.Cluster {
	return service.Cluster{Topics: []service.Topic{{TopicRef: anyTopic, Partitions: make([]service.Partition, partitions)}}}
}

func TestDescriptionsThatAreNeverReadStayInTheBudget(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const partitions, answerBytes = 10_000, 200_000
		r.describe = func() service.Cluster { return clusterOf(partitions) }
		for range 30 {
			r.dial().send(&kmsg.MetadataRequest{Version: 1})
		}
		synctest.Wait()
		if _, _, used := r.server.UsedBytes(); used < rigBudgetBytes/2 || used > 2*rigBudgetBytes+answerBytes {
			t.Fatalf("responses hold %d bytes", used)
		}
		w := r.dial()
		w.send(&kmsg.MetadataRequest{Version: 1})
		_ = w.SetReadDeadline(time.Now().Add(30 * stallTime))
		if _, err := io.CopyN(io.Discard, w, 18*partitions); err != nil {
			t.Fatal(err)
		}
	})
}

// An idleEngine runs at once what it is given.
type idleEngine struct{ kafka.Backend }

func (idleEngine) WithGroups(f func(*group.Node)) bool {
	f(nil)
	return true
}

func TestFewDescriptionsAreBuiltAtOnceButOnesThatWaitHoldUpNone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var begun atomic.Int32
		elected := make(chan struct{})
		defer close(elected)
		r.Backend, r.describe = idleEngine{}, func() service.Cluster {
			begun.Add(1)
			<-elected
			return clusterOf(1)
		}
		for range 30 {
			r.dial().send(&kmsg.MetadataRequest{Version: 1})
		}
		synctest.Wait()
		wantEqual(t, "descriptions at first", begun.Load(), 8)
		time.Sleep(20 * time.Millisecond)
		wantEqual(t, "descriptions soon after", begun.Load(), 30)
	})
}

func TestASmallFetchPassesAMobOfLargeOnes(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const small = 50_000
		large := make([]byte, 400_000)
		r.read = func(fetch *service.Fetch) { fetch.Reads[0].Batches = [][]byte{large[fetch.Reads[0].Offset:]} }
		for range 100 {
			r.dial().send(fetchRequest(12, anyTopic, 0, 0))
		}
		synctest.Wait()
		began := time.Now()
		wantEqual(t, "bytes fetched", len(r.dial().fetch(fetchRequest(12, anyTopic, 0, int64(len(large)-small))).RecordBatches), small)
		if waited := time.Since(began); waited > 2*time.Second {
			t.Fatalf("it waited %v", waited)
		}
	})
}

func TestFetchesThatAreNeverReadLeaveMemoryForProducers(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.read = serveNothing
		for range 20 {
			deaf := r.dial()
			deaf.sendInBackground(bytes.Repeat(deaf.frames(fetchRequest(12, anyTopic, 0, 0)), 1000))
		}
		r.wantMemoryBack()
	})
}

func TestSmallRequestsShareTheAllowanceWhileTheBudgetIsFull(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		hog, modest := r.dial(), r.dial()
		hog.sendInBackground(bytes.Repeat(hog.frames(largeProduce(200_000)), 20))
		r.entered()
		modest.sendInBackground(bytes.Repeat(modest.frames(smallProduce()), 5))
		wantEqual(t, "small produces in flight", len(r.entered()), 5)
	})
}

func TestATLSClientIsToldThatThePortIsPlain(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		err := tls.Client(r.dial(), &tls.Config{ServerName: "node"}).Handshake()
		if _, told := errors.AsType[tls.RecordHeaderError](err); !told {
			t.Fatalf("got %v", err)
		}
	})
}

func TestLargeResponsesThatAreNeverReadDelayNoSmallOne(t *testing.T) {
	limits := usualLimits()
	limits.Responses = 8 << 20
	withRigWithin(t, limits, func(t *testing.T, r *rig) {
		r.read = serveOneBatch(1 << 20)
		for range 10 {
			r.dial().send(fetchRequest(12, anyTopic, 0, 0))
		}
		synctest.Wait()
		r.read = serveOneBatch(50_000)
		began := time.Now()
		r.dial().fetch(fetchRequest(12, anyTopic, 0, 0))
		wantEqual(t, "the wait", time.Since(began), 0)
	})
}

func TestFramesThatHaveArrivedDoNotWaitForOneThatHasOverdrawn(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		frame := new(wire).frames(withAcks(0, largeProduce(600_000)))
		prompt, slow := r.dial(), r.dial()
		for _, w := range []*wire{prompt, slow} {
			w.sendBytes(frame)
			r.finish(1, time.Millisecond)
		}
		prompt.sendBytes(frame[:len(frame)-1])
		slow.sendBytes(frame[:len(frame)-1])
		prompt.sendBytes(frame[len(frame)-1:])
		wantEqual(t, "produces", len(r.entered()), 1)
	})
}
