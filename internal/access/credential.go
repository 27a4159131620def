package access

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// A Mechanism is a kind of SCRAM, by Kafka's number.
type Mechanism int8

// The mechanisms.
const (
	SHA256 Mechanism = 1
	SHA512 Mechanism = 2
)

// Mechanisms lists them.
var Mechanisms = []Mechanism{SHA256, SHA512}

func (m Mechanism) String() string {
	if m == SHA512 {
		return "SCRAM-SHA-512"
	}
	return "SCRAM-SHA-256"
}

func (m Mechanism) hash() hash.Hash {
	if m == SHA512 {
		return sha512.New()
	}
	return sha256.New()
}

func (m Mechanism) sign(key []byte, text string) []byte {
	mac := hmac.New(m.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (m Mechanism) digest(b []byte) []byte {
	h := m.hash()
	h.Write(b)
	return h.Sum(nil)
}

const (
	// The range of iterations is Kafka's.
	minIterations, maxIterations = 4096, 16384
	defaultIterations            = 8192
	defaultSaltBytes             = 32
	maxSaltBytes                 = 128
)

// A SaltedPassword is what a client sends to set a password. Whoever has it can log in, so it is never stored.
type SaltedPassword struct {
	Mechanism    Mechanism
	Iterations   int32
	Salt, Salted []byte
}

// Salt prepares a password with a new salt. As in Kafka, its bytes are taken as they are, without SASLprep.
func Salt(mechanism Mechanism, password string) (SaltedPassword, error) {
	salt := make([]byte, defaultSaltBytes)
	_, _ = rand.Read(salt) // It never fails.
	return saltWith(mechanism, password, salt, defaultIterations)
}

func saltWith(mechanism Mechanism, password string, salt []byte, iterations int32) (SaltedPassword, error) {
	salted, err := pbkdf2.Key(mechanism.hash, password, salt, int(iterations), mechanism.hash().Size())
	return SaltedPassword{mechanism, iterations, salt, salted}, err
}

// A Verifier checks a password, and is not enough to log in with.
type Verifier struct {
	Iterations int32  `json:"iterations"`
	Salt       []byte `json:"salt"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

func (s SaltedPassword) verifier() *Verifier {
	m := s.Mechanism
	return &Verifier{s.Iterations, bytes.Clone(s.Salt), m.digest(m.sign(s.Salted, "Client Key")), m.sign(s.Salted, "Server Key")}
}

// A Credential is a user's Verifier for one mechanism. A user is a name that has any.
type Credential struct {
	User      string    `json:"user"`
	Mechanism Mechanism `json:"mechanism"`
	Verifier  *Verifier `json:"verifier,omitempty"`
	// Revision is the Policy's when it was set.
	Revision uint64 `json:"revision,omitempty"`
}

type account struct {
	user      string
	mechanism Mechanism
}

func (c Credential) account() account { return account{c.User, c.Mechanism} }

// CheckUser refuses what cannot be a user's name.
func CheckUser(name string) *kerr.Error {
	if !isName(name) || name == Wildcard || name == Anonymous {
		return kafkaerr.New(kerr.UnacceptableCredential, "a user's name has %s, and is not %s or %s", nameRule, Wildcard, Anonymous)
	}
	return nil
}

// Check refuses a mechanism that is unknown.
func (m Mechanism) Check() *kerr.Error {
	if !slices.Contains(Mechanisms, m) {
		return kafkaerr.New(kerr.UnsupportedSaslMechanism, "the mechanism must be %v or %v", SHA256, SHA512)
	}
	return nil
}

// NewCredential checks a salted password, and keeps only its Verifier.
func NewCredential(user string, s SaltedPassword) (Credential, *kerr.Error) {
	switch err := cmp.Or(CheckUser(user), s.Mechanism.Check()); {
	case err != nil:
		return Credential{}, err
	case s.Iterations < minIterations || s.Iterations > maxIterations:
		return Credential{}, kafkaerr.New(kerr.UnacceptableCredential, "there must be from %d to %d iterations", minIterations, maxIterations)
	case len(s.Salt) == 0 || len(s.Salt) > maxSaltBytes || len(s.Salted) != s.Mechanism.hash().Size():
		return Credential{}, kafkaerr.New(kerr.UnacceptableCredential, "a salt has 1 to %d bytes, and a salted password those of its hash", maxSaltBytes)
	}
	return Credential{User: user, Mechanism: s.Mechanism, Verifier: s.verifier()}, nil
}

// Users returns what may be told of each: its mechanisms, and their iterations.
func (p *Policy) Users() map[string]map[Mechanism]int32 {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	users := map[string]map[Mechanism]int32{}
	for _, c := range p.credentials {
		if users[c.User] == nil {
			users[c.User] = map[Mechanism]int32{}
		}
		users[c.User][c.Mechanism] = c.Verifier.Iterations
	}
	return users
}

func (s *state) putCredential(c Credential) {
	if old, present := s.credentials[c.account()]; present {
		if s.shapes[old.shape()]--; s.shapes[old.shape()] == 0 {
			delete(s.shapes, old.shape())
		}
		delete(s.credentials, c.account())
	}
	if c.Verifier != nil {
		s.credentials[c.account()] = c
		s.shapes[c.shape()]++
	}
}

// plain stands for SASL PLAIN and the console, where a Mechanism is asked for.
const plain Mechanism = 0

// credential gives plain the one that was set last, so that changing either ends the old password there.
func (s *state) credential(user string, mechanism Mechanism) Credential {
	if mechanism != plain {
		return s.credentials[account{user, mechanism}]
	}
	first, second := s.credentials[account{user, SHA256}], s.credentials[account{user, SHA512}]
	if second.Revision > first.Revision {
		return second
	}
	return first
}

// A Login is the proof that a client has given.
type Login struct {
	User string

	mechanism Mechanism
	storedKey []byte
}

// Stands reports whether the user still has the password that it logged in with.
func (p *Policy) Stands(login *Login) bool {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	verifier := p.credential(login.User, login.mechanism).Verifier
	return verifier != nil && bytes.Equal(verifier.StoredKey, login.storedKey)
}
