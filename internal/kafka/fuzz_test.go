package kafka_test

import (
	"encoding/binary"
	"io"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/fuzztest"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// filledRequests returns a request for each served version, with every field set and two items in every array.
func filledRequests() []kmsg.Request {
	requests := kafka.ServedRequests()
	for _, request := range requests {
		version := request.GetVersion()
		fill(reflect.ValueOf(request).Elem())
		request.SetVersion(version)
	}
	return requests
}

func fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[kmsg.Tags]():
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case kind == reflect.Array:
		fill(v.Index(0))
		fill(v.Index(1))
	case kind == reflect.String:
		v.SetString("topic")
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestEveryServedRequestIsSkimmedToItsEnd(t *testing.T) {
	for _, request := range append(filledRequests(), kafka.ServedRequests()...) {
		encoded := request.AppendTo(nil)
		if _, left, err := kafka.Skim(request, encoded); err != nil || left != 0 {
			t.Errorf("%T version %d: %d bytes are left: %v", request, request.GetVersion(), left, err)
		}
	}
	items, _, _ := kafka.Skim(fetchRequest(12, anyTopic, 0), fetchRequest(12, anyTopic, 0, 1, 2, 3).AppendTo(nil))
	wantEqual(t, "the items of a topic and three partitions", items, 4)
}

// stoppedNode is a backend that has every method, and refuses at once.
func stoppedNode(f *testing.F) kafka.Backend {
	node, err := service.Start(host.Config{Engine: engine.Options{Store: store.Options{FS: vfs.NewMemory(), Node: 1}}}, service.Broker{ID: 1}, 0)
	if err == nil {
		err = node.Host().Close()
	}
	if err != nil {
		f.Fatal(err)
	}
	return node
}

// FuzzRequests sends bytes down a connection. They must take memory only in proportion
// to their number, give it all back, and get whole responses in the order of the requests.
func FuzzRequests(f *testing.F) {
	for _, request := range filledRequests() {
		f.Add(new(wire).frames(request), true)
	}
	for key := kmsg.Key(operator.DescribeNodes); key <= kmsg.Key(operator.CountCommits); key++ {
		request := &operator.Request{Header: operator.Header{API: key}, Question: []byte(`{"topic":"t","partition":1}`), Batches: plainBatch("a")}
		f.Add(new(wire).frames(request), true)
	}
	f.Add(new(wire).frames(&kmsg.ApiVersionsRequest{Version: 3}, produceRequest(13, anyTopic, plainBatch("a"), nil), fetchRequest(13, anyTopic, 0, 0)), false)
	node := stoppedNode(f)
	f.Fuzz(func(t *testing.T, frames []byte, oneFrame bool) {
		if oneFrame && len(frames) >= 4 {
			frames = append(binary.BigEndian.AppendUint32(nil, uint32(len(frames)-4)), frames[4:]...)
		}
		withRig(t, func(t *testing.T, r *rig) {
			close(r.creations)
			r.Backend, r.read = node, serveNothing
			w, responses := r.dial(), make(chan []byte, 1)
			// A batch may be decompressed, which FuzzBatches bounds.
			limit := 1024 * len(frames)
			if len(frames) > 100 {
				limit += 32 << 20
			}
			fuzztest.WantAllocationBelow(t, limit, func() {
				w.sendInBackground(frames)
				go func() { all, _ := io.ReadAll(w); responses <- all }()
				for entered := r.entered(); len(entered) > 0; entered = r.entered() {
					for _, produce := range entered {
						produce.Done()
					}
				}
				w.Close()
				synctest.Wait()
			})
			if all := <-responses; len(frames) < 4 || !secure.IsHello(frames[:4]) {
				wantInOrder(t, frames, all)
			}
			r.wantMemoryBack()
		})
	})
}

func serveNothing(*service.Fetch) {}

// wantInOrder checks that each response is whole, and answers a request that came after the last one's.
func wantInOrder(t *testing.T, requests, responses []byte) {
	next := func(frames *[]byte, idAt int) (id uint32, whole bool) {
		b := *frames
		if len(b) < idAt+4 || int64(binary.BigEndian.Uint32(b)) > int64(len(b)-4) {
			return 0, false
		}
		*frames = b[4+binary.BigEndian.Uint32(b):]
		return binary.BigEndian.Uint32(b[idAt:]), true
	}
	for len(responses) > 0 {
		answered, whole := next(&responses, 4)
		for asked := ^answered; whole && asked != answered; {
			asked, whole = next(&requests, 8)
		}
		if !whole {
			t.Fatalf("response %d is cut short, or answers no request", answered)
		}
	}
}
