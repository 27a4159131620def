package secure

import (
	"fmt"
	"slices"
)

// A Mode says how a Kafka listener protects its clients and tells them apart.
type Mode string

// The modes of a listener.
const (
	// None has no encryption, and every client is anonymous.
	None Mode = "none"
	// SASL takes SCRAM with no encryption.
	SASL Mode = "sasl"
	// TLS takes SASL or a client certificate. SASL wins if a client has both.
	TLS Mode = "tls"
	// TLSSASL takes only SASL.
	TLSSASL Mode = "tls-sasl"
	// TLSCertificate takes only a client certificate.
	TLSCertificate Mode = "tls-cert"
)

// Check refuses what is not a mode.
func (m Mode) Check() error {
	if !slices.Contains([]Mode{None, SASL, TLS, TLSSASL, TLSCertificate}, m) {
		return fmt.Errorf("%q is no kind of security: use %s, %s, %s, %s or %s", string(m), TLS, TLSSASL, TLSCertificate, SASL, None)
	}
	return nil
}

// Encrypts reports whether connections use TLS.
func (m Mode) Encrypts() bool { return m == TLS || m == TLSSASL || m == TLSCertificate }

// TakesSASL reports whether a client may authenticate with SASL.
func (m Mode) TakesSASL() bool { return m == SASL || m == TLS || m == TLSSASL }

// TakesCertificates reports whether a client may authenticate with a certificate.
func (m Mode) TakesCertificates() bool { return m == TLS || m == TLSCertificate }

// Authenticates reports whether a client must say who it is.
func (m Mode) Authenticates() bool { return m.TakesSASL() || m.TakesCertificates() }
