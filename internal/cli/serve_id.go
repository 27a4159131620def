package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/quorlog/quorlog/internal/host"
)

func (o *serveOptions) chooseID(flags *pflag.FlagSet, peers map[int]string) (int, error) {
	switch {
	case o.idFromHostname && flags.Changed("id"):
		return 0, errors.New("--id and --id-from-hostname both say which node this is: give one")
	case o.idFromHostname:
		name, err := os.Hostname()
		if err != nil {
			return 0, fmt.Errorf("--id-from-hostname: %w", err)
		}
		return idOfHost(name, peers)
	case len(peers) > 0 && !flags.Changed("id"):
		return 0, errors.New("--peers needs --id, to say which of the nodes this is")
	}
	if _, err := host.CheckID(o.node.ID); err != nil {
		return 0, fmt.Errorf("--id: %w", err)
	}
	return o.node.ID, nil
}

// idOfHost adds one to the number that ends a host's name, since a StatefulSet counts from 0 and ids from 1.
func idOfHost(name string, peers map[int]string) (int, error) {
	name = firstLabel(name)
	dash := strings.LastIndex(name, "-")
	ordinal, err := strconv.ParseUint(name[dash+1:], 10, 30)
	if dash < 0 || err != nil {
		return 0, fmt.Errorf("--id-from-hostname: the host's name %q does not end in a dash and a number, as quorlog-0 does: give --id instead", name)
	}
	id := int(ordinal) + 1
	for listed, address := range peers {
		switch {
		case listed == id || firstLabel(address) != name:
		case firstLabel(peers[id]) == name:
			return 0, fmt.Errorf("--id-from-hostname cannot tell node %d from node %d, since --peers has a host called %s for both: give --id instead", id, listed, name)
		default: // Machines that are numbered from 1 would each take the next one's place.
			return 0, fmt.Errorf("--id-from-hostname makes %s node %d, but --peers lists it as node %d: correct the list, or give --id instead", name, id, listed)
		}
	}
	return id, nil
}

// firstLabel returns a host's name up to its first dot, and without any port.
func firstLabel(address string) string {
	if name, _, err := net.SplitHostPort(address); err == nil {
		address = name
	}
	label, _, _ := strings.Cut(strings.ToLower(address), ".")
	return label
}
