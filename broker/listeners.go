package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

// Security says how a Kafka listener protects its clients and tells them apart.
type Security = secure.Mode

// The kinds of security. Those with TLS need [Config.Certs], and the others loopback or [Config.Insecure].
const (
	// SecurityTLS takes SASL or a client certificate.
	SecurityTLS = secure.TLS
	// SecurityTLSSASL takes only SASL.
	SecurityTLSSASL = secure.TLSSASL
	// SecurityTLSCertificate takes only a client certificate.
	SecurityTLSCertificate = secure.TLSCertificate
	// SecuritySASL takes SCRAM with no encryption.
	SecuritySASL = secure.SASL
	// SecurityNone has no encryption, and its clients are anonymous. They may do
	// anything, unless another of the node's listeners authenticates.
	SecurityNone = secure.None
)

// DefaultListener is the name of the listener that [Config.Listen] describes.
const DefaultListener = "default"

var listenerName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)

// A Listener is a port for Kafka clients. They are told the addresses that the
// nodes advertise under its name, so every node should have one of that name.
type Listener struct {
	// Name has up to 32 letters, digits, '_' and '-'. Case does not count.
	Name string
	// Listen, Advertise and Security are as in [Config].
	Listen, Advertise string
	Security          Security
}

var (
	// ErrExposed refuses a listener beyond loopback that lacks TLS.
	ErrExposed = errors.New("other machines could reach it with no encryption or authentication: " +
		"set Config.Certs and use TLS, or use a loopback address such as 127.0.0.1, or set Config.Insecure for a private test network")
	// ErrOpenToPeers refuses a node that has users and peers, but no certificates.
	ErrOpenToPeers = errors.New("any process that reaches it would be past the users and ACLs: " +
		"set Config.Certs, or set Config.Insecure for a test")
	// ErrNoCerts refuses a listener that has TLS on a node with no certificates.
	ErrNoCerts = errors.New("it has TLS, which needs Config.Certs")
	// ErrWasSecured is Ready's refusal to serve a cluster that has had users to everyone, merely because a setting was forgotten.
	ErrWasSecured = errors.New("this cluster has been secured, and the node would now let anyone in: " +
		"set Config.Certs or each listener's Security, which may be SecurityNone")
	// ErrNotAdvertised refuses a listener on all addresses, when nothing says which one others should dial.
	ErrNotAdvertised = errors.New("it stands for all addresses, so others need one to dial: advertise it")
)

// A ListenError reports an address that cannot be listened on.
type ListenError struct {
	// Role is "Kafka", "peer" or "HTTP".
	Role string
	// Listener names a Kafka listener.
	Listener string
	Address  string
	Err      error
}

func (e *ListenError) Error() string {
	return fmt.Sprintf("cannot listen on the %s address %q: %v", e.Role, e.Address, e.Err)
}

func (e *ListenError) Unwrap() error { return e.Err }

// kafkaListeners returns all of them, the default first, with their security filled in.
func (c Config) kafkaListeners() ([]Listener, error) {
	listeners := append([]Listener{{Name: DefaultListener, Listen: c.Listen, Advertise: c.Advertise, Security: c.Security}}, c.Listeners...)
	for i := range listeners {
		l := &listeners[i]
		l.Name, l.Security = strings.ToLower(l.Name), cmp.Or(l.Security, c.defaultSecurity())
		switch {
		case !listenerName.MatchString(l.Name):
			return nil, fmt.Errorf("%q cannot name a listener: use a letter, and then up to 31 letters, digits, '_' and '-'", l.Name)
		case slices.ContainsFunc(listeners[:i], func(other Listener) bool { return other.Name == l.Name }):
			return nil, fmt.Errorf("the node already has a listener named %q: give each its own name", l.Name)
		case l.Listen == "":
			return nil, fmt.Errorf("listener %q has no address", l.Name)
		case l.Security.Check() != nil:
			return nil, fmt.Errorf("listener %q: %w", l.Name, l.Security.Check())
		case l.Security.Encrypts() && c.Certs == "":
			return nil, &ListenError{Role: "Kafka", Listener: l.Name, Address: l.Listen, Err: ErrNoCerts}
		}
	}
	return listeners, nil
}

// defaultSecurity goes by what the node was given, and not by the address. So
// no port of a secured node is open unless it was asked to be.
func (c Config) defaultSecurity() Security {
	switch {
	case c.Certs != "":
		return SecurityTLS
	case c.Admin.Password != "":
		return SecuritySASL
	}
	return SecurityNone
}

