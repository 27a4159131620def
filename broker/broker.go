// Package broker runs Quorlog's Kafka-compatible broker inside a Go program.
//
// [Start] starts a whole cluster, as a test would want. [Open] starts one node
// of a cluster whose other nodes may be anywhere.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/console"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// Config describes one node. Addresses are HOST:PORT, and listeners must be on loopback.
type Config struct {
	// ID is the node's number, from 1. The default is 1.
	ID int
	// Dir holds the node's data. If it is empty, the data is kept in memory.
	Dir string
	// Listen is for Kafka clients. The default is a free port of 127.0.0.1.
	Listen string
	// Advertise is the address that clients are told. The default is Listen.
	Advertise string
	// Security is that of Listen. The default is None.
	Security Security
	// Peers lists the nodes that found the cluster, by id. Every node, later
	// ones too, has the same list. With none, the node is alone and has no peer port.
	Peers map[int]string
	// PeerListen is for other nodes. The default is this node's entry in Peers.
	PeerListen string
	// PeerAdvertise is the address that other nodes are told. The default is
	// this node's entry in Peers, or else PeerListen.
	PeerAdvertise string
	// HTTP, if set, serves /healthz, /readyz, /metrics and /debug/pprof.
	HTTP string
	// Rack is told to clients. A consumer that names it reads from this node's replicas.
	// Each partition's replicas are spread over the racks.
	Rack string
	// ReplaceAfter is how long a node may be silent before its replicas are rebuilt
	// elsewhere. The default is five minutes, and less than three seconds counts as
	// three. Give every node the same: that of the controller's leader holds.
	ReplaceAfter time.Duration
	// Logger is nil for no log.
	Logger *slog.Logger
}

// Security says how a Kafka listener protects its clients and tells them apart.
type Security = secure.Mode

// A ListenError reports an address that cannot be listened on.
type ListenError struct {
	// Role is "Kafka", "peer" or "HTTP".
	Role    string
	Address string
	Err     error
}

func (e *ListenError) Error() string {
	return fmt.Sprintf("cannot listen on the %s address %q: %v", e.Role, e.Address, e.Err)
}

func (e *ListenError) Unwrap() error { return e.Err }

// A Broker is one running node.
type Broker struct {
	address string
	service *service.Service
	close   func() error
}

// listeners are a node's open sockets. Those that it does not need are nil.
type listeners struct{ kafka, peer, http net.Listener }

// open fills in the listeners that config asks for and that are not open yet.
func (l *listeners) open(config Config) error {
	for _, wanted := range []struct {
		role, address string
		listener      *net.Listener
	}{{"Kafka", config.Listen, &l.kafka}, {"peer", config.PeerListen, &l.peer}, {"HTTP", config.HTTP, &l.http}} {
		if wanted.address == "" || *wanted.listener != nil {
			continue
		}
		listener, err := host.ListenLoopback(wanted.address)
		if err != nil {
			return &ListenError{Role: wanted.role, Address: wanted.address, Err: err}
		}
		*wanted.listener = listener
	}
	return nil
}

func (l *listeners) close() {
	for _, listener := range []net.Listener{l.kafka, l.peer, l.http} {
		if listener != nil {
			_ = listener.Close() // nothing was served on it
		}
	}
}

// Open starts a node. It does not wait for its peers: see [Broker.Ready].
func Open(config Config) (*Broker, error) { return open(config, fileSystem(config.Dir), listeners{}) }

func fileSystem(dir string) vfs.FS {
	if dir == "" {
		return vfs.NewMemory()
	}
	return vfs.OS(dir)
}

