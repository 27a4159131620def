package kafka_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

const rigBudgetBytes = 1 << 20

var anyTopic = service.TopicRef{Name: "topic"}

// A rig is a server on pipes and fake time, whose backend finishes things only
// when told to. It is for the orders of events that a real broker cannot be made
// to produce.
type rig struct {
	// Backend is nil: it stands for the calls that no test on a rig makes.
	kafka.Backend

	t      *testing.T
	server *kafka.Server

	// produces receives each Produce, and creations lets one CreateTopics end.
	produces  chan *service.Produce
	creations chan struct{}
	// read fills in a fetch. While it is nil, there are no records.
	read func(*service.Fetch)
	// recompression, if set, is every topic's.
	recompression controller.Recompression
	// describe answers Metadata. While it is nil, that fails.
	describe func() service.Cluster

	accepted chan net.Conn
	closed   chan struct{}
	close    func()

	mutex sync.Mutex
	// writes holds what the server passed to each Write.
	writes [][]byte
	parked int
}

type rigLimits struct {
	memory.Plan
	openFiles int
	security  secure.Mode
}

func usualLimits() rigLimits {
	l := rigLimits{Plan: memory.Ample(), openFiles: 1 << 20, security: secure.None}
	l.Arrivals, l.Requests, l.Responses = rigBudgetBytes, rigBudgetBytes, rigBudgetBytes
	return l
}

func withRig(t *testing.T, test func(*testing.T, *rig)) { withRigWithin(t, usualLimits(), test) }

func withRigWithin(t *testing.T, limits rigLimits, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{
			t:         t,
			produces:  make(chan *service.Produce, 2*kafka.MaxQueuedCalls),
			creations: make(chan struct{}),
			accepted:  make(chan net.Conn),
			closed:    make(chan struct{}),
		}
		r.close = sync.OnceFunc(func() { close(r.closed) })
		r.server = kafka.ServeWithin(r, limits.security, r, limits.Plan, limits.openFiles)
		// The bubble fails the test if any goroutine outlives this.
		defer r.server.Close()
		test(t, r)
	})
}

func (r *rig) dial() *wire {
	client, server := net.Pipe()
	r.accepted <- spiedConn{server, r}
	return newWire(r.t, client)
}

// entered returns the produces that have reached the backend since the last call.
func (r *rig) entered() (produces []*service.Produce) {
	synctest.Wait()
	for len(r.produces) > 0 {
		produces = append(produces, <-r.produces)
	}
	return produces
}

func (r *rig) wantMemoryBack() {
	r.t.Helper()
	synctest.Wait()
	if arrivals, requests, responses := r.server.UsedBytes(); arrivals != 0 || requests != 0 || responses != 0 {
		r.t.Fatalf("%d bytes of arrivals, %d of requests and %d of responses are still held", arrivals, requests, responses)
	}
}

func (r *rig) observe() (writes [][]byte, parked int) {
	synctest.Wait()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.writes, r.parked
}

func (r *rig) record(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
}

func (*rig) Guard() *access.Guard { return access.NewGuard(access.NewPolicy(), nil, nil) }

func (r *rig) Recompression(service.TopicRef) (controller.Recompression, bool) {
	return r.recompression, r.recompression.MaxBatchBytes > 0
}

func (r *rig) Produce(produce *service.Produce) { r.produces <- produce }

func (r *rig) CreateTopics(ctx context.Context, topics []service.NewTopic, _ bool) []service.CreatedTopic {
	select {
	case <-r.creations:
	case <-ctx.Done():
	}
	return make([]service.CreatedTopic, len(topics))
}

func (r *rig) Fetch(ctx context.Context, fetch *service.Fetch) error {
	if r.read != nil {
		r.read(fetch)
		return nil
	}
	r.record(func() { r.parked++ })
	defer r.record(func() { r.parked-- })
	select {
	case <-time.After(fetch.MaxWait):
	case <-ctx.Done():
	}
	return nil
}

func (*rig) DeleteTopics(_ context.Context, topics []service.TopicRef) []service.DeletedTopic {
	return make([]service.DeletedTopic, len(topics))
}

func (r *rig) Describe(context.Context, service.ClusterQuery) (service.Cluster, error) {
	if r.describe == nil {
		return service.Cluster{}, net.ErrClosed
	}
	return r.describe(), nil
}

func (*rig) NewProducerID(context.Context) (int64, error)             { return 0, net.ErrClosed }
func (*rig) ListOffsets(context.Context, []service.OffsetQuery) error { return net.ErrClosed }
func (*rig) EpochEnds(context.Context, []service.EpochQuery) error    { return net.ErrClosed }

func (r *rig) Accept() (net.Conn, error) {
	select {
	case conn := <-r.accepted:
		return conn, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

func (r *rig) Close() error   { r.close(); return nil }
func (r *rig) Addr() net.Addr { return nil }

type spiedConn struct {
	net.Conn
	rig *rig
}

func (c spiedConn) Write(bytes []byte) (int, error) {
	c.rig.record(func() { c.rig.writes = append(c.rig.writes, bytes) })
	return c.Conn.Write(bytes)
}
