package secure

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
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

// User returns the common name in the other end's certificate, or "" unless it has been verified.
func User(state tls.ConnectionState) string {
	if len(state.VerifiedChains) == 0 {
		return ""
	}
	return state.VerifiedChains[0][0].Subject.CommonName
}
