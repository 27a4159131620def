package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	nodes        = 3
	election     = 150 * time.Millisecond
	nodeVariable = "KV_TEST_NODE"
)

// TestMain lets the test binary stand in for the command, so that nodes can be killed.
func TestMain(m *testing.M) {
	if os.Getenv(nodeVariable) != "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // it ends when the test does, however that is
			os.Exit(1)
		}()
		main()
	}
	m.Run()
}

// A node is one process of the command. It reaches each other node through a proxy of its own.
type node struct {
	peer, http string
	args       []string
	process    *exec.Cmd
	log        bytes.Buffer
	isolated   atomic.Bool
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// freeAddresses are below the ports that the system hands out, so nothing takes
// one by chance while its node is down.
func freeAddresses(t *testing.T, count int) (addresses []string) {
	for port := 10000 + os.Getpid()%1000*20; len(addresses) < count; port++ {
		if port > 32000 {
			t.Fatal("no port is free")
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			addresses = append(addresses, listener.Addr().String())
			_ = listener.Close()
		}
	}
	return addresses
}

func startCluster(t *testing.T) []*node {
	cluster, addresses := make([]*node, nodes), freeAddresses(t, 2*nodes)
	for i := range cluster {
		cluster[i] = &node{peer: addresses[2*i], http: addresses[2*i+1]}
	}
	for i, n := range cluster {
		n.args = []string{"-id", strconv.Itoa(i + 1), "-dir", t.TempDir(), "-http", n.http, "-election", election.String()}
		for _, other := range cluster {
			if other == n {
				n.args = append(n.args, n.peer)
			} else {
				n.args = append(n.args, proxy(t, n, other))
			}
		}
		n.start(t)
		t.Cleanup(func() {
			if n.kill(t); t.Failed() {
				t.Logf("node %d:\n%s", i+1, &n.log)
			}
		})
	}
	return cluster
}

func (n *node) start(t *testing.T) {
	n.process = exec.Command(os.Args[0], n.args...)
	n.process.Env, n.process.Stderr = append(os.Environ(), nodeVariable+"=1"), &n.log
	if _, err := n.process.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := n.process.Start(); err != nil {
		t.Fatal(err)
	}
}

func (n *node) kill(t *testing.T) {
	_ = n.process.Process.Kill() // Wait says how it ended
	if err := n.process.Wait(); n.process.ProcessState.ExitCode() > 0 || strings.Contains(n.log.String(), "DATA RACE") {
		t.Errorf("a node failed by itself: %v", err)
	}
}

// proxy holds bytes back, in silence, while either end is isolated.
func proxy(t *testing.T, from, to *node) string {
	listener := listen(t)
	relay := func(dst, src net.Conn) {
		defer dst.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := src.Read(buffer)
			for (from.isolated.Load() || to.isolated.Load()) && t.Context().Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
			if _, failure := dst.Write(buffer[:n]); err != nil || failure != nil {
				return
			}
		}
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", to.peer); err != nil {
				_ = near.Close()
			} else {
				go relay(near, far)
				go relay(far, near)
			}
		}
	}()
	return listener.Addr().String()
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

func (n *node) request(ctx context.Context, timeout time.Duration, method, path, body string) (status int, answer string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.http+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// insist repeats a request that is safe to repeat, until it succeeds.
func (n *node) insist(t *testing.T, method, path string) {
	t.Helper()
	var last error
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status, answer, err := n.request(t.Context(), 20*time.Second, method, path, "")
		if err == nil && status == http.StatusOK {
			return
		}
		last = fmt.Errorf("%d %s %w", status, answer, err)
	}
	t.Fatalf("%s %s: %v", method, path, last)
}
