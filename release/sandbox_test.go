//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// gateway is the test's own address on the bridge. The network has no way out.
var gateway = netip.MustParseAddr("192.0.2.1")

func inSandbox() bool { return os.Getenv(scratchVariable) != "" }

// sandboxed runs the test again in new user, network, mount and process namespaces, and calls body there.
// So fixed ports, paths and names are real, and every process ends with the test.
func sandboxed(t *testing.T, body func(source, *network)) {
	if inSandbox() {
		body(buildOnce(t), newNetwork(t))
		return
	}
	t.Parallel()
	buildOnce(t)
	cmd := exec.Command("unshare", "--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc",
		os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), scratchVariable+"="+scratch, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if log, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(log), "--- PASS: "+t.Name()) {
		t.Fatalf("in namespaces from unshare: %v\n%s", err, log)
	}
}

// A network is a bridge and a name server.
type network struct {
	t    *testing.T
	last netip.Addr
	// search is the hosts' list of domains in which to look for a name.
	search []string

	mu sync.Mutex
	// names has the address of each host that goes by a name.
	names map[string]map[string]netip.Addr
}

// newNetwork fixes the bridge's hardware address, which would otherwise change as hosts come and go.
func newNetwork(t *testing.T) *network {
	run(t, "", "sh", "-ec", fmt.Sprintf(`
		mount -t tmpfs tmpfs /run
		ip link set lo up
		ip link add name switch address 02:00:00:00:00:01 up type bridge
		ip address add %s/24 dev switch`, gateway))
	n := &network{t: t, last: gateway, names: map[string]map[string]netip.Addr{}}
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(gateway, 53)))
	must(t, err)
	go n.serveNames(socket)
	return n
}

// attach makes a network namespace with an address that no host has had, and names it after that.
func (n *network) attach() netip.Addr {
	n.last = n.last.Next()
	run(n.t, "", "sh", "-ec", fmt.Sprintf(`
		ip netns add %[1]s
		ip link add name %[1]s up master switch type veth peer name eth0 netns %[1]s
		nsenter --net=/run/netns/%[1]s sh -ec 'ip link set lo up; ip link set eth0 up; ip address add %[1]s/24 dev eth0'`, n.last))
	return n.last
}

// detach leaves an address silent, and its names unknown.
func (n *network) detach(address netip.Addr, host string) {
	run(n.t, "", "ip", "link", "delete", "dev", address.String())
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, hosts := range n.names {
		delete(hosts, host)
	}
}

func (n *network) publish(c *container, names ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range names {
		if n.names[name] == nil {
			n.names[name] = map[string]netip.Addr{}
		}
		n.names[name][c.hostname] = c.address
	}
}

func (n *network) lookUp(name string) (addresses []netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, address := range n.names[strings.TrimSuffix(name, ".")] {
		addresses = append(addresses, address)
	}
	return addresses
}

func (n *network) serveNames(socket *net.UDPConn) {
	for buffer := make([]byte, 1500); ; {
		size, asker, err := socket.ReadFromUDP(buffer)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(buffer[:size]) != nil || len(m.Questions) != 1 {
			continue
		}
		question := m.Questions[0]
		m.Response, m.Authoritative, m.RecursionAvailable, m.RCode = true, true, true, dnsmessage.RCodeNameError
		for _, address := range n.lookUp(question.Name.String()) {
			if m.RCode = dnsmessage.RCodeSuccess; question.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address.As4()}})
			}
		}
		if answer, err := m.Pack(); err == nil {
			_, _ = socket.WriteToUDP(answer, asker)
		}
	}
}

// forward publishes a port of whichever host has the name, as a container engine's proxy does.
func (n *network) forward(from, name, port string) {
	if address, err := netip.ParseAddrPort(from); err != nil || !address.Addr().IsLoopback() {
		n.t.Fatalf("a port without TLS is published on %q, which is not loopback", from)
	}
	listener, err := net.Listen("tcp", from)
	must(n.t, err)
	relay := func(outside net.Conn) {
		defer outside.Close()
		for _, address := range n.lookUp(name) {
			if inside, err := net.Dial("tcp", net.JoinHostPort(address.String(), port)); err == nil {
				go func() { _, _ = io.Copy(inside, outside); inside.Close() }()
				_, _ = io.Copy(outside, inside)
			}
		}
	}
	go func() {
		for outside, err := listener.Accept(); err == nil; outside, err = listener.Accept() {
			go relay(outside)
		}
	}()
}
