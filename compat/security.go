package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/connect"
)

const securityTimeout = 3 * time.Minute

// A login is how a client says who it is, over TLS. With no mechanism it shows the user's certificate.
type login struct{ certs, user, mechanism, password string }

func (l login) String() string { return l.user + " by " + cmp.Or(l.mechanism, "certificate") }

func securityChecks(ctx context.Context, p *programs, name string) ([]check, error) {
	if *brokerName != "quorlog" {
		return nil, nil // The set-up is Quorlog's own.
	}
	certs, err := p.certs(ctx)
	if err != nil {
		return nil, err
	}
	as, err := loginClients(ctx, p, name)
	checks := []check{{name: name, run: func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
		return tryLogins(ctx, brokers.Brokers, certs, as)
	}}}
	if name == "java" && err == nil {
		var tools []check
		settings := javaSettings(login{certs: certs, user: "admin"})
		tools, err = transcriptChecks(ctx, p, "transcripts/secured", map[string]string{"admin": strings.Join(settings, "\n")})
		checks = append(checks, tools...)
	}
	for i := range checks {
		checks[i].flags = []string{"--certs", certs}
	}
	return checks, err
}

// loginClients returns the way to make one kind of client for any login.
func loginClients(ctx context.Context, p *programs, name string) (func(login) (client, error), error) {
	switch name {
	case "java":
		command, err := p.java(ctx, "Lines", briefJVM...)
		return func(l login) (client, error) { return java{command: command, settings: javaSettings(l)}, nil }, err
	case "kcat":
		_, _, err := newClient(ctx, name, p)
		return func(l login) (client, error) { return kcat{settings: librdkafkaSettings(l)}, nil }, err
	default:
		return func(l login) (client, error) {
			options, err := franzOptions(l)
			return franz{options}, err
		}, nil
	}
}

func javaSettings(l login) []string {
	if l.mechanism == "" {
		return append(connect.JavaTLS(l.certs, "client-"+l.user+".pem"), "security.protocol=SSL")
	}
	module := "scram.ScramLoginModule"
	if l.mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return append(connect.JavaTLS(l.certs, ""), "security.protocol=SASL_SSL", "sasl.mechanism="+l.mechanism,
		fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q;", module, l.user, l.password))
}

func librdkafkaSettings(l login) []string {
	// Older releases do not check the host's name unless they are told to.
	settings := []string{"ssl.ca.location=" + filepath.Join(l.certs, "ca.crt"), "ssl.endpoint.identification.algorithm=https"}
	if own := filepath.Join(l.certs, "client-"+l.user+".pem"); l.mechanism == "" {
		return append(settings, "security.protocol=SSL", "ssl.certificate.location="+own, "ssl.key.location="+own)
	}
	return append(settings, "security.protocol=SASL_SSL", "sasl.mechanism="+l.mechanism, "sasl.username="+l.user, "sasl.password="+l.password)
}

func franzOptions(l login) ([]kgo.Opt, error) {
	if l.mechanism == "" {
		config, err := connect.TLS(l.certs, l.user)
		return []kgo.Opt{kgo.DialTLSConfig(config)}, err
	}
	config, err := connect.TLS(l.certs, "")
	return []kgo.Opt{kgo.DialTLSConfig(config), kgo.SASL(map[string]sasl.Mechanism{
		"SCRAM-SHA-256": scram.Auth{User: l.user, Pass: l.password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: l.user, Pass: l.password}.AsSha512Mechanism(),
		"PLAIN":         plain.Auth{User: l.user, Pass: l.password}.AsMechanism(),
	}[l.mechanism])}, err
}

// tryLogins has alice write and read in each way that she can log in. A wrong password, and bob, who has no ACL, must be refused.
func tryLogins(ctx context.Context, brokers []string, certs string, as func(login) (client, error)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, securityTimeout)
	defer cancel()
	const topic = "secured"
	password := rand.Text()
	if err := admitAlice(ctx, brokers, certs, topic, password); err != nil {
		return "", fmt.Errorf("set up: %w", err)
	}
	var want bytes.Buffer
	for _, mechanism := range []string{"", "SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"} {
		l := login{certs, "alice", mechanism, password}
		// The lines fill many TLS records.
		lines := strings.Repeat(l.String()+" "+strings.Repeat(rand.Text(), 40)+"\n", 500)
		want.WriteString(lines)
		var got bytes.Buffer
		c, err := as(l)
		if err == nil {
			err = c.write(ctx, brokers, topic, "", strings.NewReader(lines))
		}
		if err == nil {
			err = c.read(ctx, brokers, topic, &got)
		}
		if err == nil {
			err = sameLines(want.Bytes(), got.Bytes())
		}
		if err != nil {
			return "", fmt.Errorf("%v: %w", l, err)
		}
	}
	for cause, l := range map[string]login{"authenticat": {certs, "alice", "SCRAM-SHA-256", "wrong"}, "authoriz": {certs: certs, user: "bob"}} {
		c, err := as(l)
		if err == nil {
			err = c.read(ctx, brokers, topic, io.Discard)
		}
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), cause) {
			return "", errors.Join(fmt.Errorf("%v should have failed to %se", l, cause), err)
		}
	}
	return "a certificate, SCRAM-SHA-256, SCRAM-SHA-512 and PLAIN; a wrong password and a user with no ACL are refused", nil
}

func admitAlice(ctx context.Context, brokers []string, certs, topic, password string) error {
	options, err := franzOptions(login{certs: certs, user: "admin"})
	if err != nil {
		return err
	}
	admin, err := kadm.NewOptClient(append(options, kgo.SeedBrokers(brokers...))...)
	if err != nil {
		return err
	}
	defer admin.Close()
	if _, err := admin.CreateTopic(ctx, 1, cluster.Size, nil, topic); err != nil {
		return err
	}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: mechanism, Iterations: 4096, Password: password}})
		if err = errors.Join(err, altered.Error()); err != nil {
			return err
		}
	}
	created, err := admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:alice").Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite))
	for _, acl := range created {
		err = errors.Join(err, acl.Err)
	}
	return err
}