// openByDefault reports whether a listener lets anyone in only because nothing was said.
func (c Config) openByDefault(listeners []Listener) bool {
	unsaid := c.Security == "" || slices.ContainsFunc(c.Listeners, func(l Listener) bool { return l.Security == "" })
	return unsaid && !c.Insecure && !c.hasUsers(listeners) && c.Certs == ""
}

// hasUsers reports whether any of the node's ports asks clients who they are.
func (c Config) hasUsers(listeners []Listener) bool {
	return c.Certs != "" && c.HTTP != "" || slices.ContainsFunc(listeners, func(l Listener) bool { return l.Security.Authenticates() })
}

// sockets are a node's open ports. Those that it does not need are nil.
type sockets struct {
	// kafka is in the order of listeners.
	kafka      []net.Listener
	listeners  []Listener
	peer, http net.Listener
}

// bind opens the ports that config asks for, or none.
func bind(config Config) (s *sockets, err error) {
	s = &sockets{}
	if s.listeners, err = config.kafkaListeners(); err != nil {
		return nil, err
	}
	listen := func(place ListenError, encrypted bool) (listener net.Listener) {
		if place.Address == "" || err != nil {
			return nil
		}
		if listener, place.Err = host.Listen(place.Address, encrypted || config.Insecure); place.Err != nil {
			if err = &place; errors.Is(place.Err, host.ErrNotLoopback) {
				place.Err = ErrExposed
			}
		} else if !encrypted && host.CheckLoopback(listener.Addr()) != nil && config.Logger != nil {
			config.Logger.Warn("other machines can reach a port that has no TLS", "role", place.Role, "address", listener.Addr())
		}
		return listener
	}
	for _, l := range s.listeners {
		s.kafka = append(s.kafka, listen(ListenError{Role: "Kafka", Listener: l.Name, Address: l.Listen}, l.Security.Encrypts()))
	}
	s.peer = listen(ListenError{Role: "peer", Address: config.PeerListen}, config.Certs != "")
	s.http = listen(ListenError{Role: "HTTP", Address: config.HTTP}, config.Certs != "")
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sockets) close() {
	if s == nil {
		return
	}
	for _, listener := range append([]net.Listener{s.peer, s.http}, s.kafka...) {
		if listener != nil {
			_ = listener.Close() // nothing was served on it
		}
	}
}

// peerAddress returns where other nodes are told to dial.
func (s *sockets) peerAddress(config Config) (string, error) {
	address := cmp.Or(config.PeerAdvertise, config.Peers[config.ID], boundAddress(config.PeerListen, s.peer, ""))
	if address == "" {
		return "", &ListenError{Role: "peer", Address: config.PeerListen, Err: ErrNotAdvertised}
	}
	return address, nil
}

// endpoints returns where clients are told to dial. A listener on all addresses
// takes the host by which other nodes know this one.
func (s *sockets) endpoints(peerAddress string) ([]service.Endpoint, error) {
	peerHost, _, _ := net.SplitHostPort(peerAddress)
	var endpoints []service.Endpoint
	for i, l := range s.listeners {
		address := cmp.Or(l.Advertise, boundAddress(l.Listen, s.kafka[i], peerHost))
		name, port, err := host.SplitAddress(address)
		if address == "" || net.ParseIP(name).IsUnspecified() {
			return nil, &ListenError{Role: "Kafka", Listener: l.Name, Address: l.Listen, Err: ErrNotAdvertised}
		} else if err != nil {
			return nil, fmt.Errorf("the advertised address: %w", err)
		}
		endpoints = append(endpoints, service.Endpoint{Listener: l.Name, Host: name, Port: int32(port)})
	}
	return endpoints, nil
}

// boundAddress keeps the name that was asked for, with the port that was given.
// For all addresses it takes the stand-in, and without one returns "".
func boundAddress(asked string, listener net.Listener, standIn string) string {
	name, _, _ := net.SplitHostPort(asked)
	bound, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(bound).IsUnspecified() {
		if name = standIn; name == "" {
			return ""
		}
	}
	return net.JoinHostPort(name, port)
}

// forKafka puts TLS on the listeners that have it.
func (s *sockets) forKafka(credentials *secure.Credentials, config Config) []kafka.Listener {
	var listeners []kafka.Listener
	for i, l := range s.listeners {
		socket := s.kafka[i]
		if l.Security.Encrypts() {
			socket = secure.Listen(socket, secure.ListenerConfig{
				TLS: func() *tls.Config { return credentials.Clients(l.Security) }, PlainAnswer: secure.Alert, Logger: config.Logger,
			})
		}
		listeners = append(listeners, kafka.Listener{Listener: socket, Name: l.Name, Security: l.Security})
	}
	return listeners
}
