package secure

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// nodeDomain is under .internal, for which no public authority may issue.
const nodeDomain = ".quorlog.internal"

// NodeName is the DNS name that makes a certificate a node's. It is never
// looked up: an address is no part of a node's identity.
func NodeName(id int) string { return fmt.Sprintf("node-%d%s", id, nodeDomain) }

// CheckNode refuses a certificate that is not this node's. A wildcard does not
// count, since it would be every node's.
func CheckNode(certificate *x509.Certificate, id int) error {
	if !slices.ContainsFunc(certificate.DNSNames, func(name string) bool { return strings.EqualFold(name, NodeName(id)) }) {
		return fmt.Errorf("the certificate of %q is not node %d's, which has the DNS name %s", certificate.Subject.CommonName, id, NodeName(id))
	}
	return nil
}

// User returns the common name in the other end's certificate, and when that or an authority
// behind it ends. The name is empty unless the certificate has been verified and is still current.
func User(state tls.ConnectionState) (name string, until time.Time) {
	for _, chain := range state.VerifiedChains {
		if end := endOf(chain); end.After(until) {
			name, until = chain[0].Subject.CommonName, end
		}
	}
	if time.Now().After(until) {
		return "", until
	}
	return name, until
}

func endOf(chain []*x509.Certificate) time.Time {
	return slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}
