package kafka

import (
	"net"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/memory"
)

// The overload scenario has 5,532 connections that misbehave, and its other clients must still get in.
func TestSmallNodeHasRoomBesideFiveThousandConnections(t *testing.T) {
	plan, _ := memory.ForBroker(512 << 20)
	berths := newBerths(plan, 1<<20, 1)
	for open := range 5700 {
		if _, _, refusal := berths.take(false); refusal != "" {
			t.Fatalf("after %d connections: %s", open, refusal)
		}
	}
}

func TestKernelHoldsLittleForANarrowClientThatNeverReads(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	socket, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	narrow.fit(socket)
	narrow.fit(client)
	response := make([]byte, 2<<20)
	_ = socket.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
	if taken, _ := socket.Write(response); taken > len(response)/2 {
		t.Errorf("the kernel took %d bytes", taken)
	}
}
