package kafka_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

// wantAdministrator tells who a connection is by what it may do.
func (w *wire) wantAdministrator(want bool) {
	w.t.Helper()
	wantEqual(w.t, "may describe users", ask[*kmsg.DescribeUserSCRAMCredentialsResponse](w, kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()).ErrorCode == 0, want)
}

func (w *wire) handshake(version int16, mechanism string) int16 {
	w.t.Helper()
	return ask[*kmsg.SASLHandshakeResponse](w, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).ErrorCode
}

func (w *wire) authenticate(version int16, message string) *kmsg.SASLAuthenticateResponse {
	w.t.Helper()
	return ask[*kmsg.SASLAuthenticateResponse](w, &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: []byte(message)})
}

// bare sends a message as after handshake 0.
func (w *wire) bare(message []byte) (reply []byte, ok bool) {
	w.sendBytes(kbin.AppendBytes(nil, message))
	var size uint32
	if binary.Read(w, binary.BigEndian, &size) != nil {
		return nil, false
	}
	reply = make([]byte, size)
	_, err := io.ReadFull(w, reply)
	return reply, err == nil
}

type sharedLog struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

func TestEachWayToLogInOverTLS(t *testing.T) {
	certs, password, log := securetest.Dir(t, 1, "admin", "alice"), passwordOf("admin"), new(sharedLog)
	c := startConfigured(t, broker.ClusterConfig{
		Certs: certs, Admin: broker.Admin{Password: password}, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	dial := func(user string) *wire {
		conn, err := tls.Dial("tcp", c.Addrs()[0], securetest.Client(t, certs, user))
		wantEqual(t, "dial", err, nil)
		return newWire(t, conn)
	}
	dial("admin").wantAdministrator(true)
	dial("alice").wantAdministrator(false)
	dial("alice").wantAdministrator(false)              // It is logged once.
	for version := int16(-1); version <= 2; version++ { // -1 is bare
		for mechanism, hash := range map[string]scram.HashGeneratorFcn{"SCRAM-SHA-256": scram.SHA256, "SCRAM-SHA-512": scram.SHA512, "PLAIN": nil} {
			w := dial("alice") // The password wins.
			wantCode(t, mechanism, w.handshake(min(version+1, 1), mechanism), nil)
			send := w.bare
			if version >= 0 {
				send = func(message []byte) ([]byte, bool) {
					r := w.authenticate(version, string(message))
					return r.SASLAuthBytes, r.ErrorCode == 0
				}
			}
			if hash == nil {
				send([]byte("\x00admin\x00" + password))
			} else {
				converse(t, hash, "admin", password, send)
			}
			w.wantAdministrator(true)
			wantCode(t, "a second login", w.handshake(1, mechanism), kerr.IllegalSaslState)
		}
	}

	for _, message := range []string{"\x00admin\x00" + password + "!", "\x00" + password + "\x00admin", "alice\x00admin\x00" + password, password} {
		w := dial("admin") // Its certificate is nothing to fall back on.
		w.handshake(1, "PLAIN")
		r := w.authenticate(2, message)
		wantCode(t, "a bad login", r.ErrorCode, kerr.SaslAuthenticationFailed)
		wantEqual(t, "its message", *r.ErrorMessage, "Authentication failed: wrong user name or password")
		w.wantClosed()
	}
	w := dial("admin")
	w.handshake(1, "PLAIN")
	w.send(metadataRequest(13))
	w.wantClosed()
	w = dial("")
	w.handshake(0, "PLAIN")
	w.sendBytes(kbin.AppendBytes(nil, []byte("\x00admin\x00wrong")))
	w.wantClosed()

	log.Lock()
	defer log.Unlock()
	if text := log.text.String(); strings.Contains(text, "ssword!") || strings.Contains(text, "pässword") || !strings.Contains(text, `"refused a login" node=1 user=admin client=127.0.0.1`) ||
		strings.Count(text, "user=alice client=127.0.0.1 operation=DESCRIBE type=CLUSTER") != 1 {
		t.Errorf("the log is:\n%s", text)
	}
}

func TestConnectionEndsWithItsCertificate(t *testing.T) {
	certs := securetest.Dir(t, 1)
	c := startConfigured(t, broker.ClusterConfig{Certs: certs})
	authority, err := secure.OpenAuthority(certs)
	wantEqual(t, "the authority", err, nil)
	end, err := authority.Issue(secure.Holder{User: "admin"}, 4*time.Second)
	wantEqual(t, "the certificate", err, nil)
	conn, err := tls.Dial("tcp", c.Addrs()[0], securetest.Client(t, certs, "admin"))
	wantEqual(t, "dial", err, nil)
	w := newWire(t, conn)
	w.wantAdministrator(true)
	time.Sleep(time.Until(end))
	w.send(metadataRequest(13))
	w.wantClosed()
}

func TestLoginIsRefusedOutOfTurnAndPlainWithoutTLS(t *testing.T) {
	c, _ := startSecured(t, 1)
	w := c.dial(1)
	wantCode(t, "PLAIN", w.handshake(1, "PLAIN"), kerr.UnsupportedSaslMechanism)
	w.wantClosed()
	w = c.dial(1)
	w.send(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("n,,n=admin,r=nonce")})
	w.wantClosed()
	w = c.dial(1)
	w.sendBytes(w.frames(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: strings.Repeat("x", 10_000)})[:100])
	w.wantClosed()

	wrong, unknown := c.dial(1).scram("admin", "wrong"), c.dial(1).scram("nobody", "wrong")
	wantCode(t, "a wrong password", wrong.ErrorCode, kerr.SaslAuthenticationFailed)
	wantEqual(t, "an unknown user's answer", string(unknown.AppendTo(nil)), string(wrong.AppendTo(nil)))
}