// open takes over the listeners that it is given.
func open(config Config, fs vfs.FS, sockets listeners) (_ *Broker, err error) {
	defer func() {
		if err != nil {
			sockets.close()
		}
	}()
	node, err := hostConfig(&config, fs)
	if err != nil {
		return nil, err
	}
	if err := sockets.open(config); err != nil {
		return nil, err
	}
	if node.Listener = sockets.peer; sockets.peer != nil {
		node.Engine.Address = cmp.Or(config.PeerAdvertise, config.Peers[config.ID], boundAddress(config.PeerListen, sockets.peer))
	}
	b := &Broker{address: cmp.Or(config.Advertise, boundAddress(config.Listen, sockets.kafka))}
	name, port, err := host.SplitAddress(b.address)
	if err != nil {
		return nil, fmt.Errorf("the advertised address: %w", err)
	}
	b.service, err = service.Start(node, service.Broker{ID: int32(config.ID), Host: name, Port: int32(port), Rack: config.Rack}, config.ReplaceAfter)
	if err != nil {
		return nil, err
	}
	b.serve(sockets, config)
	return b, nil
}

// hostConfig checks config and fills in its defaults.
func hostConfig(config *Config, fs vfs.FS) (host.Config, error) {
	config.ID, config.Listen = cmp.Or(config.ID, 1), cmp.Or(config.Listen, anyPort)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	id, err := host.CheckID(config.ID)
	if err != nil {
		return host.Config{}, err
	}
	if config.ReplaceAfter < 0 {
		return host.Config{}, fmt.Errorf("the time after which a node is replaced cannot be negative, as %v is", config.ReplaceAfter)
	}
	peers, err := host.CheckPeers(config.Peers)
	if err != nil {
		return host.Config{}, err
	}
	switch config.PeerListen = cmp.Or(config.PeerListen, peers[id]); {
	case len(peers) == 0 && config.PeerListen != "":
		return host.Config{}, errors.New("a node with a peer address needs the list of its peers")
	case len(peers) > 0 && config.PeerListen == "":
		return host.Config{}, fmt.Errorf("node %d is not among the peers: correct its id, or give it a peer address if it is joining", id)
	}
	return host.Config{Engine: engine.Options{Store: store.Options{FS: fs, Node: id}, Peers: peers, Logger: config.Logger}}, nil
}

// boundAddress keeps the name that was asked for, with the port that was given.
func boundAddress(asked string, listener net.Listener) string {
	name, _, _ := net.SplitHostPort(asked)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(name, port)
}

// serve lets clients in only once the node has joined its cluster. Until then
// it would tell them that no topic exists.
func (b *Broker) serve(sockets listeners, config Config) {
	node := b.service.Host()
	var web *console.Server
	if sockets.http != nil {
		web = console.Serve(sockets.http, node)
	}
	served := make(chan error, 1)
	go func() {
		if b.Ready(context.Background()) != nil {
			served <- sockets.kafka.Close()
			return
		}
		server := kafka.Serve([]kafka.Listener{{Listener: sockets.kafka, Name: "default", Security: cmp.Or(config.Security, secure.None)}}, b.service, config.Logger)
		<-node.Done()
		served <- server.Close()
	}()
	b.close = sync.OnceValue(func() error {
		err := errors.Join(node.Close(), <-served)
		if web != nil {
			err = errors.Join(err, web.Close())
		}
		return err
	})
}

// Ready waits until the node has joined its cluster and takes clients. A new
// cluster needs all of its listed peers for that, and a restarted node none.
func (b *Broker) Ready(ctx context.Context) error { return b.service.Ready(ctx, 1) }

// Addr returns the address at which Kafka clients reach the node.
func (b *Broker) Addr() string { return b.address }

// Done is closed once the node has stopped, by Close or because it failed.
func (b *Broker) Done() <-chan struct{} { return b.service.Host().Done() }

// Err returns why the node has failed, or nil if it runs or was closed.
func (b *Broker) Err() error {
	if err := b.service.Host().Err(); !errors.Is(err, engine.ErrStopped) {
		return err
	}
	return nil
}

// Close hands the node's leaderships to others, and stops it.
func (b *Broker) Close() error { return b.close() }
