package secure

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	// A user's name is also part of a file's. X.509 allows a common name 64 characters.
	userPattern = regexp.MustCompile(`^[A-Za-z0-9._@-]{1,64}$`)
	hostPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	// Every node's certificate is good for these, so that commands work on its own machine.
	loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}
)

// A Holder is a node or a user that has, or is to have, a certificate.
type Holder struct {
	// Node is zero for a user.
	Node int
	// Hosts are the names and IP addresses at which clients reach a node, loopback aside.
	Hosts []string
	User  string
	// Expiry is that of the certificate that Holders found.
	Expiry time.Time
}

// File names the file with the holder's key and certificate.
func (h Holder) File() string {
	if h.Node != 0 {
		return NodeFile(h.Node)
	}
	return ClientFile(h.User)
}

// AddHost adds a name or an IP address, unless the holder has it.
func (h *Holder) AddHost(host string) error {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	address, err := netip.ParseAddr(host)
	switch {
	case err == nil && address.IsUnspecified():
		return fmt.Errorf("no client can dial %s: give the node's name or address", host)
	case err == nil:
		host = address.WithZone("").Unmap().String()
	case !hostPattern.MatchString(host):
		return fmt.Errorf("%q is neither a host's name nor an IP address", host)
	case strings.HasSuffix(host, nodeDomain):
		return fmt.Errorf("names under %s tell nodes apart, and cannot be given as hosts", nodeDomain[1:])
	}
	if !slices.Contains(h.Hosts, host) && !slices.Contains(loopbackHosts, host) {
		h.Hosts = append(slices.Clip(h.Hosts), host)
	}
	return nil
}

// CheckUser refuses a name for which no certificate can be made.
func CheckUser(name string) error {
	if !userPattern.MatchString(name) {
		return fmt.Errorf("%q cannot name a client's certificate: use up to 64 ASCII letters, digits, '.', '_', '@' and '-'", name)
	}
	return nil
}

// template gives a user no DNS name and no use as a server, so that it can pass for no node.
func (h Holder) template() (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: h.User}, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if h.Node == 0 {
		return template, CheckUser(h.User)
	}
	template.Subject.CommonName, template.DNSNames = NodeName(h.Node), []string{NodeName(h.Node)}
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	for _, host := range slices.Concat(h.Hosts, loopbackHosts) {
		if address, err := netip.ParseAddr(host); err == nil {
			template.IPAddresses = append(template.IPAddresses, address.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template, nil
}

// Holders lists the nodes and users that have a file in dir.
func Holders(dir string) ([]Holder, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var holders []Holder
	for _, entry := range entries {
		var h Holder
		stem := strings.TrimSuffix(entry.Name(), holderSuffix)
		if digits, isNode := strings.CutPrefix(stem, nodePrefix); isNode {
			h.Node, _ = strconv.Atoi(digits)
		} else {
			h.User = strings.TrimPrefix(stem, clientPrefix)
		}
		if h.File() != entry.Name() {
			continue
		}
		if err := h.read(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
		holders = append(holders, h)
	}
	return holders, nil
}

func (h *Holder) read(path string) error {
	file, err := readPEM(path)
	if err != nil {
		return err
	}
	chain, err := file.certificates()
	if err != nil {
		return err
	}
	leaf := chain[0]
	// Renewal goes by the file's name, and must not turn one holder into another.
	if h.Node == 0 && leaf.Subject.CommonName != h.User || h.Node != 0 && CheckNode(leaf, h.Node) != nil {
		return fmt.Errorf("%s holds the certificate of %q: rename or remove it", path, leaf.Subject.CommonName)
	}
	h.Expiry = leaf.NotAfter
	for _, name := range leaf.DNSNames {
		_ = h.AddHost(name) // it refuses the node's own name, which is no host
	}
	for _, address := range leaf.IPAddresses {
		_ = h.AddHost(address.String())
	}
	return nil
}
