package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/console"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/kafka"
	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// Config describes one node. Addresses are HOST:PORT. Beyond loopback, a
// listener needs Certs or Insecure.
type Config struct {
	// ID is the node's number, from 1. The default is 1.
	ID int
	// Dir holds the node's data, and nothing else. It is created if need be.
	Dir string
	// InMemory keeps the data in memory instead of Dir, for tests.
	InMemory bool
	// Listen is for Kafka clients. The default is a free port of 127.0.0.1.
	Listen string
	// Advertise is the address that clients are told. The default is Listen or,
	// if that is all addresses, its port on the host that peers are told.
	Advertise string
	// Security is that of Listen. The default is SecurityTLS with Certs, SecuritySASL
	// with only an administrator's password, and else SecurityNone.
	Security Security
	// Admin is the first administrator. It matters only with Certs, or if a listener authenticates.
	Admin Admin
	// Listeners are more ports for Kafka clients, as for those outside a container network.
	Listeners []Listener
	// Certs is a directory of certificates, as "quorlog certs" makes. With it, peers
	// use mutual TLS, and Kafka and HTTP clients TLS and a password or a certificate.
	// Renewed files are taken up without a restart.
	Certs string
	// Insecure allows listeners beyond loopback without TLS, and a node that has users a peer
	// port without it. Whoever can reach one may be able to read and change all data.
	Insecure bool
	// Peers lists the nodes that found the cluster, by id. Every node, later
	// ones too, has the same list. With none, the node is alone and has no peer port.
	Peers map[int]string
	// PeerListen is for other nodes. The default is this node's entry in Peers.
	PeerListen string
	// PeerAdvertise is the address that other nodes are told. The default is
	// this node's entry in Peers, or else PeerListen.
	PeerAdvertise string
	// HTTP, if set, serves the web console, /healthz, /readyz, /metrics and /debug/pprof.
	HTTP string
	// HTTPHosts are more names by which browsers and scrapers reach HTTP, such as a proxy's.
	// The names in the node's other addresses and in its certificate need not be listed.
	HTTPHosts []string
	// Rack is told to clients. A consumer that names it reads from this node's replicas.
	// Each partition's replicas are spread over the racks.
	Rack string
	// ReplaceAfter is how long a node may be silent before its replicas are rebuilt
	// elsewhere. The default is five minutes, and less than three seconds counts as
	// three. Give every node the same: that of the controller's leader holds.
	ReplaceAfter time.Duration
	// MemoryBytes is the budget from which all the node's buffers and limits follow: at least 256 MiB.
	// The default is the container's limit, or three quarters of the machine's memory if that is
	// less. Data that is kept in memory is outside it, and Go's own memory limit is left alone.
	MemoryBytes int64
	// Logger is nil for no log.
	Logger *slog.Logger
}

// A Broker is one running node.
type Broker struct {
	self    service.Broker
	service *service.Service
	// wasSecured is judged once, when the node has joined, so that every caller of Ready hears the same.
	wasSecured func() bool
	close      func() error
}

// Open starts a node. It does not wait for its peers: see [Broker.Ready].
func Open(config Config) (*Broker, error) {
	// A Dir that was left empty by mistake must not make a node that forgets all it has acknowledged.
	if config.InMemory == (config.Dir != "") {
		return nil, errors.New("set either Config.Dir to the node's data directory, or Config.InMemory for a test")
	}
	return open(config, fileSystem(config.Dir), nil, nil)
}

func fileSystem(dir string) vfs.FS {
	if dir == "" {
		return vfs.NewMemory()
	}
	return vfs.OS(dir)
}

