package secure

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// The files in a directory of certificates. A holder's key and certificate share
// one file, so that a renewal is one rename, and because Java wants them so.
const (
	// AuthorityFile lists the authorities that are trusted.
	AuthorityFile = "ca.crt"
	// AuthorityKeyFile signs new certificates. No node or client needs it.
	AuthorityKeyFile = "ca.key"
	// clientAuthorityFile, if it is there, replaces AuthorityFile for verifying clients.
	clientAuthorityFile = "client-ca.crt"

	nodePrefix, clientPrefix, holderSuffix = "node-", "client-", ".pem"
)

// NodeFile holds a node's key and certificate.
func NodeFile(id int) string { return nodePrefix + strconv.Itoa(id) + holderSuffix }

// ClientFile holds a user's key and certificate.
func ClientFile(user string) string { return clientPrefix + user + holderSuffix }

// A pemFile is what a file held when it was read.
type pemFile struct{ path, text string }

func readPEM(path string) (pemFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return pemFile{}, err
	}
	defer file.Close()
	text, err := readText(file)
	if err != nil {
		return pemFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return pemFile{path: path, text: string(text)}, nil
}

// blocks refuses a file that is cut short, which pem.Decode passes over in silence.
func (f pemFile) blocks() ([]*pem.Block, error) {
	var blocks []*pem.Block
	text := []byte(f.text)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch begun := bytes.Count(text, []byte("-----BEGIN")); {
	case begun == 0:
		return nil, fmt.Errorf("%s is not in PEM form: it has no line that starts with -----BEGIN", f.path)
	case begun != len(blocks):
		return nil, fmt.Errorf("%s is cut short or damaged: copy it again", f.path)
	}
	return blocks, nil
}

func (f pemFile) certificates() ([]*x509.Certificate, error) {
	blocks, err := f.blocks()
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s holds no certificate", f.path)
	}
	return certificates, nil
}

func (f pemFile) pool() (*x509.CertPool, error) {
	certificates, err := f.certificates()
	return poolOf(certificates), err
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// keyPair joins a chain of certificates to its key. They may be the same file.
func keyPair(chain, key pemFile) (tls.Certificate, error) {
	if _, err := chain.certificates(); err != nil {
		return tls.Certificate{}, err
	}
	blocks, err := key.blocks()
	if err != nil {
		return tls.Certificate{}, err
	}
	for _, block := range blocks {
		if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
			return tls.Certificate{}, fmt.Errorf("the key in %s has a passphrase: take it off with 'openssl pkey'", key.path)
		}
	}
	pair, err := tls.X509KeyPair([]byte(chain.text), []byte(key.text))
	if err != nil {
		return pair, fmt.Errorf("%s does not hold the key for the certificate in %s: %w", key.path, filepath.Base(chain.path), err)
	}
	return pair, nil
}

// baseConfig is what every end shares. Connections last long, so resuming one
// would save little, and a ticket could outlive the authority that earned it.
func baseConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true}
}

// ClientConfig returns a client's side of TLS. With no authorities it trusts the
// system's, with no certificate it shows none, and with no key it looks for one
// in the certificate's file.
func ClientConfig(authoritiesPath, certificatePath, keyPath string) (*tls.Config, error) {
	config := baseConfig()
	if authoritiesPath != "" {
		authorities, err := readPEM(authoritiesPath)
		if err == nil {
			config.RootCAs, err = authorities.pool()
		}
		if err != nil {
			return nil, err
		}
	}
	if certificatePath == "" {
		return config, nil
	}
	chain, err := readPEM(certificatePath)
	key := chain
	if err == nil && keyPath != "" {
		key, err = readPEM(keyPath)
	}
	if err != nil {
		return nil, err
	}
	pair, err := keyPair(chain, key)
	// Go would keep back a certificate that the node does not ask for, and the
	// client would then hear only that it had not authenticated.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, err
}
