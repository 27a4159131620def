package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

const (
	anyPort      = "127.0.0.1:0"
	maxNodes     = 32
	startTimeout = time.Minute
)

// ClusterConfig describes a cluster in this process. The zero value is one
// node, in memory, on a free port.
type ClusterConfig struct {
	// Nodes is how many nodes there are, numbered from 1.
	Nodes int
	// Dir holds a directory for each node. If it is empty, the data is kept in
	// memory, where it outlives Stop but not Close.
	Dir string
	// Ports, if set, are the nodes' Kafka ports on 127.0.0.1.
	Ports []int
	// HTTP has the addresses of as many nodes as are to serve it, from node 1 on. See [Config].
	HTTP []string
	// Racks, if set, are the nodes' racks.
	Racks []string
	// Certs and Security are as in [Config]. The directory needs a certificate for each node.
	// With users and no Certs, the nodes know each other by a key that is only in memory.
	Certs    string
	Security Security
	// Admin is the first administrator, as in [Config].
	Admin Admin
	// Topics are created if they do not exist.
	Topics []Topic
	// MemoryBytes is each node's. By default they share what one node would have: see [Config].
	MemoryBytes int64
	// Logger is nil for no log.
	Logger *slog.Logger
}

func (c ClusterConfig) nodeDir(id int) string { return filepath.Join(c.Dir, "node-"+strconv.Itoa(id)) }

// A Topic is one to create. Partitions is 1 if it is not set.
type Topic struct {
	Name       string
	Partitions int
	// Configs have Kafka's names, such as cleanup.policy.
	Configs map[string]string
}

// A Cluster is some nodes in this process. Its methods may be called from any goroutine.
type Cluster struct {
	mu      sync.Mutex
	members []*member
	closed  bool
	// peerTLS is set for nodes that have users and no certificates. It keeps other processes from going round the logins.
	peerTLS *tls.Config

	failed   chan struct{}
	failOnce sync.Once
	watchers sync.WaitGroup
}

type member struct {
	config Config
	fs     vfs.FS
	// broker is nil while the node is stopped.
	broker   *Broker
	isolated bool
}