// open takes over the ports, which it binds itself if they are nil. peerTLS, if set, stands in for Certs between nodes.
func open(config Config, fs vfs.FS, ports *sockets, peerTLS *tls.Config) (_ *Broker, err error) {
	defer func() {
		if err != nil {
			ports.close()
		}
	}()
	node, err := hostConfig(&config, fs)
	if err != nil {
		return nil, err
	}
	var credentials *secure.Credentials
	if config.Certs != "" {
		if credentials, err = secure.Load(config.Certs, config.ID, config.Logger); err != nil {
			return nil, err
		}
		node.TLS = credentials.Peers
	} else if peerTLS != nil {
		node.TLS = func() *tls.Config { return peerTLS }
	}
	if ports == nil {
		if ports, err = bind(config); err != nil {
			return nil, err
		}
	}
	if node.Listener = ports.peer; ports.peer != nil {
		if node.Engine.Address, err = ports.peerAddress(config); err != nil {
			return nil, err
		}
	}
	if ports.peer != nil && node.TLS == nil && config.hasUsers(ports.listeners) {
		if !config.Insecure {
			return nil, &ListenError{Role: "peer", Address: config.PeerListen, Err: ErrOpenToPeers}
		}
		config.Logger.Warn("the peer port asks nobody who they are, so whoever reaches it is past the users and ACLs: give the nodes certificates", "address", ports.peer.Addr())
	}
	b := &Broker{self: service.Broker{ID: int32(config.ID), Rack: config.Rack}}
	if b.self.Endpoints, err = ports.endpoints(node.Engine.Address); err != nil {
		return nil, err
	}
	for i, endpoint := range b.self.Endpoints {
		if ports.listeners[i].Security.Encrypts() && !credentials.Covers(endpoint.Host) {
			config.Logger.Warn("clients will refuse this node, since its certificate is not for the host that it advertises: add that with 'quorlog certs'",
				"listener", endpoint.Listener, "host", endpoint.Host)
		}
	}
	if b.service, err = service.Start(node, b.self, config.ReplaceAfter); err != nil {
		return nil, err
	}
	b.wasSecured = sync.OnceValue(func() bool {
		return config.openByDefault(ports.listeners) && b.service.Guard().Administrator().Appointed
	})
	b.serve(ports, credentials, config)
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
	if err := config.Admin.check(); err != nil {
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
	plan, err := memory.ForBroker(config.MemoryBytes)
	if err != nil {
		return host.Config{}, err
	}
	return host.Config{Memory: plan, Engine: engine.Options{Store: store.Options{FS: fs, Node: id}, Peers: peers, Logger: config.Logger}}, nil
}

// serve lets clients in only once the node has joined its cluster. Until then
// it would tell them that no topic exists.
func (b *Broker) serve(ports *sockets, credentials *secure.Credentials, config Config) {
	node := b.service.Host()
	var web *console.Server
	if ports.http != nil {
		pages := console.Config{Node: b.service, Names: b.names(config), Credentials: credentials, Logger: config.Logger}
		if config.hasUsers(ports.listeners) {
			pages.Guard = b.service.Guard()
		}
		web = console.Serve(ports.http, pages)
	}
	var background sync.WaitGroup
	if credentials != nil {
		background.Go(func() { credentials.Watch(node.Done()) })
	}
	served := make(chan error, 1)
	go func() {
		if b.Ready(context.Background()) != nil {
			(&sockets{kafka: ports.kafka}).close()
			served <- nil
			return
		}
		if config.hasUsers(ports.listeners) {
			b.awaitAppointment(&background, config, ports.listeners)
		}
		server := kafka.Serve(ports.forKafka(credentials, config), b.service, b.service.Traffic(), b.service.Memory(), config.Logger)
		<-node.Done()
		served <- server.Close()
	}()
	b.close = sync.OnceValue(func() error {
		err := errors.Join(node.Close(), <-served)
		if background.Wait(); web != nil {
			err = errors.Join(err, web.Close())
		}
		return err
	})
}

// names returns every name that the node has been told is its own.
func (b *Broker) names(config Config) []string {
	names := append([]string{config.HTTP, config.Listen, config.PeerListen, config.PeerAdvertise, config.Peers[config.ID]}, config.HTTPHosts...)
	for _, endpoint := range b.self.Endpoints {
		names = append(names, endpoint.Address())
	}
	return names
}

// Ready waits until the node has joined its cluster and takes clients. A new
// cluster needs all of its listed peers for that, and a restarted node none.
func (b *Broker) Ready(ctx context.Context) error {
	err := b.service.Ready(ctx, 1)
	if err == nil && b.wasSecured() {
		return ErrWasSecured
	}
	return err
}

// Addr returns the address at which Kafka clients reach the node.
func (b *Broker) Addr() string { return b.ListenerAddr(DefaultListener) }

// ListenerAddr returns the address that a Kafka listener advertises, or "" if the node has none of that name.
func (b *Broker) ListenerAddr(name string) string {
	if advertised, ok := b.self.On(strings.ToLower(name)); ok {
		return advertised.Address()
	}
	return ""
}

// Done is closed once the node has stopped, by Close or because it failed.
func (b *Broker) Done() <-chan struct{} { return b.service.Host().Done() }

// Err returns why the node has failed, or nil if it runs or was closed.
func (b *Broker) Err() error {
	if err := b.service.Host().Err(); !errors.Is(err, engine.ErrStopped) {
		return err
	}
	return nil
}

// Shutdown is Close, put off while the node's going would cost a partition, a coordinator or the
// controller its majority. Till then the node serves. It does not wait for what has fewer than three
// replicas or has lost its majority already, nor once every node that is up is shutting down.
// If ctx ends first, it closes the node all the same and returns ctx's error.
func (b *Broker) Shutdown(ctx context.Context) error {
	b.service.Host().Leave()
	select {
	case <-b.Done():
		return b.Close()
	case <-ctx.Done():
		return errors.Join(ctx.Err(), b.Close())
	}
}

// Close hands the node's leaderships to others, and stops it.
func (b *Broker) Close() error { return b.close() }
