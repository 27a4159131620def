package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/secure"
)

const maxCertificateDays = 3650

type certsOptions struct {
	dir                   string
	peers, nodes, clients []string
	renew, asJSON         bool
	days                  int
}

// A certificateReport says what became of one file.
type certificateReport struct {
	File    string    `json:"file"`
	Action  string    `json:"action"`
	Expires time.Time `json:"expires"`
	Hosts   []string  `json:"hosts,omitempty"`
}

func newCerts() *cobra.Command {
	var o certsOptions
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "Make and renew certificates for nodes and clients",
		Long: `Make the certificates that are asked for and missing, and list all that there are.

A new directory also gets an authority, and a certificate for the user admin.
If no node is named, it gets nodes 1 to 3 for use on this machine. An authority
is never replaced.

Give each node ca.crt and its own node-ID.pem, and each client ca.crt and its
own client-NAME.pem. Keep ca.key to yourself: it can make any of them.`,
		Example: `  quorlog certs --peers 1=a.example:9701,2=b.example:9701,3=c.example:9701
  quorlog certs --node 4=d.example,192.0.2.4 --client billing
  quorlog certs --renew`,
		Args: expect(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	f := cmd.Flags()
	f.StringVar(&o.dir, "certs", "./quorlog-certs", "keep the files in `DIR`")
	f.StringSliceVar(&o.peers, "peers", nil, "make one for each node in `ID=HOST:PORT,...`, the list that 'serve' takes")
	f.StringArrayVar(&o.nodes, "node", nil, "make one for a node, or add hosts to it, as `ID[=HOST,...]`; may be repeated")
	f.StringSliceVar(&o.clients, "client", nil, "make one for the user `NAME`; may be repeated")
	f.BoolVar(&o.renew, "renew", false, "replace those that --node and --client name, or else all, with new keys")
	f.IntVar(&o.days, "days", 365, "new certificates last `N` days")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *certsOptions) run(cmd *cobra.Command) error {
	listed, named, err := o.wanted()
	if err != nil {
		return err
	}
	authority, err := secure.OpenAuthority(o.dir)
	if err != nil {
		return err
	}
	present, err := secure.Holders(o.dir)
	if err != nil {
		return err
	}
	wanted := slices.Concat(listed, named)
	reports := []certificateReport{{File: filepath.Join(o.dir, secure.AuthorityFile), Action: "kept", Expires: authority.Expiry()}}
	if authority.New {
		if !slices.ContainsFunc(wanted, func(h secure.Holder) bool { return h.Node != 0 }) {
			wanted = append(wanted, secure.Holder{Node: 1}, secure.Holder{Node: 2}, secure.Holder{Node: 3})
		}
		reports[0].Action, wanted = "made", append(wanted, secure.Holder{User: broker.DefaultAdmin})
	}
	for i, h := range merge(present, wanted) {
		report := certificateReport{File: filepath.Join(o.dir, h.File()), Action: "kept", Expires: h.Expiry, Hosts: h.Hosts}
		switch {
		case i >= len(present):
			report.Action = "made"
		case len(h.Hosts) > len(present[i].Hosts), o.renew && (len(named) == 0 || indexOfHolder(named, h) >= 0):
			report.Action = "renewed"
		}
		if report.Action != "kept" {
			if report.Expires, err = authority.Issue(h, time.Duration(o.days)*24*time.Hour); err != nil {
				return err
			}
		}
		reports = append(reports, report)
	}
	return printList(cmd, o.asJSON, reports, []any{"FILE", "ACTION", "EXPIRES", "HOSTS"}, func(r certificateReport) []any {
		return []any{r.File, r.Action, r.Expires.Format(time.DateOnly), cmp.Or(strings.Join(r.Hosts, ","), "-")}
	})
}

// wanted checks the flags before anything is written. It returns the holders in --peers, and those named singly.
func (o *certsOptions) wanted() (listed, named []secure.Holder, err error) {
	switch {
	case o.dir == "":
		return nil, nil, errors.New("--certs is empty: name a directory")
	case o.days < 1 || o.days > maxCertificateDays:
		return nil, nil, fmt.Errorf("--days must be from 1 to %d", maxCertificateDays)
	case o.renew:
		if present, err := secure.Holders(o.dir); len(present) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			return nil, nil, fmt.Errorf("%s has no certificates to renew: name their directory with --certs", o.dir)
		}
	}
	if len(o.peers) > 0 {
		peers, err := parsePeers(o.peers)
		for _, id := range slices.Sorted(maps.Keys(peers)) {
			h := secure.Holder{Node: id}
			name, _, _ := net.SplitHostPort(peers[id])
			err = cmp.Or(err, h.AddHost(name))
			listed = append(listed, h)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("--peers: %w", err)
		}
	}
	for _, spec := range o.nodes {
		h, err := parseNodeHosts(spec)
		if err != nil {
			return nil, nil, fmt.Errorf("--node: %w", err)
		}
		named = append(named, h)
	}
	for _, user := range o.clients {
		user = strings.TrimSpace(user)
		if err := secure.CheckUser(user); err != nil {
			return nil, nil, fmt.Errorf("--client: %w", err)
		}
		named = append(named, secure.Holder{User: user})
	}
	return listed, named, nil
}

// parseNodeHosts reads ID[=HOST,...].
func parseNodeHosts(spec string) (h secure.Holder, err error) {
	digits, hosts, _ := strings.Cut(spec, "=")
	if h.Node, err = strconv.Atoi(strings.TrimSpace(digits)); err != nil || strings.Contains(hosts, "=") {
		return h, fmt.Errorf("%q is not ID or ID=HOST,...: repeat the flag for each node", spec)
	}
	if _, err := host.CheckID(h.Node); err != nil {
		return h, err
	}
	for _, name := range strings.Fields(strings.ReplaceAll(hosts, ",", " ")) {
		if bare, _, err := net.SplitHostPort(name); err == nil {
			name = bare
		}
		if err := h.AddHost(strings.Trim(name, "[]")); err != nil {
			return h, err
		}
	}
	return h, nil
}

func indexOfHolder(holders []secure.Holder, h secure.Holder) int {
	return slices.IndexFunc(holders, func(other secure.Holder) bool { return other.File() == h.File() })
}

// merge returns those present, in place and with any new hosts, and then the new ones.
func merge(present, wanted []secure.Holder) []secure.Holder {
	all := slices.Clone(present)
	for _, h := range wanted {
		i := indexOfHolder(all, h)
		if i < 0 {
			all = append(all, h)
			continue
		}
		for _, name := range h.Hosts {
			_ = all[i].AddHost(name) // h has taken it already
		}
	}
	return all
}
