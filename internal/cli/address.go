package cli

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"

	"github.com/quorlog/quorlog/internal/host"
)

// splitAddress checks the form of HOST:PORT. The host may be empty and the
// port zero, as they may for a listener.
func splitAddress(address string) (name string, port int, err error) {
	name, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == '=' || r == '/' }) {
		return "", 0, fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:9092 or [::1]:9092", address)
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the port in %q must be a number up to 65535", address)
	}
	return name, int(n), nil
}

// dialAddress checks an address that others will dial, and returns it in a
// form that can be compared.
func dialAddress(address string) (string, error) {
	name, port, err := splitAddress(address)
	if err != nil {
		return "", err
	}
	if name == "" || port == 0 || net.ParseIP(name).IsUnspecified() {
		return "", fmt.Errorf("%q cannot be dialled: give a particular host and port", address)
	}
	return net.JoinHostPort(strings.ToLower(name), strconv.Itoa(port)), nil
}

// parsePeers reads entries of the form ID=HOST:PORT.
func parsePeers(entries []string) (map[int]string, error) {
	peers := map[int]string{}
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		name, address, ok := strings.Cut(entry, "=")
		if !ok || strings.Contains(address, "=") {
			return nil, fmt.Errorf("%q is not ID=HOST:PORT: write a list such as 1=127.0.0.1:9701,2=127.0.0.1:9702,3=127.0.0.1:9703", entry)
		}
		id, err := strconv.Atoi(strings.TrimSpace(name))
		if err != nil {
			return nil, fmt.Errorf("in %q, a node's id must be a number", entry)
		}
		address, err = dialAddress(strings.TrimSpace(address))
		if err != nil {
			return nil, fmt.Errorf("node %d: %w", id, err)
		}
		if peers[id] != "" {
			return nil, fmt.Errorf("node %d is listed twice: give each node its own id", id)
		}
		peers[id] = address
	}
	if len(peers) == 0 {
		return nil, errors.New("the list is empty: name the nodes, or leave the flag out to run alone")
	}
	_, err := host.CheckPeers(peers)
	return peers, err
}
