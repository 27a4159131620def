// Package secure holds what makes a connection private and says who is at its
// other end: certificates, TLS handshakes and streams, and secrets in files.
// What that party may then do is decided elsewhere.
//
// Any package may call it. Credentials, a Lobby and a Conn are for any goroutine;
// a listener shakes hands on goroutines of its own, which end when it is closed.
package secure