func TestOldLibrdkafkaMayRepeatItsNonce(t *testing.T) {
	c, _ := startSecured(t, 1)
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	for password, want := range map[string]*kerr.Error{passwordOf("admin"): nil, "wrong": kerr.SaslAuthenticationFailed} {
		w := c.dial(1)
		w.handshake(1, "SCRAM-SHA-256")
		challenge := string(w.authenticate(0, "n,,n=admin,r=mine").SASLAuthBytes)
		fields := strings.Split(challenge, ",")
		salt, _ := base64.StdEncoding.DecodeString(fields[1][2:])
		iterations, _ := strconv.Atoi(fields[2][2:])
		salted, _ := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
		final := "c=biws,r=mine" + fields[0][2:]
		key, transcript := sign(salted, "Client Key"), "n=admin,r=mine,"+challenge+","+final
		stored := sha256.Sum256(key)
		subtle.XORBytes(key, key, sign(stored[:], transcript))
		r := w.authenticate(0, final+",p="+base64.StdEncoding.EncodeToString(key))
		if wantCode(t, password, r.ErrorCode, want); want == nil {
			wantEqual(t, "the server's proof", string(r.SASLAuthBytes), "v="+base64.StdEncoding.EncodeToString(sign(sign(salted, "Server Key"), transcript)))
		}
	}
}

func TestConnectionsEndWithTheirPassword(t *testing.T) {
	c, admin := startSecured(t, 3, "changed", "deleted", "kept")
	busy, idle, kept := c.login(1, "changed"), c.login(2, "deleted"), c.login(3, "kept")
	admin.setPassword("changed", "another")
	busy.send(metadataRequest(13))
	busy.wantClosed()
	wantCode(t, "the new password", c.dial(3).scram("changed", "another").ErrorCode, nil)
	deletion := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "deleted", Mechanism: 1}}}
	wantCode(t, "deletion", admin.alterUser(deletion), nil)
	wantCode(t, "a second deletion", admin.alterUser(deletion), kerr.ResourceNotFound)
	idle.wantClosed()
	kept.wantAdministrator(false)

	admin.setPassword("admin", "changed since")
	c.restart(1)
	wantCode(t, "the password in the flags", c.dial(1).scram("admin", passwordOf("admin")).ErrorCode, kerr.SaslAuthenticationFailed)
	wantCode(t, "the changed one", c.dial(1).scram("admin", "changed since").ErrorCode, nil)
}
