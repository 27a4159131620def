package console

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/quorlog/quorlog/internal/secure"
)

// policy lets a page run only the node's own scripts and styles, and lets no script turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// ownNames are those by which a node may be asked for. Any site can point a name of its own at
// the node, and its scripts may then read the answers. None can do so with an address, or with one of these.
type ownNames struct {
	names       map[string]bool
	credentials *secure.Credentials
}

func newOwnNames(config Config) ownNames {
	own := ownNames{credentials: config.Credentials, names: map[string]bool{
		// A request with no name is no browser's. The last two are how a container reaches its machine.
		"": true, "localhost": true, "host.docker.internal": true, "host.containers.internal": true,
	}}
	machine, _ := os.Hostname()
	for _, address := range append([]string{machine}, config.Names...) {
		name := nameIn(address)
		short, _, _ := strings.Cut(name, ".")
		own.names[name], own.names[short] = true, true
	}
	return own
}

// nameIn takes the port, if there is one, off an address.
func nameIn(address string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: address}).Hostname()), ".")
}

func (own ownNames) has(name string) bool {
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || own.names[name] || strings.HasSuffix(name, ".localhost") || own.credentials != nil && own.credentials.Covers(name)
}

// shield keeps other sites from using a visitor's browser on the node.
func (own ownNames) shield(page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		switch name, site := nameIn(r.Host), r.Header.Get("Sec-Fetch-Site"); {
		case !own.has(name):
			http.Error(w, fmt.Sprintf("%q is not a name of this node: use its address, or start it with --http-host and that name", name), http.StatusForbidden)
		case (site == "cross-site" || site == "same-site") && r.URL.Path != "/":
			http.Error(w, "another site may link only to the console's front page", http.StatusForbidden)
		default:
			page.ServeHTTP(w, r)
		}
	})
}
