package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure"
)

// clientSecurity is how a command protects its connections and says who it is.
type clientSecurity struct {
	useTLS                               bool
	certs, authorities, certificate, key string
	user, passwordFile, mechanism        string

	// load sets these.
	loaded bool
	tls    *tls.Config
	sasl   sasl.Mechanism
	// padded is set if the password begins or ends with a space, which no editor shows.
	padded bool
}

func (s *clientSecurity) register(f *pflag.FlagSet) {
	f.StringVar(&s.certs, "certs", "", "use TLS with the authority in `DIR` and, unless there is a password, the user's certificate there")
	f.BoolVar(&s.useTLS, "tls", false, "use TLS, trusting the system's authorities")
	f.StringVar(&s.authorities, "tls-ca", "", "use TLS, trusting the authorities in `FILE`")
	f.StringVar(&s.certificate, "tls-cert", "", "use TLS, with the client certificate in `FILE`")
	f.StringVar(&s.key, "tls-key", "", "the certificate's key is in `FILE` (default: --tls-cert)")
	f.StringVar(&s.user, "user", "", "act as the user `NAME` (default: "+broker.DefaultAdmin+", with --certs)")
	f.StringVar(&s.passwordFile, "password-file", "", "the user's password is in `FILE` (default: the variable QUORLOG_PASSWORD)")
	f.StringVar(&s.mechanism, "sasl-mechanism", "scram-sha-256", "send the password by `MECHANISM`: scram-sha-256, scram-sha-512 or plain")
}

// load reads the files once, since a password may come from a pipe.
func (s *clientSecurity) load() error {
	if s.loaded {
		return nil
	}
	password, err := readPassword("--password-file", s.passwordFile, "QUORLOG_PASSWORD")
	switch {
	case err != nil:
		return err
	case password != "" && s.user == "":
		return errors.New("a password needs --user, to say whose it is")
	case s.key != "" && s.certificate == "":
		return errors.New("--tls-key needs --tls-cert")
	}
	if err := s.loadTLS(password != ""); err != nil {
		return err
	}
	if password != "" {
		err = s.loadSASL(password)
	}
	s.loaded = err == nil
	return err
}

func (s *clientSecurity) loadTLS(hasPassword bool) (err error) {
	if s.certs != "" {
		s.authorities = cmp.Or(s.authorities, filepath.Join(s.certs, secure.AuthorityFile))
		if user := cmp.Or(s.user, broker.DefaultAdmin); !hasPassword && s.certificate == "" {
			s.certificate = filepath.Join(s.certs, secure.ClientFile(user))
			if _, err := os.Stat(s.certificate); err != nil {
				return fmt.Errorf("user %q has no password or certificate (%w): give --user and --password-file, or run 'quorlog certs --client %s'", user, err, user)
			}
		}
	}
	if s.user != "" && !hasPassword && s.certificate == "" {
		return errors.New("--user needs a password or a certificate: give --password-file, QUORLOG_PASSWORD or --certs")
	}
	if !s.useTLS && s.authorities == "" && s.certificate == "" {
		return nil
	}
	if s.tls, err = secure.ClientConfig(s.authorities, s.certificate, s.key); err != nil || s.certificate == "" || hasPassword || s.user == "" {
		return err
	}
	own, _ := s.tls.GetClientCertificate(nil)
	if holder := own.Leaf.Subject.CommonName; holder != s.user {
		return fmt.Errorf("--user is %q, but %s is the certificate of %q: leave one out, or give a password", s.user, s.certificate, holder)
	}
	return nil
}

func (s *clientSecurity) loadSASL(password string) error {
	s.padded = password != strings.TrimSpace(password)
	switch strings.ToLower(s.mechanism) {
	case "scram-sha-256":
		s.sasl = scram.Auth{User: s.user, Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		s.sasl = scram.Auth{User: s.user, Pass: password}.AsSha512Mechanism()
	case "plain":
		if s.tls == nil {
			return errors.New("--sasl-mechanism plain sends the password itself, so it needs TLS: give --certs, --tls-ca or --tls")
		}
		s.sasl = plain.Auth{User: s.user, Pass: password}.AsMechanism()
	default:
		return fmt.Errorf("--sasl-mechanism: %q is not scram-sha-256, scram-sha-512 or plain", s.mechanism)
	}
	return nil
}

// self returns the user that the command acts as, if any.
func (s *clientSecurity) self() string {
	if s.user != "" || s.certificate == "" {
		return s.user
	}
	own, _ := s.tls.GetClientCertificate(nil)
	return own.Leaf.Subject.CommonName
}

func (s *clientSecurity) options() (options []kgo.Opt) {
	if s.tls != nil {
		options = append(options, kgo.DialTLSConfig(s.tls))
	}
	if s.sasl != nil {
		options = append(options, kgo.SASL(s.sasl))
	}
	return options
}

// explain words a failure to connect that is due to security, or returns nil.
func (s *clientSecurity) explain(seed string, cause error) error {
	op, _ := errors.AsType[*net.OpError](cause)
	unverified, _ := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case unverified != nil && errors.As(cause, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("the certificate of %s is not from an authority that is trusted here: name its authority with --certs or --tls-ca", seed)
	case unverified != nil && errors.As(cause, new(x509.HostnameError)):
		return fmt.Errorf("%s: %w: dial a host that the certificate names, or add this one with 'quorlog certs --node ID=HOST'", seed, unverified.Err)
	case unverified != nil:
		return fmt.Errorf("the certificate of %s is not valid: %w", seed, unverified.Err)
	case secure.IsPlain(cause):
		return fmt.Errorf("%s does not use TLS: leave out --certs and the --tls flags, and their QUORLOG_ variables", seed)
	case s.tls == nil && strings.Contains(cause.Error(), "tls alert"): // franz-go has no type for this
		return fmt.Errorf("%s takes only TLS: give --certs, --tls-ca or --tls", seed)
	case op != nil && op.Op == "remote error" && s.certificate == "":
		return fmt.Errorf("%s refused the connection (%w): it may take only client certificates, so give --tls-cert, or --certs with no password", seed, op.Err)
	case op != nil && op.Op == "remote error":
		return fmt.Errorf("%s refused the certificate in %s (%w): it must be current, and from an authority that the node trusts", seed, s.certificate, op.Err)
	case errors.Is(cause, kerr.SaslAuthenticationFailed) && s.padded:
		return fmt.Errorf("%s did not accept user %q: the password begins or ends with a space, which counts as part of it", seed, s.user)
	case errors.Is(cause, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("%s did not accept user %q: check the name and the password, and that the user has one for %s", seed, s.user, s.sasl.Name())
	case errors.Is(cause, kerr.UnsupportedSaslMechanism), errors.Is(cause, kerr.IllegalSaslState):
		return fmt.Errorf("%s takes no password by %s: leave the password out, or use another listener", seed, s.sasl.Name())
	case s.sasl == nil && errors.As(cause, new(*kgo.ErrFirstReadEOF)):
		return fmt.Errorf("%s hung up, as it does on a client that has not said who it is: give --user and --password-file, or a certificate if it takes those", seed)
	}
	return nil
}
