package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/controller"
)

const (
	defaultKafkaAddress = "127.0.0.1:9092"
	defaultHTTPAddress  = "127.0.0.1:9644"
	// quietStart is how long a node may take to start before it says why.
	quietStart = 2 * time.Second
)

type serveOptions struct {
	serverOptions
	admin            adminOptions
	node             broker.Config
	peers, listeners []string
	idFromHostname   bool
	keepMajority     bool
}

func newServe() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node, alone or in a cluster",
		Long: `Run one node until it is interrupted. It prints a line once it accepts clients.

With no flags the node runs alone. For a cluster, give every node the same
--peers and its own --id. All of them must be up to found it; after that any
majority runs it. Restart a node with the same flags.

A port that other machines can reach needs --certs, or else --insecure.`,
		Example: `  quorlog serve
  quorlog serve --config node1.toml
  quorlog serve --id 1 --data data1 --listen 127.0.0.1:9092 \
      --peers 1=127.0.0.1:9701,2=127.0.0.1:9702,3=127.0.0.1:9703`,
		Args: expect(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.register(cmd)
	return cmd
}

func (o *serveOptions) register(cmd *cobra.Command) {
	o.serverOptions.register(cmd, "./quorlog-data", slog.LevelInfo)
	o.registerMemory(cmd)
	f := cmd.Flags()
	o.admin.register(f)
	f.IntVar(&o.node.ID, "id", 1, "this node's `ID`; required with --peers")
	f.BoolVar(&o.idFromHostname, "id-from-hostname", false, "take the id from the host's name, as in a StatefulSet: quorlog-0 is node 1")
	f.StringVar(&o.node.Listen, "listen", defaultKafkaAddress, "accept Kafka clients on `HOST:PORT`")
	f.StringVar(&o.node.Advertise, "advertise", "", "tell clients to dial `HOST:PORT` (default: --listen)")
	f.StringVar((*string)(&o.node.Security), "security", "", "the `KIND` of security on --listen, one of tls, tls-sasl, tls-cert, sasl or none (default: tls with --certs)")
	f.StringArrayVar(&o.listeners, "listener", nil, "another Kafka `LISTENER`, as NAME=HOST:PORT[,advertise=HOST:PORT][,security=KIND]; may be repeated")
	f.StringVar(&o.node.Certs, "certs", "", "secure every port with the certificates in `DIR`, from 'quorlog certs'")
	f.BoolVar(&o.node.Insecure, "insecure", false, "allow ports beyond loopback without TLS, for a private test network")
	f.StringSliceVar(&o.peers, "peers", nil, "the cluster's nodes and their peer ports, as `ID=HOST:PORT,...`")
	f.StringVar(&o.node.PeerListen, "peer-listen", "", "accept peers on `HOST:PORT` (default: this node's entry in --peers)")
	f.StringVar(&o.node.PeerAdvertise, "peer-advertise", "", "tell peers that do not list this node to dial `HOST:PORT`")
	f.StringVar(&o.node.HTTP, "http", "", "serve the console, probes and metrics on `HOST:PORT`, or \"off\" (default: "+defaultHTTPAddress+", or off with --listen)")
	f.StringSliceVar(&o.node.HTTPHosts, "http-host", nil, "also answer HTTP requests for the host `NAME`, such as a proxy's; may be repeated")
	f.BoolVar(&o.keepMajority, "keep-majority", false, "when told to stop, go on serving until no partition would lose its majority by it")
	f.StringVar(&o.node.Rack, "rack", "", "the `NAME` of this node's rack")
	f.DurationVar(&o.node.ReplaceAfter, "replace-after", controller.DefaultReplaceAfter, "rebuild a node's replicas elsewhere once it has been silent for `TIME`")
}

