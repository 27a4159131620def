package kafka

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/quorlog/quorlog/internal/secure"
)

// A Listener is one of the ports on which a server takes clients.
type Listener struct {
	// Listener's connections have already shaken hands, if Security encrypts.
	net.Listener
	// Name is the same on every node. A client is told the addresses that nodes advertise under it.
	Name     string
	Security secure.Mode
}

// certificateUser is secure.User, or "" if the listener takes no certificates.
func (c *connection) certificateUser() (name string, until time.Time) {
	stream, encrypted := c.socket.(interface{ ConnectionState() tls.ConnectionState })
	if !encrypted || !c.listener.Security.TakesCertificates() {
		return "", time.Time{}
	}
	return secure.User(stream.ConnectionState())
}
