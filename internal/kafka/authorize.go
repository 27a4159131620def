package kafka

// Every API is registered with a rule. On a node that authenticates, the rule
// sees each request before its handler does, and takes out or refuses what the
// user may not do. It may then amend the response. No response leaves for a call
// that its rule has not seen.

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs

	onTopic       = kmsg.ACLResourceTypeTopic
	onGroup       = kmsg.ACLResourceTypeGroup
	onCluster     = kmsg.ACLResourceTypeCluster
	onTransaction = kmsg.ACLResourceTypeTransactionalId
)

// A rule says how an API is authorised.
type rule struct {
	// beforeLogin is only for the APIs that a client needs to log in. They have no check.
	beforeLogin bool
	check       func(who *caller, request any) verdict
}

var toLogIn = rule{beforeLogin: true}

func checked[Q any](check func(*caller, Q) verdict) rule {
	return rule{check: func(who *caller, request any) verdict { return check(who, request.(Q)) }}
}

// A verdict that is zero serves what is left of the request.
type verdict struct {
	// refusal, if set, is the response, and the handler does not run.
	refusal kmsg.Response
	amend   func(kmsg.Response)
}

func refuse(response kmsg.Response) verdict { return verdict{refusal: response} }

// refuseWith answers a request with an empty response, in which fill puts the error.
func refuseWith[R kmsg.Response](request kmsg.Request, fill func(R)) verdict {
	response := request.ResponseKind()
	fill(response.(R))
	return refuse(response)
}

func amend[R kmsg.Response](change func(R)) verdict {
	return verdict{amend: func(response kmsg.Response) { change(response.(R)) }}
}

// wholly is the rule of a request that needs one permission. fill says how it is refused.
func wholly[Q kmsg.Request, R kmsg.Response](operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name func(Q) string, fill func(Q, R, *kerr.Error)) rule {
	return checked(func(who *caller, request Q) verdict {
		if err := who.need(operation, kind, name(request)); err != nil {
			return refuseWith(request, func(response R) { fill(request, response, err) })
		}
		return verdict{}
	})
}

func clusterWide[Q kmsg.Request, R kmsg.Response](operation kmsg.ACLOperation, fill func(Q, R, *kerr.Error)) rule {
	return wholly(operation, onCluster, func(Q) string { return access.ClusterName }, fill)
}

// authorize applies the call's rule to its request. An error is no verdict, and ends the connection.
func (c *connection) authorize(call *call, request any) (refusal kmsg.Response, _ error) {
	if !c.server.secured || call.api.rule.beforeLogin {
		return nil, nil
	}
	if err := c.server.guard.Current(c.server.ctx); err != nil {
		return nil, err
	}
	who := c.caller.Load()
	if !who.stands() {
		return nil, errRevoked
	}
	v := call.api.rule.check(who, request)
	call.authorized, call.amend = true, v.amend
	return v.refusal, nil
}

// release is the last that happens to a response before it is encoded.
func (c *connection) release(call *call, response kmsg.Response) error {
	if c.server.secured && !call.api.rule.beforeLogin && !call.authorized {
		return fmt.Errorf("%s was served without being authorised", call.api.key.Name())
	}
	if call.amend != nil {
		call.amend(response)
	}
	return nil
}

// A caller is a client that has authenticated.
type caller struct {
	access.Client
	// stands reports whether its password or its certificate is still good.
	stands  func() bool
	guard   *access.Guard
	backend Backend
}

// may is for choosing what to show. Unlike need, it logs no denial.
func (who *caller) may(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return who.guard.Permitted(who.Client, kind, name).Has(operation)
}

func (who *caller) mayOnCluster(operation kmsg.ACLOperation) bool {
	return who.may(operation, onCluster, access.ClusterName)
}

// hidden reports whether answers must leave a topic out.
func (who *caller) hidden(topic string) bool { return !who.may(opDescribe, onTopic, topic) }

// narrow makes an authorised-operations field true of this caller, unless it was not asked for.
func (who *caller) narrow(operations *int32, kind kmsg.ACLResourceType, name string) {
	if *operations > 0 {
		*operations &= int32(who.guard.Permitted(who.Client, kind, name))
	}
}

var denials = map[kmsg.ACLResourceType]struct {
	code *kerr.Error
	noun string
}{
	onTopic:       {kerr.TopicAuthorizationFailed, "topic"},
	onGroup:       {kerr.GroupAuthorizationFailed, "group"},
	onCluster:     {kerr.ClusterAuthorizationFailed, "cluster"},
	onTransaction: {kerr.TransactionalIDAuthorizationFailed, "transactional id"},
}

// need returns nil if the caller may. The error leaves out the name, which a request that gives an id does not know.
func (who *caller) need(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) *kerr.Error {
	if who.guard.Grants(who.Client, operation, kind, name) {
		return nil
	}
	return kafkaerr.New(denials[kind].code, "the ACLs do not allow %s%s the operation %v on this %s", access.PrincipalPrefix, who.User, operation, denials[kind].noun)
}

func (who *caller) needOnCluster(operation kmsg.ACLOperation) *kerr.Error {
	return who.need(operation, onCluster, access.ClusterName)
}

// needOnTopic refuses an id that is unknown here, since its topic could appear before the handler looks.
func (who *caller) needOnTopic(operation kmsg.ACLOperation, topic service.TopicRef) *kerr.Error {
	if topic.ID != [16]byte{} {
		var exists bool
		if topic.Name, exists = who.backend.TopicName(topic.ID); !exists {
			return kerr.UnknownTopicID
		}
	}
	return who.need(operation, onTopic, topic.Name)
}

// sift takes out the items that check refuses, and returns an answer for each.
// A list that was not null stays so, since null often means all.
func sift[T, A any](items *[]T, check func(T) *kerr.Error, answer func(T, *kerr.Error) A) (answers []A) {
	*items = slices.DeleteFunc(*items, func(item T) bool {
		err := check(item)
		if err != nil {
			answers = append(answers, answer(item, err))
		}
		return err != nil
	})
	return answers
}

func each[T, A any](items []T, convert func(T) A) []A {
	converted := make([]A, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
