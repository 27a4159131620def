package kafka_test

import (
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// uncachedNode has one partition of some values, which fetches must read from its disk.
func uncachedNode(t *testing.T, values []string) *service.Service {
	options := engine.Options{Store: store.Options{FS: vfs.NewMemory(), Node: 1}, Limits: engine.Limits{CacheBytes: 1}}
	node, err := service.Start(host.Config{Engine: options}, service.Broker{ID: 1}, 0)
	wantEqual(t, "start", err, nil)
	t.Cleanup(func() { wantEqual(t, "close", node.Host().Close(), nil) })
	wantEqual(t, "ready", node.Ready(t.Context(), 1), nil)
	wantEqual(t, "create", node.CreateTopics(t.Context(), []service.NewTopic{{Name: anyTopic.Name, Partitions: 1, Replicas: 1}}, false)[0].Err, nil)
	for _, value := range values {
		done, write := make(chan struct{}), service.Write{PartitionRef: service.PartitionRef{Topic: anyTopic}, Batch: plainBatch(value)}
		node.Produce(&service.Produce{Timeout: time.Minute, Done: func() { close(done) }, Writes: []service.Write{write}})
		<-done
	}
	return node
}

func TestAResponseThatWaitsForItsConsumerKeepsItsRecords(t *testing.T) {
	limits := usualLimits()
	limits.Responses = 64 << 20
	withRigWithin(t, limits, func(t *testing.T, r *rig) {
		var values []string
		for _, letter := range "abcdef" {
			values = append(values, strings.Repeat(string(letter), 600_000))
		}
		node := uncachedNode(t, values)
		r.read = func(fetch *service.Fetch) { wantEqual(t, "fetch", node.Fetch(t.Context(), fetch), nil) }
		at := func(offset int64) *kmsg.FetchRequest {
			request := fetchRequest(12, anyTopic, 0, offset)
			request.Topics[0].Partitions[0].PartitionMaxBytes = 1 << 20
			return request
		}
		slow, quick := r.dial(), r.dial()
		slow.fetch(at(0))
		slow.send(at(1))
		synctest.Wait()
		for offset := int64(2); offset < 6; offset++ {
			wantEqual(t, "the quick consumer has its record", fetchedValues(t, quick.fetch(at(offset))) == values[offset], true)
		}
		answer := receive[*kmsg.FetchResponse](slow, at(1)).Topics[0].Partitions[0]
		wantEqual(t, "the slow consumer has its record", fetchedValues(t, answer) == values[1], true)
	})
}

// The budget counts small batches once, as the response's own bytes.
func TestAResponseThatWaitsForItsConsumerDoesNotKeepWhatItHasCopied(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var original weak.Pointer[byte]
		r.read = func(fetch *service.Fetch) {
			small := plainBatch("small")
			original, fetch.Reads[0].Batches = weak.Make(&small[0]), [][]byte{small}
		}
		slow, request := r.dial(), fetchRequest(12, anyTopic, 0, 0)
		slow.send(request)
		synctest.Wait()
		runtime.GC()
		wantEqual(t, "the original is kept", original.Value() != nil, false)
		wantEqual(t, "the record", fetchedValues(t, receive[*kmsg.FetchResponse](slow, request).Topics[0].Partitions[0]), "small")
	})
}
