package secure

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"time"
)

// EphemeralPeers returns TLS between nodes 1 to count that all run in this process.
// They share one key, which never leaves its memory, so no other process can pass for a peer.
func EphemeralPeers(count int) (*tls.Config, error) {
	key, _, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotBefore: time.Unix(0, 0), NotAfter: time.Now().Add(authorityLifetime)}
	for id := range count {
		template.DNSNames = append(template.DNSNames, NodeName(id+1))
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	config := baseConfig()
	config.Certificates, config.RootCAs = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, poolOf([]*x509.Certificate{certificate})
	config.MinVersion, config.ClientAuth, config.ClientCAs = tls.VersionTLS13, tls.RequireAndVerifyClientCert, config.RootCAs
	return config, nil
}
