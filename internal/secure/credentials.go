package secure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	rereadInterval = time.Second
	// expiryNotice is how long before its end a certificate is warned of, unless it is short-lived.
	expiryNotice          = 30 * 24 * time.Hour
	expiryWarningInterval = 24 * time.Hour
)

// Credentials are a node's certificate and the authorities that it trusts, as
// its directory now has them. Files that do not make a sound whole, as when one
// is half written, leave the last sound ones in use. The methods may be called
// from any goroutine.
type Credentials struct {
	dir    string
	node   int
	logger *slog.Logger

	mu             sync.Mutex
	current        *material
	read, reminded time.Time
	complaint      string
}

// nodeFiles are the files that one node uses.
type nodeFiles struct{ authorities, clientAuthorities, chain, key pemFile }

// material is a sound set of files, ready for use.
type material struct {
	files nodeFiles
	leaf  *x509.Certificate
	// expiry is the earliest in the chain.
	expiry  time.Time
	peers   *tls.Config
	clients map[Mode]*tls.Config
}

// Load reads a node's credentials from dir.
func Load(dir string, node int, logger *slog.Logger) (*Credentials, error) {
	c := &Credentials{dir: dir, node: node, logger: logger, read: time.Now()}
	if err := c.reread(); err != nil {
		return nil, err
	}
	c.fresh()
	return c, nil
}

// Peers returns the node's side of TLS with other nodes, in either direction.
func (c *Credentials) Peers() *tls.Config { return c.fresh().peers }

// Clients returns the node's side of TLS on a listener whose mode encrypts.
func (c *Credentials) Clients(mode Mode) *tls.Config { return c.fresh().clients[mode] }

// Expiry returns when the node's certificate, or an authority behind it, ends.
func (c *Credentials) Expiry() time.Time { return c.fresh().expiry }

// Covers reports whether a client that dials host would accept the node's certificate.
func (c *Credentials) Covers(host string) bool { return c.fresh().leaf.VerifyHostname(host) == nil }

func (c *Credentials) fresh() *material {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Sub(c.read) >= rereadInterval {
		c.read = now
		if err := c.reread(); err == nil {
			c.complaint = ""
		} else if complaint, _, _ := strings.Cut(err.Error(), "current time"); complaint != c.complaint {
			c.complaint = complaint
			c.logger.Warn("cannot use the changed certificates, so the earlier ones stay in use", "reason", err)
		}
	}
	m := c.current
	notice := min(expiryNotice, m.leaf.NotAfter.Sub(m.leaf.NotBefore)/5)
	if m.expiry.Sub(now) < notice && now.Sub(c.reminded) >= expiryWarningInterval {
		c.reminded = now
		c.logger.Warn("this node's certificate is near its end: renew it", "file", m.files.chain.path, "expires", m.expiry)
	}
	return m
}

// Watch looks at the files now and then until done is closed, so that a fault in
// them, or their coming end, is logged though nobody connects.
func (c *Credentials) Watch(done <-chan struct{}) {
	for tick := time.Tick(10 * rereadInterval); ; c.fresh() {
		select {
		case <-tick:
		case <-done:
			return
		}
	}
}

func (c *Credentials) reread() error {
	files, err := readNodeFiles(c.dir, c.node)
	if err != nil || c.current != nil && files == c.current.files {
		return err
	}
	m, err := files.parse(c.node)
	if err != nil {
		return err
	}
	if c.current != nil {
		c.logger.Info("took up changed certificates", "expires", m.expiry)
	}
	if info, err := os.Stat(files.key.path); err == nil && info.Mode().Perm()&0o004 != 0 && runtime.GOOS != "windows" {
		c.logger.Warn("every user of this machine can read the node's key: run chmod 600 on it", "file", files.key.path)
	}
	c.current = m
	return nil
}

func readNodeFiles(dir string, node int) (files nodeFiles, err error) {
	if files.authorities, err = readPEM(filepath.Join(dir, AuthorityFile)); errors.Is(err, fs.ErrNotExist) {
		return files, fmt.Errorf("%s has no %s: make certificates with 'quorlog certs'", dir, AuthorityFile)
	} else if err != nil {
		return files, err
	}
	if files.clientAuthorities, err = readPEM(filepath.Join(dir, clientAuthorityFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return files, err
	}
	// The second pair is what Kubernetes makes of a TLS secret.
	for _, names := range [][2]string{{NodeFile(node), NodeFile(node)}, {"tls.crt", "tls.key"}} {
		if files.chain, err = readPEM(filepath.Join(dir, names[0])); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if files.key = files.chain; err == nil && names[1] != names[0] {
			files.key, err = readPEM(filepath.Join(dir, names[1]))
		}
		return files, err
	}
	return files, fmt.Errorf("%s has neither %s nor tls.crt: make the first with 'quorlog certs --node %d=HOST'", dir, NodeFile(node), node)
}

func (f nodeFiles) parse(node int) (*material, error) {
	authorities, err := f.authorities.pool()
	if err != nil {
		return nil, err
	}
	clientAuthorities, err := cmp.Or(f.clientAuthorities, f.authorities).pool()
	if err != nil {
		return nil, err
	}
	pair, err := keyPair(f.chain, f.key)
	if err != nil {
		return nil, err
	}
	m := &material{files: f, clients: map[Mode]*tls.Config{}}
	if err := m.verify(authorities, node); err != nil {
		return nil, fmt.Errorf("%s: %w", f.chain.path, err)
	}
	side := func(verifiers *x509.CertPool, demand tls.ClientAuthType) *tls.Config {
		config := baseConfig()
		config.Certificates, config.RootCAs, config.ClientCAs, config.ClientAuth = []tls.Certificate{pair}, authorities, verifiers, demand
		return config
	}
	m.peers = side(authorities, tls.RequireAndVerifyClientCert)
	m.peers.MinVersion = tls.VersionTLS13
	m.clients[TLS] = side(clientAuthorities, tls.VerifyClientCertIfGiven)
	m.clients[TLSSASL] = side(nil, tls.NoClientCert)
	m.clients[TLSCertificate] = side(clientAuthorities, tls.RequireAndVerifyClientCert)
	return m, nil
}

// verify judges the node's certificate as its peers will, and notes when it ends.
func (m *material) verify(authorities *x509.CertPool, node int) error {
	chain, err := m.files.chain.certificates()
	if err != nil {
		return err
	}
	m.leaf, m.expiry = chain[0], chain[0].NotAfter
	if err := CheckNode(m.leaf, node); err != nil {
		return err
	}
	for _, use := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		paths, err := m.leaf.Verify(x509.VerifyOptions{Roots: authorities, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{use}})
		if err != nil {
			return fmt.Errorf("%w: a node needs a current certificate for both server and client use, from an authority in %s", err, AuthorityFile)
		}
		if end := endOf(paths[0]); end.Before(m.expiry) {
			m.expiry = end
		}
	}
	return nil
}
