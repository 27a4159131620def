// Package secure holds what makes a connection private and says who is at its
// other end: certificates, TLS handshakes and streams, and secrets in files.
// What that party may then do is decided elsewhere.
package secure
