package access

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/sha3"
	"fmt"
	"slices"
)

// A shape is what anyone learns of a credential by starting to log in.
type shape struct {
	mechanism             Mechanism
	iterations, saltBytes int32
	// textual is for the salts of Kafka's Java client, which are numbers in base 36.
	textual bool
}

const base36 = "0123456789abcdefghijklmnopqrstuvwxyz"

func (c Credential) shape() shape {
	return shape{c.Mechanism, c.Verifier.Iterations, int32(len(c.Verifier.Salt)), len(bytes.Trim(c.Verifier.Salt, base36)) == 0}
}

// credentialOrDecoy makes up, for a user that does not exist, a credential that no
// password fits. It is the same on every node and at every try, and is shaped
// like some real one. It is made for a real user too, so that both take as long.
func (p *Policy) credentialOrDecoy(user string, mechanism Mechanism) Credential {
	p.mutex.RLock()
	defer p.mutex.RUnlock()
	seed := SHA256.sign(p.decoyKey, fmt.Sprint(int(mechanism), " ", user))
	// The highest draw wins, so a new shape changes few decoys.
	model, highest := shape{cmp.Or(mechanism, SHA256), defaultIterations, defaultSaltBytes, false}, []byte(nil)
	for candidate := range p.shapes {
		if draw := sha256.Sum256(fmt.Append(slices.Clip(seed), candidate)); candidate.mechanism == model.mechanism && bytes.Compare(draw[:], highest) > 0 {
			model, highest = candidate, draw[:]
		}
	}
	salt := sha3.SumSHAKE128(seed, int(model.saltBytes))
	for i := 0; model.textual && i < len(salt); i++ {
		salt[i] = base36[int(salt[i])%len(base36)]
	}
	if genuine := p.credential(user, mechanism); genuine.Verifier != nil {
		return genuine
	}
	noKey := make([]byte, model.mechanism.hash().Size()) // Nothing is known that hashes to zero.
	return Credential{User: user, Mechanism: model.mechanism, Verifier: &Verifier{model.iterations, salt, noKey, noKey}}
}
