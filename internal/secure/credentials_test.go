package secure_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func load(t *testing.T, dir string, logger *slog.Logger) *secure.Credentials {
	t.Helper()
	credentials, err := secure.Load(dir, 1, logger)
	must(t, err)
	return credentials
}

// userSeenBy shakes hands in memory, and returns who the server takes the client for.
func userSeenBy(server, client *tls.Config) (string, error) {
	near, far := net.Pipe()
	defer far.Close()
	client = client.Clone()
	client.ServerName = "localhost"
	go func() {
		defer near.Close()
		if conn, err := secure.Client(near, client); err == nil {
			_, _ = conn.Read(make([]byte, 1))
		}
	}()
	_ = far.SetDeadline(time.Now().Add(time.Minute)) // a refusal can leave both ends writing
	conn, err := secure.Server(far, server)
	if err != nil {
		return "", err
	}
	name, _ := secure.User(conn.ConnectionState())
	return name, nil
}

func TestEachModeTakesItsOwnClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, other := securetest.Dir(t, 1, "alice"), securetest.Dir(t, 0, "alice")
		forged, err := secure.ClientConfig(filepath.Join(dir, "ca.crt"), filepath.Join(other, "client-alice.pem"), "")
		must(t, err)
		clients := []*tls.Config{securetest.Client(t, dir, "alice"), securetest.Client(t, dir, ""), forged}
		for mode, wants := range map[secure.Mode][]string{
			secure.TLS:            {"alice", "", "refused"},
			secure.TLSSASL:        {"", "", ""},
			secure.TLSCertificate: {"alice", "refused", "refused"},
		} {
			for i, want := range wants {
				got, err := userSeenBy(load(t, dir, quiet).Clients(mode), clients[i])
				if err != nil {
					got = "refused"
				}
				if got != want {
					t.Errorf("%s takes client %d for %q (%v), want %q", mode, i, got, err, want)
				}
			}
		}
	})
}

func TestAnAuthorityForClientsHasNoSayOverPeers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, company := securetest.Dir(t, 1), securetest.Dir(t, 2, "alice")
		write(t, dir, "client-ca.crt", read(t, company, "ca.crt"))
		showing := func(file string) *tls.Config {
			config, err := secure.ClientConfig(filepath.Join(dir, "ca.crt"), filepath.Join(company, file), "")
			must(t, err)
			return config
		}
		node := load(t, dir, quiet)
		if user, err := userSeenBy(node.Clients(secure.TLS), showing("client-alice.pem")); user != "alice" {
			t.Errorf("the client is %q: %v", user, err)
		}
		_, err := userSeenBy(node.Peers(), showing("node-2.pem"))
		wantError(t, err, "unknown authority")
	})
}

func TestRenewalAndRotationNeedNoRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, next := securetest.Dir(t, 1, "old"), securetest.Dir(t, 1, "new")
		var log bytes.Buffer
		node := load(t, dir, slog.New(slog.NewTextHandler(&log, nil)))
		both := read(t, dir, "ca.crt") + read(t, next, "ca.crt")
		trusting := func(authorities, holderDir, user string) *tls.Config {
			config := securetest.Client(t, holderDir, user)
			config.RootCAs = x509.NewCertPool()
			config.RootCAs.AppendCertsFromPEM([]byte(authorities))
			return config
		}
		clients := []*tls.Config{securetest.Client(t, dir, "old"), trusting(both, dir, "old"), trusting(both, next, "new"), securetest.Client(t, next, "new")}
		step := func(file, text, want string) {
			t.Helper()
			write(t, dir, file, text)
			time.Sleep(time.Second)
			got := ""
			for _, client := range clients {
				_, err := userSeenBy(node.Clients(secure.TLS), client)
				got += map[bool]string{true: "+", false: "-"}[err == nil]
			}
			if got != want {
				t.Errorf("after %d bytes of %s, the clients fare %s, want %s", len(text), file, got, want)
			}
		}
		renewed := read(t, next, "node-1.pem")
		step("ca.crt", "", "++--")
		step("ca.crt", both[:len(both)-100], "++--")
		step("ca.crt", both, "+++-")
		for _, length := range []int{0, 100, strings.Index(renewed, "-----BEGIN CERT"), len(renewed) - 100} {
			step("node-1.pem", renewed[:length], "+++-")
		}
		step("node-1.pem", read(t, dir, "client-old.pem"), "+++-")
		step("node-1.pem", renewed, "-+++")
		step("ca.crt", read(t, next, "ca.crt"), "--++")
		if text := log.String(); !strings.Contains(text, "cut short") || strings.Contains(text, "PRIVATE KEY-----") {
			t.Errorf("the log is:\n%s", text)
		}

		log.Reset()
		time.Sleep(23 * time.Hour)
		node.Expiry()
		node.Expiry()
		if strings.Count(log.String(), "near its end") != 1 {
			t.Errorf("the log is:\n%s", &log)
		}
		time.Sleep(2 * time.Hour)
		_, err := secure.Load(dir, 1, quiet)
		wantError(t, err, "expired")
	})
}

// encodings are ways in which people's editors save text.
var encodings = map[string]func(string) string{
	"as it is":     func(s string) string { return s },
	"no last LF":   func(s string) string { return strings.TrimSuffix(s, "\n") },
	"a blank line": func(s string) string { return s + "\n" },
	"CR LF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"a mark":       func(s string) string { return "\ufeff" + s },
	"UTF-16": func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
		return s
	},
}

func TestFilesAsPeopleSaveThemWork(t *testing.T) {
	clean := securetest.Dir(t, 1)
	key, chain := pem.Decode([]byte(read(t, clean, "node-1.pem")))
	for name, save := range encodings {
		if secret, err := secure.ReadSecret(strings.NewReader(save(" pâss word \n"))); secret != " pâss word " {
			t.Errorf("%s: the secret is %q: %v", name, secret, err)
		}
		dir := t.TempDir()
		write(t, dir, "ca.crt", save("subject=ours\n"+read(t, clean, "ca.crt")))
		write(t, dir, "tls.crt", save(string(chain)))
		write(t, dir, "tls.key", save(string(pem.EncodeToMemory(key))))
		if _, err := secure.Load(dir, 1, quiet); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for text, want := range map[string]string{"\r\n": "empty", "user\nhunter2\n": "more than one line", "h\x00u\x00": "not text"} {
		_, err := secure.ReadSecret(strings.NewReader(text))
		wantError(t, err, want)
	}
}

func TestUnsoundFilesAreNamed(t *testing.T) {
	clean, other := securetest.Dir(t, 2), securetest.Dir(t, 1)
	key, chain := pem.Decode([]byte(read(t, clean, "node-1.pem")))
	otherKey, _ := pem.Decode([]byte(read(t, other, "node-1.pem")))
	for want, text := range map[string]string{
		"is not node 1's":       read(t, clean, "node-2.pem"),
		"unknown authority":     read(t, other, "node-1.pem"),
		"does not hold the key": string(pem.EncodeToMemory(otherKey)) + string(chain),
		"has a passphrase":      string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: key.Bytes})) + string(chain),
		"holds no certificate":  string(pem.EncodeToMemory(key)),
		"not in PEM form":       string(key.Bytes),
	} {
		dir := t.TempDir()
		write(t, dir, "ca.crt", read(t, clean, "ca.crt"))
		write(t, dir, "node-1.pem", text)
		_, err := secure.Load(dir, 1, quiet)
		wantError(t, err, want)
		wantError(t, err, "node-1.pem")
	}
	wantError(t, secure.CheckNode(&x509.Certificate{DNSNames: []string{"*.quorlog.internal"}}, 1), "is not node 1's")
}
