package kafka

import (
	"crypto/tls"
	"net"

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

// certificateUser returns the common name in the client's verified certificate,
// or "" if it showed none or the listener takes none.
func (c *connection) certificateUser() string {
	stream, encrypted := c.socket.(interface{ ConnectionState() tls.ConnectionState })
	if !encrypted || !c.listener.Security.TakesCertificates() {
		return ""
	}
	return secure.User(stream.ConnectionState())
}