func (o *serveOptions) run(cmd *cobra.Command) error {
	cfg, err := o.config(cmd.Flags())
	if err != nil {
		return err
	}
	cfg.Logger = o.logger(cmd)
	if cfg.MemoryBytes, err = o.limitMemory(1); err != nil {
		return err
	}
	node, err := broker.Open(cfg)
	if err != nil {
		return explainListen(err, cfg.Certs != "", func(listen *broker.ListenError) listenFlags { return serveFlags(cfg, listen) })
	}
	if o.keepMajority {
		// A supervisor may repeat its SIGTERM, which must not end the wait. SIGINT still does.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	}
	if err = serveUntilStopped(cmd, node, cfg); err == nil && o.keepMajority {
		leave(cmd.Context(), node)
	}
	return cmp.Or(node.Err(), err, node.Close())
}

// leave stops the node once it can be spared, or on SIGINT. That signal's default would kill
// it with no handover, or do nothing at all if a script had started it in the background.
func leave(ctx context.Context, node *broker.Broker) {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // one more ends the process at once
	_ = node.Shutdown(ctx)       // an interrupt is no failure, and Close repeats any other
}

func serveUntilStopped(cmd *cobra.Command, node *broker.Broker, cfg broker.Config) error {
	ctx := cmd.Context()
	soon, cancel := context.WithTimeout(ctx, quietStart)
	defer cancel()
	err := node.Ready(soon)
	if errors.Is(err, context.DeadlineExceeded) {
		if len(cfg.Peers) > 1 {
			note(cmd, "node %d is waiting for its peers: founding a cluster needs all of them, and joining one a majority", cfg.ID)
		}
		err = node.Ready(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	if errors.Is(err, broker.ErrWasSecured) {
		return errWasSecured
	}
	if err != nil {
		return err
	}
	listeners := "Kafka on " + node.Addr()
	for _, l := range cfg.Listeners {
		listeners += ", " + l.Name + " on " + node.ListenerAddr(l.Name)
	}
	if cfg.HTTP != "" {
		listeners += ", console at " + consoleURL(cfg.HTTP, cfg.Certs)
	}
	cmd.Printf("node %d is ready: %s, data in %s\n", cfg.ID, listeners, printable(cfg.Dir))
	select {
	case <-ctx.Done():
	case <-node.Done():
	}
	return nil
}

func consoleURL(address, certs string) string {
	if strings.HasPrefix(address, ":") {
		address = "localhost" + address
	}
	if certs != "" {
		return "https://" + address
	}
	return "http://" + address
}

// config checks the flags, before anything is written to disk.
func (o *serveOptions) config(flags *pflag.FlagSet) (broker.Config, error) {
	cfg := o.node
	cfg.Dir = o.dir
	switch {
	case cfg.HTTP == "off":
		cfg.HTTP = ""
	case !flags.Changed("http") && !flags.Changed("listen"):
		// With --listen this may be one of several nodes on the machine, which
		// could not all have the default.
		cfg.HTTP = defaultHTTPAddress
	}
	var err error
	if flags.Changed("peers") {
		if cfg.Peers, err = parsePeers(o.peers); err != nil {
			return cfg, fmt.Errorf("--peers: %w", err)
		}
	}
	if cfg.ID, err = o.chooseID(flags, cfg.Peers); err != nil {
		return cfg, err
	}
	for _, name := range cfg.HTTPHosts {
		if strings.ContainsAny(name, "/* ") {
			return cfg, fmt.Errorf("--http-host: %q is not one host's name, such as quorlog.example.com", name)
		}
	}
	if cfg.ReplaceAfter <= 0 {
		return cfg, errors.New("--replace-after must be a time above zero, such as 5m")
	}
	if err := cmp.Or(o.checkDir(), checkAddresses(cfg)); err != nil {
		return cfg, err
	}
	if err := cmp.Or(cfg.Security, broker.SecurityNone).Check(); err != nil {
		return cfg, fmt.Errorf("--security: %w", err)
	}
	if cfg.Admin, err = o.admin.load(); err != nil {
		return cfg, err
	}
	if cfg.Listeners, err = parseListeners(o.listeners); err != nil {
		return cfg, err
	}
	if !flags.Changed("peers") {
		if cfg.PeerListen != "" || cfg.PeerAdvertise != "" {
			return cfg, errors.New("a node that runs alone has no peer port: add --peers, or leave out --peer-listen and --peer-advertise")
		}
		return cfg, nil
	}
	if cfg.Peers[cfg.ID] == "" && cfg.PeerListen == "" {
		return cfg, fmt.Errorf("node %d is not in --peers: correct --id or the list, or give --peer-listen if this node joins a running cluster", cfg.ID)
	}
	for id, address := range cfg.Peers {
		if address == cfg.Listen {
			return cfg, fmt.Errorf("--peers: node %d is at %s, which is this node's Kafka address: peers need ports of their own", id, address)
		}
	}
	return cfg, nil
}

func checkAddresses(cfg broker.Config) error {
	if cfg.Listen == "" {
		return errors.New("--listen is empty: give HOST:PORT")
	}
	for _, a := range []struct {
		flag, address string
		dialled       bool
	}{
		{"--listen", cfg.Listen, false},
		{"--peer-listen", cfg.PeerListen, false},
		{"--http", cfg.HTTP, false},
		{"--advertise", cfg.Advertise, true},
		{"--peer-advertise", cfg.PeerAdvertise, true},
	} {
		if a.address == "" {
			continue
		}
		_, _, err := splitAddress(a.address)
		if a.dialled {
			_, err = dialAddress(a.address)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", a.flag, err)
		}
	}
	return nil
}
