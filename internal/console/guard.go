package console

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/secure"
)

// guarded serves a page to the users that may do this operation on the cluster. With no guard, that is everyone.
func guarded(guard *access.Guard, operation kmsg.ACLOperation, page http.Handler) http.Handler {
	if guard == nil {
		return page
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch client, err := identify(guard, r); {
		case errors.Is(err, access.ErrBadLogin):
			w.Header().Set("WWW-Authenticate", `Basic realm="Quorlog", charset="UTF-8"`)
			http.Error(w, "give a user's name and password, or a client certificate", http.StatusUnauthorized)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case !guard.Grants(client, operation, kmsg.ACLResourceTypeCluster, access.ClusterName):
			http.Error(w, fmt.Sprintf("this needs an ACL that allows %v on the cluster", operation), http.StatusForbidden)
		default:
			page.ServeHTTP(w, r)
		}
	})
}

// identify lets a password win over a certificate, as the Kafka port does.
func identify(guard *access.Guard, r *http.Request) (client access.Client, err error) {
	client.Address = access.AddressOf(r.RemoteAddr)
	if user, password, given := r.BasicAuth(); given {
		client.User = user
		_, err = guard.CheckPassword(r.Context(), client, password)
		return client, err
	}
	if r.TLS != nil {
		client.User, _ = secure.User(*r.TLS)
	}
	if access.CheckUser(client.User) != nil {
		return client, access.ErrBadLogin
	}
	return client, guard.Current(r.Context())
}
