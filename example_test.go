package quorlog_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"sync/atomic"

	"github.com/quorlog/quorlog"
)

// A counter adds up the lengths of its commands.
type counter struct{ total atomic.Int64 }

func (c *counter) Apply(_ uint64, command []byte) ([]byte, error) {
	return fmt.Append(nil, c.total.Add(int64(len(command)))), nil
}

func (c *counter) Snapshot() (func(io.Writer) error, error) {
	total := c.total.Load()
	return func(w io.Writer) error {
		_, err := fmt.Fprint(w, total)
		return err
	}, nil
}

func (c *counter) Restore(_ uint64, snapshot io.Reader) error {
	var total int64
	_, err := fmt.Fscan(snapshot, &total)
	c.total.Store(total)
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Three nodes in one process: a write on one, and a linearizable read on another.
func Example() {
	ctx := context.Background()
	peers, listeners := map[int]string{}, map[int]net.Listener{}
	for id := 1; id <= 3; id++ {
		listeners[id] = must(net.Listen("tcp", "127.0.0.1:0"))
		peers[id] = listeners[id].Addr().String()
	}
	groups, counters := map[int]*quorlog.Group{}, map[int]*counter{}
	for id := range peers {
		node := must(quorlog.Open(quorlog.Config{ID: id, InMemory: true, Peers: peers, Listener: listeners[id]}))
		defer node.Close()
		counters[id] = &counter{}
		groups[id] = must(node.Group("counter", counters[id]))
	}

	fmt.Printf("%s\n", must(groups[2].Propose(ctx, []byte("hello"))))
	if err := groups[3].Barrier(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(counters[3].total.Load())
	// Output:
	// 5
	// 5
}

func ExampleGroup_ProposeOnce() {
	node := must(quorlog.Open(quorlog.Config{ID: 1, InMemory: true}))
	defer node.Close()
	group := must(node.Group("counter", &counter{}))

	for range 2 {
		fmt.Printf("%s\n", must(group.ProposeOnce(context.Background(), "request-17", []byte("hello"))))
	}
	// Output:
	// 5
	// 5
}

func ExampleGroup_Entries() {
	ctx := context.Background()
	node := must(quorlog.Open(quorlog.Config{ID: 1, InMemory: true}))
	defer node.Close()
	group := must(node.Group("events", &counter{}, quorlog.RetainLog()))

	group.ProposeAsync(ctx, []byte("first"))
	last := group.ProposeAsync(ctx, []byte("second"))
	for entry, err := range group.Entries(ctx, 0) {
		if fmt.Printf("%s\n", must(entry, err).Command); entry.Index == last.Index() {
			break
		}
	}
	// Output:
	// first
	// second
}

func ExampleGroup_Leaders() {
	node := must(quorlog.Open(quorlog.Config{ID: 1, InMemory: true}))
	defer node.Close()
	group := must(node.Group("counter", &counter{}))

	for leadership := range group.Leaders(context.Background()) {
		if leadership.Leading {
			fmt.Println("node", leadership.Leader, "leads")
			break
		}
	}
	// Output: node 1 leads
}

func ExampleNode_Import() {
	ctx := context.Background()
	node := must(quorlog.Open(quorlog.Config{ID: 1, InMemory: true}))
	defer node.Close()

	if err := node.Import(ctx, "counter", bytes.NewBufferString("100")); err != nil {
		log.Fatal(err)
	}
	group := must(node.Group("counter", &counter{}, quorlog.JoinOnly()))
	fmt.Printf("%s\n", must(group.Propose(ctx, []byte("hello"))))
	// Output: 105
}
