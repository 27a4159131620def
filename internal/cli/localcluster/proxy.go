//go:build unix

package localcluster

import (
	"net"
	"sync"
)

// A LinkState is what a link does with its traffic.
type LinkState int

const (
	// Open carries it.
	Open LinkState = iota
	// Silent holds bytes and closes alike until the link opens, as TCP does
	// while its packets are dropped.
	Silent
	// Resetting resets every connection, old and new.
	Resetting
)

// A proxy carries one link.
type proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	state   LinkState
	sockets map[*net.TCPConn]bool
}

func startProxy(target string) (*proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, target: target, sockets: map[*net.TCPConn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			socket, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			p.running.Go(func() { p.carry(socket) })
		}
	})
	return p, nil
}

func (p *proxy) set(state LinkState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state = state; state == Resetting {
		for socket := range p.sockets {
			reset(socket)
		}
	}
	p.changed.Broadcast()
}

func (p *proxy) close() {
	p.listener.Close()
	p.set(Resetting)
	p.running.Wait()
}

func (p *proxy) carry(caller *net.TCPConn) {
	defer p.release(caller)
	if !p.admit(caller) {
		return
	}
	dialled, err := net.Dial("tcp", p.target)
	if err != nil {
		reset(caller)
		return
	}
	callee := dialled.(*net.TCPConn)
	defer p.release(callee)
	if p.admit(callee) {
		p.running.Go(func() { p.pump(caller, callee) })
		p.pump(callee, caller)
	}
}

// admit waits out a silence, and reports whether the socket may be used.
func (p *proxy) admit(socket *net.TCPConn) bool {
	p.mu.Lock()
	p.sockets[socket] = true
	p.mu.Unlock()
	if !p.passes() {
		reset(socket)
		return false
	}
	return true
}

func (p *proxy) release(socket *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sockets, socket)
	socket.Close()
}

// passes waits out a silence, and reports whether the link is open.
func (p *proxy) passes() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.state == Silent {
		p.changed.Wait()
	}
	return p.state == Open
}

func (p *proxy) pump(to, from *net.TCPConn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if !p.passes() {
			reset(to)
			return
		}
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func reset(socket *net.TCPConn) {
	_ = socket.SetLinger(0) // It fails only if the socket is closed already.
	socket.Close()
}
