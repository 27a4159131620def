package secure

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// clockSlack lets a machine whose clock is behind accept a new certificate.
	clockSlack = time.Hour
)

// An Authority signs the certificates in one directory.
type Authority struct {
	dir         string
	certificate *x509.Certificate
	key         crypto.PrivateKey
	// New is set if OpenAuthority made it.
	New bool
}

// OpenAuthority returns the authority in dir, and makes one if dir has no part of one.
func OpenAuthority(dir string) (*Authority, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	list, listErr := readPEM(filepath.Join(dir, AuthorityFile))
	key, keyErr := readPEM(filepath.Join(dir, AuthorityKeyFile))
	switch noList, noKey := errors.Is(listErr, fs.ErrNotExist), errors.Is(keyErr, fs.ErrNotExist); {
	case noList && noKey:
		return newAuthority(dir)
	case noKey:
		return nil, fmt.Errorf("%s has %s but not %s, so nothing can be signed: use the directory that has both, or an empty one", dir, AuthorityFile, AuthorityKeyFile)
	case noList:
		return nil, fmt.Errorf("%s has %s but not %s: copy it back from a node, or use an empty directory", dir, AuthorityKeyFile, AuthorityFile)
	case listErr != nil || keyErr != nil:
		return nil, errors.Join(listErr, keyErr)
	}
	// During a rotation the list has several, and the key says which one signs.
	certificates, err := list.certificates()
	for _, certificate := range certificates {
		pair, mismatch := keyPair(pemFile{path: list.path, text: string(encodeCertificate(certificate.Raw))}, key)
		if err = mismatch; err == nil {
			return &Authority{dir: dir, certificate: certificate, key: pair.PrivateKey}, nil
		}
	}
	return nil, err
}

func newAuthority(dir string) (*Authority, error) {
	if holders, err := Holders(dir); err != nil {
		return nil, err
	} else if len(holders) > 0 {
		return nil, fmt.Errorf("%s has %s but not the authority that signed it: use the directory that has %s, or an empty one", dir, holders[0].File(), AuthorityKeyFile)
	}
	key, encodedKey, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// The name is unique, since some clients tell authorities apart by name alone.
		Subject:   pkix.Name{CommonName: "Quorlog authority " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	// A link fails if its name is taken, so of two runs at once only one makes the authority.
	if err := publish(filepath.Join(dir, AuthorityKeyFile), encodedKey, 0o600, os.Link); err != nil {
		return nil, err
	}
	if err := publish(filepath.Join(dir, AuthorityFile), encodeCertificate(der), 0o644, os.Link); err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &Authority{dir: dir, certificate: certificate, key: key, New: true}, err
}

// Expiry returns when the authority ends. Nothing that it signs lasts longer.
func (a *Authority) Expiry() time.Time { return a.certificate.NotAfter }

// Issue writes a new key and certificate for h, in place of any that it has, and returns when they end.
func (a *Authority) Issue(h Holder, lifetime time.Duration) (time.Time, error) {
	template, err := h.template()
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	if !a.Expiry().After(now) {
		return time.Time{}, fmt.Errorf("the authority in %s ended on %s: make a new one in an empty directory", a.dir, a.Expiry().Format(time.DateOnly))
	}
	template.NotBefore, template.NotAfter = now.Add(-clockSlack), now.Add(min(lifetime, a.Expiry().Sub(now))).UTC().Truncate(time.Second)
	key, encodedKey, err := newKey()
	if err != nil {
		return time.Time{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return time.Time{}, err
	}
	return template.NotAfter, publish(filepath.Join(a.dir, h.File()), append(encodedKey, encodeCertificate(der)...), 0o600, os.Rename)
}

// newKey makes a P-256 key in PKCS #8, which Java, OpenSSL and Go all read.
func newKey() (key *ecdsa.PrivateKey, encoded []byte, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// publish gives a file its name only once it is whole.
func publish(path string, content []byte, mode fs.FileMode, name func(from, to string) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return name(file.Name(), path)
}
