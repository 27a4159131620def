package console

import (
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
)

// A viewer is whoever asked for a page. With no guard it may see everything.
type viewer struct {
	access.Client
	guard *access.Guard
}

type viewerKey struct{}

// viewerOf panics for a request that did not pass through admitted, rather than show it anything.
func viewerOf(r *http.Request) viewer { return r.Context().Value(viewerKey{}).(viewer) }

func (v viewer) may(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return v.guard == nil || v.guard.Permitted(v.Client, kind, name).Has(operation)
}

func (v viewer) seesCluster() bool {
	return v.may(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, access.ClusterName)
}

func (v viewer) seesTopic(name string) bool {
	return v.may(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name)
}

func (v viewer) seesGroup(id string) bool {
	return v.may(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, id)
}

// need refuses alike whether or not the name exists.
func (v viewer) need(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) error {
	if v.guard == nil || v.guard.Grants(v.Client, operation, kind, name) {
		return nil
	}
	return refuse(http.StatusForbidden, "this needs an ACL that allows %v on the %s", operation, strings.ToLower(kind.String()))
}
