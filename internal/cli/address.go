package cli

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"unicode"
)

// splitAddress checks the form of HOST:PORT. The host may be empty and the
// port zero, as they may for a listener.
func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsFunc(host, func(r rune) bool { return unicode.IsSpace(r) || r == '=' || r == '/' }) {
		return "", 0, fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:9092 or [::1]:9092", address)
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the port in %q must be a number up to 65535", address)
	}
	return host, int(n), nil
}

// dialAddress checks an address that others will dial, and returns it in a
// form that can be compared.
func dialAddress(address string) (string, error) {
	host, port, err := splitAddress(address)
	if err != nil {
		return "", err
	}
	if host == "" || port == 0 || net.ParseIP(host).IsUnspecified() {
		return "", fmt.Errorf("%q cannot be dialled: give a particular host and port", address)
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.Itoa(port)), nil
}

// Kafka's protocol carries a node's id in a signed 32-bit field.
func checkNodeID(id int) error {
	if id < 1 || id > math.MaxInt32 {
		return fmt.Errorf("a node's id must be a number from 1 to %d", math.MaxInt32)
	}
	return nil
}

// parsePeers reads entries of the form ID=HOST:PORT.
func parsePeers(entries []string) (map[int]string, error) {
	peers, owners := map[int]string{}, map[string]int{}
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		name, address, ok := strings.Cut(entry, "=")
		if !ok || strings.Contains(address, "=") {
			return nil, fmt.Errorf("%q is not ID=HOST:PORT: write a list such as 1=127.0.0.1:9701,2=127.0.0.1:9702,3=127.0.0.1:9703", entry)
		}
		id, _ := strconv.Atoi(strings.TrimSpace(name))
		if err := checkNodeID(id); err != nil {
			return nil, fmt.Errorf("in %q, %w", entry, err)
		}
		address, err := dialAddress(strings.TrimSpace(address))
		if err != nil {
			return nil, fmt.Errorf("node %d: %w", id, err)
		}
		if peers[id] != "" {
			return nil, fmt.Errorf("node %d is listed twice: give each node its own id", id)
		}
		if owner := owners[address]; owner != 0 {
			return nil, fmt.Errorf("nodes %d and %d are both at %s: give each node its own address", owner, id, address)
		}
		peers[id], owners[address] = address, id
	}
	if len(peers) == 0 {
		return nil, errors.New("the list is empty: name the nodes, or leave the flag out to run alone")
	}
	return peers, nil
}
