package secure

import "crypto/tls"

// User returns the common name in the other end's certificate, or "" unless it has been verified.
func User(state tls.ConnectionState) string {
	if len(state.VerifiedChains) == 0 {
		return ""
	}
	return state.VerifiedChains[0][0].Subject.CommonName
}
