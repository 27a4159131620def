// Package connect makes every client of a run, so that all use TLS or none does.
package connect

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Set by UseTLS, before there is any client.
var (
	certs   string
	config  *tls.Config
	browser = http.DefaultClient
)

// UseTLS has later clients act as the administrator, with the files that `quorlog certs` made in dir.
func UseTLS(dir string) error {
	own, err := TLS(dir, "admin")
	if err == nil {
		certs, config, browser = dir, own, &http.Client{Transport: &http.Transport{TLSClientConfig: own}}
	}
	return err
}

// Certs returns the directory of certificates, or "" if the run has no TLS.
func Certs() string { return certs }

// TLS returns a client's side of TLS, with the user's certificate unless user is "".
func TLS(dir, user string) (*tls.Config, error) {
	authority, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err != nil {
		return nil, err
	}
	own := &tls.Config{RootCAs: x509.NewCertPool()}
	if !own.RootCAs.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("ca.crt in %s holds no certificate", dir)
	}
	if user == "" {
		return own, nil
	}
	path := filepath.Join(dir, "client-"+user+".pem")
	pair, err := tls.LoadX509KeyPair(path, path)
	own.Certificates = []tls.Certificate{pair}
	return own, err
}

// JavaTLS returns the properties with which Kafka's own code trusts dir's authority, and shows the file unless that is "".
func JavaTLS(dir, file string) []string {
	properties := []string{"ssl.truststore.type=PEM", "ssl.truststore.location=" + filepath.Join(dir, "ca.crt")}
	if file != "" {
		properties = append(properties, "ssl.keystore.type=PEM", "ssl.keystore.location="+filepath.Join(dir, file))
	}
	return properties
}

// JavaClient returns the properties that a Java client needs in this run.
func JavaClient() []string {
	if certs == "" {
		return nil
	}
	return append(JavaTLS(certs, "client-admin.pem"), "security.protocol=SSL")
}

// Kafka is kgo.NewClient.
func Kafka(options ...kgo.Opt) (*kgo.Client, error) {
	if config != nil {
		options = append([]kgo.Opt{kgo.DialTLSConfig(config)}, options...)
	}
	return kgo.NewClient(options...)
}

// HTTP returns the client for a node's HTTP port, and the start of its URLs.
func HTTP(address string) (client *http.Client, url string) {
	if config != nil {
		return browser, "https://" + address
	}
	return browser, "http://" + address
}
