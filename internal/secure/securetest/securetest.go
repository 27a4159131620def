// Package securetest makes certificates for tests.
package securetest

import (
	"crypto/tls"
	"path/filepath"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/secure"
)

// Dir returns a directory with a new authority, and certificates for nodes 1 to nodes and for users.
func Dir(t testing.TB, nodes int, users ...string) string {
	t.Helper()
	dir := t.TempDir()
	authority, err := secure.OpenAuthority(dir)
	if err != nil {
		t.Fatal(err)
	}
	var holders []secure.Holder
	for id := range nodes {
		holders = append(holders, secure.Holder{Node: id + 1})
	}
	for _, user := range users {
		holders = append(holders, secure.Holder{User: user})
	}
	for _, holder := range holders {
		if _, err := authority.Issue(holder, 24*time.Hour); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Client returns a client's side of TLS, with the user's certificate unless user is "".
func Client(t testing.TB, dir, user string) *tls.Config {
	t.Helper()
	certificate := ""
	if user != "" {
		certificate = filepath.Join(dir, secure.ClientFile(user))
	}
	config, err := secure.ClientConfig(filepath.Join(dir, secure.AuthorityFile), certificate, "")
	if err != nil {
		t.Fatal(err)
	}
	return config
}
