package quorlog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// Config describes one node. Addresses are HOST:PORT.
type Config struct {
	// ID is the node's number, from 1.
	ID int
	// Dir holds the node's data, and nothing else. It is created if need be.
	Dir string
	// InMemory keeps the data in memory instead of Dir, for tests.
	InMemory bool
	// Peers lists the nodes that found the cluster, by id. Every node, later
	// ones too, has the same list. With none, the node is alone and does not listen.
	Peers map[int]string

	// Listen is where to listen for other nodes. The default is this node's entry in Peers.
	Listen string
	// Listener, if set, is used instead of Listen. The node closes it, as does an Open that fails.
	Listener net.Listener
	// Advertise is the address that other nodes are told. The default is this
	// node's entry in Peers, or else the listener's address.
	Advertise string
	// Dial, if set, replaces TCP for connections to other nodes.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Certs is a directory of certificates, as "quorlog certs" makes. Nodes then
	// use mutual TLS, and take up renewed files without a restart.
	Certs string
	// TLS is for certificates that are kept some other way. It is used in both
	// directions, and ClientCAs defaults to RootCAs. Node 1 must show a certificate
	// with the DNS name node-1.quorlog.internal, and so on.
	TLS *tls.Config
	// Insecure allows a listener beyond loopback without Certs or TLS. Whoever can reach
	// it can then read and change all data.
	Insecure bool

	// ElectionTimeout is how long a leader may be silent before it is replaced.
	// The default is a second, and the least is 10 ms. It should be the same on
	// every node, and well above the time of a round trip and a sync.
	ElectionTimeout time.Duration
	// MemoryBytes is the budget for the node's caches and queues, beside its state
	// machines and about 16 KiB for each group. The default is a quarter of the
	// container's limit or three sixteenths of the machine's memory, and the least is 64 MiB.
	// Above 512 MiB it makes no difference.
	MemoryBytes int64
	// Logger is nil for no log.
	Logger *slog.Logger
	// Registerer, if set, has the node's metrics until Close.
	Registerer prometheus.Registerer
}

const (
	minElectionTimeout = 10 * time.Millisecond
	// minPatience bounds a call whose context does not, unless elections are very slow.
	minPatience = 30 * time.Second
)

var errExposed = errors.New("other machines could reach it with no authentication: set Config.Certs or Config.TLS, " +
	"or use a loopback address such as 127.0.0.1, or set Config.Insecure if the network is trusted")

func (c Config) fileSystem() (vfs.FS, error) {
	switch {
	case c.InMemory && c.Dir != "":
		return nil, errors.New("set Config.Dir or Config.InMemory, not both")
	case c.InMemory:
		return vfs.NewMemory(), nil
	case c.Dir == "":
		return nil, errors.New("set Config.Dir to the node's data directory, or Config.InMemory for a test")
	default:
		return vfs.OS(c.Dir), nil
	}
}

func (c Config) engineOptions(fs vfs.FS) (engine.Options, error) {
	id, err := host.CheckID(c.ID)
	if err != nil {
		return engine.Options{}, fmt.Errorf("Config.ID: %w", err)
	}
	peers, err := host.CheckPeers(c.Peers)
	if err != nil {
		return engine.Options{}, fmt.Errorf("Config.Peers: %w", err)
	}
	election := cmp.Or(c.ElectionTimeout, raft.DefaultTiming.Election)
	if election < minElectionTimeout {
		return engine.Options{}, fmt.Errorf("Config.ElectionTimeout is %v, and must be at least %v", election, minElectionTimeout)
	}
	return engine.Options{
		Store:       store.Options{FS: fs, Node: id},
		Peers:       peers,
		Address:     cmp.Or(c.Advertise, peers[id]),
		EagerCommit: true,
		Timing:      raft.Timing{Heartbeat: election / 10, Election: election},
		Limits:      engine.Limits{WriteTimeout: max(minPatience, 10*election)},
		Logger:      cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}, nil
}

// peerTLS returns nil for no TLS.
func (c Config) peerTLS(logger *slog.Logger) (func() *tls.Config, error) {
	switch {
	case c.Certs != "" && c.TLS != nil:
		return nil, errors.New("set Config.Certs or Config.TLS, not both")
	case c.Certs != "":
		credentials, err := secure.Load(c.Certs, c.ID, logger)
		if err != nil {
			return nil, fmt.Errorf("Config.Certs: %w", err)
		}
		return credentials.Peers, nil
	case c.TLS == nil:
		return nil, nil
	case c.TLS.RootCAs == nil && c.TLS.VerifyConnection == nil && c.TLS.VerifyPeerCertificate == nil:
		return nil, errors.New("Config.TLS has no RootCAs: name the authority that signs the nodes' certificates")
	}
	fixed := c.TLS.Clone()
	return func() *tls.Config { return fixed }, nil
}

// listen sets the Listener, unless the node is alone.
func (c *Config) listen() (err error) {
	address, guarded := cmp.Or(c.Listen, c.Peers[c.ID]), c.Certs == "" && c.TLS == nil && !c.Insecure
	switch {
	case len(c.Peers) == 0 && (c.Listener != nil || address != ""):
		return errors.New("a node that listens needs Config.Peers")
	case len(c.Peers) == 0:
	case c.Listener != nil:
		if address = c.Listener.Addr().String(); guarded {
			err = host.CheckLoopback(c.Listener.Addr())
		}
	case address == "":
		return fmt.Errorf("node %d is not in Config.Peers: correct its ID, or set Config.Listen if it is joining", c.ID)
	default:
		c.Listener, err = host.Listen(address, !guarded)
	}
	if errors.Is(err, host.ErrNotLoopback) {
		err = errExposed
	}
	if err != nil {
		return fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	return nil
}

// advertised keeps the name in Listen, with the port that was given.
func (c Config) advertised() (string, error) {
	address := cmp.Or(c.Advertise, c.Peers[c.ID])
	if address == "" {
		address = c.Listener.Addr().String()
		if tcp, isTCP := c.Listener.Addr().(*net.TCPAddr); isTCP && tcp.IP.IsUnspecified() {
			return "", fmt.Errorf("other nodes cannot dial %s: set Config.Advertise", address)
		}
		if name, _, err := net.SplitHostPort(c.Listen); err == nil {
			_, port, _ := net.SplitHostPort(address)
			address = net.JoinHostPort(name, port)
		}
	}
	if _, _, err := host.SplitAddress(address); err != nil {
		return "", fmt.Errorf("Config.Advertise: %w", err)
	}
	return address, nil
}