// Start starts a cluster, and returns once its nodes take clients and its
// topics have leaders.
func Start(config ClusterConfig) (*Cluster, error) {
	config.Nodes = cmp.Or(config.Nodes, len(config.Ports), 1)
	switch {
	case config.Nodes < 1 || config.Nodes > maxNodes:
		return nil, fmt.Errorf("a cluster in one process has from 1 to %d nodes, not %d", maxNodes, config.Nodes)
	case len(config.Ports) > 0 && len(config.Ports) != config.Nodes:
		return nil, fmt.Errorf("%d ports were given for %d nodes: give one for each", len(config.Ports), config.Nodes)
	case len(config.Racks) > 0 && len(config.Racks) != config.Nodes:
		return nil, fmt.Errorf("%d racks were given for %d nodes: give one for each", len(config.Racks), config.Nodes)
	}
	if config.Dir != "" {
		if _, err := os.Stat(config.nodeDir(config.Nodes + 1)); err == nil {
			return nil, fmt.Errorf("%s holds more than %d nodes: start them all, or choose another directory", config.Dir, config.Nodes)
		}
	}
	config.MemoryBytes = cmp.Or(config.MemoryBytes, memory.Default(config.Nodes))
	c := &Cluster{failed: make(chan struct{})}
	if err := c.start(config); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(config ClusterConfig) error {
	// Every port is bound before any node starts, so none can be taken meanwhile.
	ports, peers := make([]*sockets, config.Nodes), map[int]string{}
	defer func() {
		for _, own := range ports {
			own.close()
		}
	}()
	for i := range ports {
		m := newMember(config, i+1)
		var err error
		if ports[i], err = bind(m.config); err != nil {
			return err
		}
		if m.config.Listen = ports[i].kafka[0].Addr().String(); config.Nodes > 1 {
			m.config.PeerListen, m.config.Peers = ports[i].peer.Addr().String(), peers
			peers[m.config.ID] = m.config.PeerListen
		}
		if ports[i].http != nil {
			m.config.HTTP = cmp.Or(boundAddress(m.config.HTTP, ports[i].http, ""), ports[i].http.Addr().String())
		}
		c.members = append(c.members, m)
	}
	if config.Certs == "" && c.members[0].config.hasUsers(ports[0].listeners) {
		var err error
		if c.peerTLS, err = secure.EphemeralPeers(config.Nodes); err != nil {
			return err
		}
	}
	for i, m := range c.members {
		own := ports[i]
		ports[i] = nil
		if err := c.open(m, own); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for _, m := range c.members {
		if err := cmp.Or(m.broker.service.Ready(ctx, config.Nodes), m.broker.Ready(ctx)); err != nil {
			return fmt.Errorf("node %d did not become ready: %w", m.config.ID, err)
		}
	}
	return c.createTopics(ctx, config.Topics)
}

func newMember(cluster ClusterConfig, id int) *member {
	config := Config{ID: id, Listen: anyPort, MemoryBytes: cluster.MemoryBytes, Certs: cluster.Certs, Admin: cluster.Admin, Security: cluster.Security}
	if len(cluster.Ports) > 0 {
		config.Listen = net.JoinHostPort("127.0.0.1", strconv.Itoa(cluster.Ports[id-1]))
	}
	if id <= len(cluster.HTTP) {
		config.HTTP = cluster.HTTP[id-1]
	}
	if len(cluster.Racks) > 0 {
		config.Rack = cluster.Racks[id-1]
	}
	if cluster.Nodes > 1 {
		config.PeerListen = anyPort
	}
	if cluster.Dir != "" {
		config.Dir = cluster.nodeDir(id)
	}
	if cluster.Logger != nil {
		config.Logger = cluster.Logger.With("node", id)
	}
	return &member{config: config, fs: fileSystem(config.Dir)}
}

func (c *Cluster) open(m *member, ports *sockets) error {
	b, err := open(m.config, m.fs, ports, c.peerTLS)
	if err != nil {
		return err
	}
	m.broker = b
	b.service.Host().Isolate(m.isolated)
	c.watchers.Go(func() {
		if <-b.Done(); b.Err() != nil {
			c.failOnce.Do(func() { close(c.failed) })
		}
	})
	return nil
}

func (c *Cluster) createTopics(ctx context.Context, topics []Topic) error {
	if len(topics) == 0 {
		return nil
	}
	var requests []service.NewTopic
	for _, topic := range topics {
		partitions := int32(min(max(cmp.Or(topic.Partitions, 1), 0), 1<<30))
		requests = append(requests, service.NewTopic{Name: topic.Name, Partitions: partitions, Replicas: -1, Configs: topic.Configs})
	}
	for _, created := range c.members[0].broker.service.CreateTopics(ctx, requests, false) {
		if created.Err != nil && created.Err.Code != kerr.TopicAlreadyExists.Code {
			return fmt.Errorf("cannot create topic %q: %s", created.Name, created.Err.Description)
		}
	}
	return nil
}

// Addrs returns the Kafka address of each node, in order. They outlive a restart.
func (c *Cluster) Addrs() []string {
	addresses := make([]string, len(c.members))
	for i, m := range c.members {
		addresses[i] = m.config.Listen
	}
	return addresses
}

// HTTPAddrs is as Addrs, for the nodes that serve HTTP.
func (c *Cluster) HTTPAddrs() (addresses []string) {
	for _, m := range c.members {
		if m.config.HTTP != "" {
			addresses = append(addresses, m.config.HTTP)
		}
	}
	return addresses
}

// member locks the cluster. Like an index out of range, an id that is no node's panics.
func (c *Cluster) member(id int) (m *member, unlock func()) {
	if id < 1 || id > len(c.members) {
		panic(fmt.Sprintf("broker: the cluster has nodes 1 to %d, and no node %d", len(c.members), id))
	}
	c.mu.Lock()
	return c.members[id-1], c.mu.Unlock
}

// Stop stops a node, if it runs.
func (c *Cluster) Stop(id int) error {
	m, unlock := c.member(id)
	defer unlock()
	return m.stop()
}

func (m *member) stop() error {
	b := m.broker
	if m.broker = nil; b == nil {
		return nil
	}
	return errors.Join(b.Close(), b.Err())
}

// Restart stops a node if it runs, starts it on its old data and addresses,
// and waits until it takes clients.
func (c *Cluster) Restart(id int) error {
	m, unlock := c.member(id)
	defer unlock()
	if c.closed {
		return errors.New("the cluster is closed")
	}
	if err := m.stop(); err != nil {
		return err
	}
	if err := c.open(m, nil); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	return m.broker.Ready(ctx)
}

// Isolate silently cuts a node off from the others. Clients still reach it.
func (c *Cluster) Isolate(id int) { c.isolate(id, true) }

// Heal undoes Isolate.
func (c *Cluster) Heal(id int) { c.isolate(id, false) }

func (c *Cluster) isolate(id int, isolated bool) {
	m, unlock := c.member(id)
	defer unlock()
	if m.isolated = isolated; m.broker != nil {
		m.broker.service.Host().Isolate(isolated)
	}
}

// Done is closed if a node fails. Close then says why.
func (c *Cluster) Done() <-chan struct{} { return c.failed }

// Close stops every node.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	var errs []error
	for _, m := range c.members {
		if m.broker != nil {
			m.broker.service.Host().Abandon()
		}
	}
	for _, m := range c.members {
		errs = append(errs, m.stop())
	}
	c.watchers.Wait()
	return errors.Join(errs...)
}
