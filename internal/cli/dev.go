package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorlog/quorlog/broker"
)

const maxDevNodes = 32

type devOptions struct {
	serverOptions
	admin           adminOptions
	inMemory        bool
	certs, security string
	nodes           int
	ports           []int
	http, topics    []string
}

func newDev() *cobra.Command {
	var o devOptions
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a three-node cluster in this process",
		Long: `Run a cluster in this process, for development, until it is interrupted.
It prints a line once it accepts clients.`,
		Example: `  quorlog dev
  quorlog dev --in-memory --ports 19092 --topic orders:6 --topic audit`,
		Args: expect(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.register(cmd)
	return cmd
}

func (o *devOptions) register(cmd *cobra.Command) {
	o.serverOptions.register(cmd, "./quorlog-dev", slog.LevelWarn)
	o.registerMemory(cmd)
	f := cmd.Flags()
	o.admin.register(f)
	f.BoolVar(&o.inMemory, "in-memory", false, "keep data in memory, and lose it on exit")
	f.StringVar(&o.certs, "certs", "", "secure every port with the certificates in `DIR`, from 'quorlog certs'")
	f.StringVar(&o.security, "security", "", "the `KIND` of security on the Kafka ports, as for 'serve'")
	f.IntVar(&o.nodes, "nodes", 3, "run `N` nodes")
	f.IntSliceVar(&o.ports, "ports", []int{9092}, "Kafka `PORTS`: one for each node, the first of a run, or 0 for free ones")
	f.StringSliceVar(&o.http, "http", nil, "serve the console and metrics on `HOST:PORT,...` from node 1 on, or \"off\" (default: "+defaultHTTPAddress+" and up, or off with --ports)")
	f.StringSliceVar(&o.topics, "topic", nil, "create `NAME[:PARTITIONS]` unless it exists; may be repeated")
}

func (o *devOptions) run(cmd *cobra.Command) error {
	cfg, err := o.config(cmd.Flags())
	if err != nil {
		return err
	}
	cfg.Logger = o.logger(cmd)
	if cfg.MemoryBytes, err = o.limitMemory(cfg.Nodes); err != nil {
		return err
	}
	cluster, err := broker.Start(cfg)
	if err != nil {
		return explainListen(err, o.certs != "", func(listen *broker.ListenError) listenFlags {
			if listen.Role == "HTTP" {
				return listenFlags{listen: "--http"}
			}
			return listenFlags{listen: "--ports"}
		})
	}
	listeners := strings.Join(cluster.Addrs(), ",")
	if web := cluster.HTTPAddrs(); len(web) > 0 {
		listeners += ", console at " + consoleURL(web[0], cfg.Certs)
	}
	cmd.Printf("cluster of %s is ready: Kafka on %s, data in %s\n",
		counted(cfg.Nodes, "node"), listeners, printable(cmp.Or(cfg.Dir, "memory")))
	select {
	case <-cmd.Context().Done():
		return cluster.Close()
	case <-cluster.Done():
		return cmp.Or(cluster.Close(), errors.New("a node has failed"))
	}
}

func (o *devOptions) config(flags *pflag.FlagSet) (cfg broker.ClusterConfig, err error) {
	switch {
	case !o.inMemory:
		if err := o.checkDir(); err != nil {
			return cfg, err
		}
		cfg.Dir = o.dir
	case flags.Changed("data"):
		return cfg, errors.New("--in-memory and --data (or QUORLOG_DATA) are both set: choose one")
	}
	if cfg.Admin, err = o.admin.load(); err != nil {
		return cfg, err
	}
	cfg.Nodes, cfg.Certs, cfg.Security = o.nodes, o.certs, broker.Security(o.security)
	if len(o.ports) > 1 && !flags.Changed("nodes") {
		cfg.Nodes = len(o.ports)
	}
	if cfg.Nodes < 1 || cfg.Nodes > maxDevNodes {
		return cfg, fmt.Errorf("--nodes must be from 1 to %d", maxDevNodes)
	}
	if cfg.Ports, err = portsFor(cfg.Nodes, o.ports); err != nil {
		return cfg, fmt.Errorf("--ports: %w", err)
	}
	if cfg.HTTP, err = o.httpAddresses(flags, cfg.Nodes); err != nil {
		return cfg, err
	}
	for _, spec := range o.topics {
		name, count, counts := strings.Cut(strings.TrimSpace(spec), ":")
		partitions := 1
		if counts {
			partitions, _ = strconv.Atoi(count)
		}
		if name == "" || partitions < 1 || partitions > math.MaxInt32 {
			return cfg, fmt.Errorf("--topic: %q is not NAME or NAME:PARTITIONS, such as orders:6", spec)
		}
		cfg.Topics = append(cfg.Topics, broker.Topic{Name: name, Partitions: partitions})
	}
	return cfg, nil
}

// httpAddresses has no default with --ports, since this may then be one of several clusters on the machine.
func (o *devOptions) httpAddresses(flags *pflag.FlagSet, nodes int) (addresses []string, _ error) {
	switch {
	case slices.Equal(o.http, []string{"off"}):
		return nil, nil
	case len(o.http) > nodes:
		return nil, fmt.Errorf("--http: got %d addresses for %s", len(o.http), counted(nodes, "node"))
	case flags.Changed("http") || flags.Changed("ports"):
		return o.http, nil
	}
	first := netip.MustParseAddrPort(defaultHTTPAddress)
	for i := range uint16(nodes) {
		addresses = append(addresses, netip.AddrPortFrom(first.Addr(), first.Port()+i).String())
	}
	return addresses, nil
}

// portsFor returns a port for each node, or nil for free ones.
func portsFor(nodes int, given []int) ([]int, error) {
	ports := slices.Clone(given)
	if len(given) == 1 {
		if given[0] == 0 {
			return nil, nil
		}
		for i := 1; i < nodes; i++ {
			ports = append(ports, given[0]+i)
		}
	}
	if len(ports) != nodes {
		return nil, fmt.Errorf("got %s for %s: give one for each node, or only the first", counted(len(ports), "port"), counted(nodes, "node"))
	}
	for i, port := range ports {
		if port < 1 || port > math.MaxUint16 {
			return nil, fmt.Errorf("%d is not a port from 1 to 65535", port)
		}
		if slices.Contains(ports[:i], port) {
			return nil, fmt.Errorf("%d is listed twice: give each node its own port", port)
		}
	}
	return ports, nil
}
