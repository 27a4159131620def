package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

// A securedUser's commands say CERTS, OTHER, RIGHT and WRONG for the cluster's
// certificates, another authority's, and files with the administrator's password and another.
type securedUser struct {
	user
	words *strings.Replacer
}

func newSecuredUser(t *testing.T, security broker.Security) securedUser {
	certs := securetest.Dir(t, 1, "admin", "bob")
	cluster, err := broker.Start(broker.ClusterConfig{Certs: certs, Security: security, Admin: broker.Admin{Password: "hunter 2"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return securedUser{user{t, cluster, cluster.Addrs()[0]}, strings.NewReplacer(
		"CERTS", certs, "OTHER", securetest.Dir(t, 0, "admin"), "RIGHT", writeFile(t, "\ufeffhunter 2\r\n"), "WRONG", writeFile(t, "hunter 3\n"))}
}

func (u securedUser) with(flags, command string, more ...string) outcome {
	for _, word := range strings.Fields(flags) {
		more = append(more, u.words.Replace(word))
	}
	return u.pipe("a line\n", command, more...)
}

func TestEveryCommandWorksOverTLS(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--certs CERTS", "--certs CERTS --user admin --password-file RIGHT"} {
		u, backup := newSecuredUser(t, ""), filepath.Join(t.TempDir(), "backup")
		u.with(flags, "topic create t").succeeds()
		u.with(flags, "produce t").succeeds()
		u.with(flags, "consume t").prints("a line\n")
		u.with(flags, "consume t --group g").prints("a line\n")
		u.with(flags, "group describe g").succeeds()
		u.with(flags, "node list").succeeds()
		u.with(flags, "backup create", backup).succeeds()
		if info, err := os.Stat(backup); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("the backup is not private: %v, %v", info, err)
		}
		next := newSecuredUser(t, "")
		next.with(flags, "backup restore", backup).succeeds()
		next.with(flags, "consume t").prints("a line\n")
	}
}

func TestAFailureToLogInNamesItsCause(t *testing.T) {
	t.Parallel()
	const password = " --user admin --password-file RIGHT"
	for security, cases := range map[broker.Security]map[string]string{
		broker.SecurityTLS: {
			"--tls-ca CERTS/ca.crt --tls-cert CERTS/client-admin.pem": "",
			"--certs CERTS --sasl-mechanism SCRAM-SHA-512" + password: "",
			"--certs CERTS --sasl-mechanism plain" + password:         "",
			"":              "takes only TLS",
			password:        "takes only TLS",
			"--tls":         "not from an authority that is trusted",
			"--certs OTHER": "not from an authority that is trusted",
			"--certs CERTS --tls-cert OTHER/client-admin.pem":            "refused the certificate",
			"--tls-ca CERTS/ca.crt":                                      "has not said who it is",
			"--certs CERTS --user admin --password-file WRONG":           `did not accept user "admin"`,
			"--certs CERTS --user carol":                                 "quorlog certs --client carol",
			"--certs CERTS --user admin --tls-cert CERTS/client-bob.pem": `is the certificate of "bob"`,
			"--certs CERTS --password-file RIGHT":                        "a password needs --user",
			"--certs CERTS --user admin --password-file CERTS/ca.crt":    "more than one line",
			"--certs CERTS --sasl-mechanism gssapi" + password:           "is not scram-sha-256",
			"--tls --user admin":                                         "needs a password or a certificate",
		},
		broker.SecurityTLSCertificate: {"--certs CERTS": "", "--certs CERTS" + password: "only client certificates"},
		broker.SecurityTLSSASL:        {"--certs CERTS" + password: "", "--certs CERTS": "has not said who it is"},
		broker.SecuritySASL:           {password: "", "": "has not said who it is", "--sasl-mechanism plain" + password: "needs TLS"},
		broker.SecurityNone:           {"": "", "--certs CERTS": "does not use TLS", password: "takes no password"},
	} {
		u := newSecuredUser(t, security)
		for flags, want := range cases {
			t.Run(string(security)+" "+flags, func(t *testing.T) {
				u.t = t
				if got := u.with(flags, "topic list"); want == "" {
					got.succeeds()
				} else if got.fails(want); strings.Contains(got.stderr, "hunter") {
					t.Errorf("it printed the password: %s", got.stderr)
				}
			})
		}
	}
}
