package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/secure"
)

// admitted serves a page to any user, who is then its viewer. With no guard, that is everyone.
func admitted(guard *access.Guard, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := viewer{guard: guard}
		var err error
		if guard != nil {
			who.Client, err = identify(guard, r)
		}
		switch {
		case errors.Is(err, access.ErrBadLogin):
			w.Header().Set("WWW-Authenticate", `Basic realm="Quorlog", charset="UTF-8"`)
			http.Error(w, "give a user's name and password, or a client certificate", http.StatusUnauthorized)
		case err != nil:
			fail(w, err)
		default:
			page.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), viewerKey{}, who)))
		}
	})
}

// needing serves a page to the viewers that may do this operation on the cluster.
func needing(operation kmsg.ACLOperation, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := viewerOf(r).need(operation, kmsg.ACLResourceTypeCluster, access.ClusterName); err != nil {
			fail(w, err)
			return
		}
		page.ServeHTTP(w, r)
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
