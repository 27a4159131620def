package writers

import (
	"errors"
	"log"
	"net"
)

// ErrOneGroup is how a system that has one group refuses more.
var ErrOneGroup = errors.New("this system has one group")

// Loopback returns the two ends of a TCP connection, for a system that has no transport of its own.
func Loopback() (dialled, accepted net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if dialled, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	accepted, err = listener.Accept()
	return dialled, accepted, err
}

// Forever starts a loop that ends only by failing, which ends the program.
func Forever(loop func() error) {
	go func() { log.Fatal(loop()) }()
}
