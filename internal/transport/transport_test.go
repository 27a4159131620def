package transport

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	for name, option := range map[string]func(*Config){"tcp": func(*Config) {}, "tls": withTLS(t, securetest.Dir(t, 2))} {
		t.Run(name, func(t *testing.T) {
			// The receiver waits at first, so that the socket fills in the
			// middle of a direct write and the rest has to be queued.
			hold, release := holdReceive()
			defer release()
			a, b := startNode(t, 1, option), startNode(t, 2, option, hold)
			connect(a, b)

			source := rand.NewChaCha8([32]byte{1})
			random, noise := rand.New(source), make([]byte, 1<<20)
			_, _ = source.Read(noise)
			var want [][]byte
			var parts [][]byte
			for i := range 6000 {
				parts = parts[:0]
				for range random.IntN(5) {
					size := random.IntN(1 << random.IntN(15))
					if i > 5700 && i%50 == 0 {
						size *= 30
					}
					parts = append(parts, noise[random.IntN(len(noise)-size):][:size])
				}
				want = append(want, bytes.Join(parts, nil))
				a.Send(2, parts)
				clear(parts)
			}
			release()
			if got := b.awaitFrames(len(want)); !slices.EqualFunc(got, want, bytes.Equal) {
				t.Fatal("the frames that arrived differ from those sent")
			}
		})
	}
}

func TestConcurrentSendersKeepTheirOwnOrder(t *testing.T) {
	a, b := startNode(t, 1), startNode(t, 2)
	connect(a, b)
	var senders sync.WaitGroup
	for sender := range byte(4) {
		senders.Go(func() {
			for i := range byte(250) {
				a.Send(2, [][]byte{{sender}, {i}, make([]byte, int(i)*300)})
			}
		})
	}
	senders.Wait()
	var next [4]byte
	for _, frame := range b.awaitFrames(1000) {
		if frame[1] != next[frame[0]] || len(frame) != 2+int(frame[1])*300 {
			t.Fatalf("sender %d: got frame %d of %d bytes, want frame %d", frame[0], frame[1], len(frame), next[frame[0]])
		}
		next[frame[0]]++
	}
}

func TestLargestFrameArrivesAndALargerOneIsDropped(t *testing.T) {
	a, b := startNode(t, 1), startNode(t, 2)
	connect(a, b)
	part := bytes.Repeat([]byte("01234567"), 1<<17)
	largest := slices.Repeat([][]byte{part}, MaxFrameBytes/len(part))
	a.Send(2, append(text("x"), largest...))
	a.awaitWarning("over the limit")
	a.Send(2, largest)
	got := b.awaitFrames(1)[0]
	if len(got) != MaxFrameBytes || bytes.Count(got, part) != len(largest) {
		t.Fatalf("got a frame of %d bytes that differs from the one sent", len(got))
	}
}

func TestSendDropsWholeFramesWhenThePeerDoesNotRead(t *testing.T) {
	hold, release := holdReceive()
	defer release()
	a, b := startNode(t, 1), startNode(t, 2, func(cfg *Config) {
		receive := cfg.Receive
		cfg.Receive = func(from raft.NodeID, frame []byte) { receive(from, fmt.Append(nil, len(frame))) }
	}, hold)
	connect(a, b)
	const size, sent = 1 << 20, 400
	frame := [][]byte{make([]byte, size)}
	for range sent {
		a.Send(2, frame)
	}
	release()
	b.await("the queue drain", func() bool {
		a.Send(2, nil)
		return len(b.frames) > 0 && string(b.frames[len(b.frames)-1]) == "0"
	})
	arrived := 0
	for _, length := range b.awaitFrames(1) {
		if string(length) == fmt.Sprint(size) {
			arrived++
		} else if string(length) != "0" {
			t.Fatalf("got a frame of %s bytes", length)
		}
	}
	if arrived < maxQueueBytes/size-1 || arrived > 2*maxQueueBytes/size+16 {
		t.Fatalf("%d of %d frames arrived, want one or two queues' worth", arrived, sent)
	}
}

func TestCloseDeliversWhatIsQueuedAndThenThePeerIsLost(t *testing.T) {
	a, b := startNode(t, 1), startNode(t, 2)
	connect(a, b)
	for range 4 {
		a.Send(2, [][]byte{make([]byte, 2*maxDirectBytes)})
	}
	a.Close()
	b.await("four frames and then the loss", func() bool {
		return len(b.frames) == 4 && b.events[len(b.events)-1] == "lost 1"
	})
	if got := a.history(); !slices.Equal(got, []string{"connected 2"}) {
		t.Errorf("the closing node saw %q", got)
	}
}

func TestLostFollowsFramesThatWereStillBeingDelivered(t *testing.T) {
	hold, release := holdReceive()
	defer release()
	a, b := startNode(t, 1), startNode(t, 2, hold)
	connect(a, b)
	a.Send(2, text("last words"))
	a.Close()
	b.awaitEvent("lost 1", 1)
	release()
	b.awaitEvent("lost 1", 2)
	if got, want := b.history(), []string{"connected 1", "lost 1", "frame 1", "lost 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusedDialsAreOneLossUntilThePeerIsFound(t *testing.T) {
	a, gone := startNode(t, 1), startNode(t, 2)
	gone.Close()
	a.list(gone)
	a.await("three refused dials", func() bool { return strings.Count(a.log.String(), "no connection") >= 3 })
	a.Send(2, text("dropped"))

	moved := startNode(t, 2)
	connect(a, moved)
	a.Send(2, text("kept"))
	if got := moved.awaitFrames(1); string(got[0]) != "kept" {
		t.Errorf("got %q first", got[0])
	}
	if got, want := a.history(), []string{"lost 2", "connected 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if strings.Contains(a.logged(), "WARN") {
		t.Errorf("a peer that is down was worth a warning:\n%s", a.logged())
	}
}

func TestUnlistedNodeIsDialledBackOnlyWhileItCalls(t *testing.T) {
	a, b := startNode(t, 1), startNode(t, 2)
	connect(a, b)
	b.Send(1, text("hello"))
	a.awaitFrames(1)
	a.list()
	a.awaitEvent("lost 2", 1)
	b.awaitEvent("lost 1", 1)
	// Neither has been closed, so their senders end only by retiring.
	a.senders.Wait()
	b.senders.Wait()
}

func TestSmallSendDoesNotAllocate(t *testing.T) {
	hold, release := holdReceive()
	defer release()
	a, b := startNode(t, 1), startNode(t, 2, hold)
	connect(a, b)
	parts := [][]byte{make([]byte, 20), make([]byte, maxCopyBytes)}
	if n := testing.AllocsPerRun(20, func() { a.Send(2, parts) }); n != 0 {
		t.Errorf("Send allocates %v times", n)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, size := range []int{100, 16 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			answered, ack := make(chan struct{}), text("ack")
			var echo *node
			sender := startNode(b, 1, func(cfg *Config) { cfg.Receive = func(raft.NodeID, []byte) { answered <- struct{}{} } })
			echo = startNode(b, 2, func(cfg *Config) { cfg.Receive = func(raft.NodeID, []byte) { echo.Send(1, ack) } })
			connect(sender, echo)
			frame := [][]byte{make([]byte, size)}
			b.SetBytes(int64(size))
			for b.Loop() {
				sender.Send(2, frame)
				<-answered
			}
		})
	}
}
