package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
)

const natsConfig = `
server_name: n%d
listen: %q
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: %q, routes: ["nats://%s"] }
`

var natsReadyLine = regexp.MustCompile(`new (remote |JetStream cluster )?metadata leader`)

// StartNATS starts a NATS cluster whose JetStream syncs every write, and waits until it has a leader.
func (w *Workspace) StartNATS(ctx context.Context) (*Cluster, error) {
	binary, err := w.buildNATS(ctx)
	if err != nil {
		return nil, err
	}
	addresses, err := FreeAddresses(2 * Size)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: "nats", Brokers: addresses[:Size]}
	routes := addresses[Size:]
	if c.dir, err = os.MkdirTemp(w.Dir, "nats-"); err != nil {
		return nil, err
	}
	configPath := func(i int) string { return c.DataDir(i) + ".conf" }
	for i := range Size {
		config := fmt.Sprintf(natsConfig, i+1, c.Brokers[i], c.DataDir(i), routes[i], strings.Join(routes, `", "nats://`))
		if err := os.WriteFile(configPath(i), []byte(config), 0o644); err != nil {
			return nil, err
		}
	}
	command := func(i int) []string { return []string{binary, "--config", configPath(i)} }
	// A leader can be elected while one pair of servers still waits to dial again.
	ready := func(ctx context.Context) error {
		err := c.logsMatch(natsReadyLine)(ctx)
		for _, route := range routes {
			err = cmp.Or(err, c.logsMatch(regexp.MustCompile(regexp.QuoteMeta(route)+` - rid:\d+ - Route connection created`))(ctx))
		}
		return err
	}
	if err := c.launch(ctx, command, ready); err != nil {
		return nil, err
	}
	return c, nil
}
