package differential

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/bench/cluster"
)

// An exchange is one step of a script, and the answer to it.
type exchange struct {
	step    string
	key     kmsg.Key
	version int16
	answer  *field
	// refused is set if the answer has an error, or the connection was closed.
	refused bool
	// failure is why the script could not go on.
	failure error
}

// A session is a script's way to one node, as one user. Its methods panic when the script cannot go on.
type session struct {
	*recording
	route
}

type route struct {
	node int32
	user string
	// lane tells apart the connections of one user to one node.
	lane int
}

// These stand in a route for a user's name.
const (
	// anonymous uses the listener that has no SASL.
	anonymous = ""
	// newcomer has yet to log in.
	newcomer = "?"
)

// A recording is what the sessions of one play share.
type recording struct {
	ctx     context.Context
	broker  *broker
	subject kmsg.Key
	version int16
	standIns
	connections map[route]*connection
	lanes       int
	trace       []exchange
	// strangerTried is set once the subject has been asked for.
	strangerTried bool
}

func newSession(ctx context.Context, b *broker, prefix string, subject kmsg.Key, version int16) *session {
	r := &recording{ctx: ctx, broker: b, subject: subject, version: version, standIns: newStandIns(b, prefix), connections: map[route]*connection{}}
	if b.login == "" {
		return &session{r, route{node: 1, user: anonymous}}
	}
	return &session{r, route{node: 1, user: admin}}
}

func (s *session) run(play func(*session)) (trace []exchange) {
	defer func() {
		for _, c := range s.connections {
			_ = c.Close() // Nothing more is wanted of it.
		}
		if cause := recover(); cause != nil {
			trace = append(s.trace, exchange{failure: fmt.Errorf("%v", cause)})
		}
	}()
	play(s)
	return s.trace
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// name keeps a play's topics, groups and users apart from those of the others.
func (s *session) name(name string) string { return s.prefix + name }

func (s *session) on(node int32) *session { return &session{s.recording, route{node, s.user, s.lane}} }

// as gives a new connection.
func (s *session) as(user string) *session {
	s.lanes++
	return &session{s.recording, route{s.node, user, s.lanes}}
}

func (s *session) connection() *connection {
	if c := s.connections[s.route]; c != nil {
		return c
	}
	address := s.broker.login
	if s.user == anonymous {
		address = s.broker.Brokers[s.node-1]
	}
	socket, err := new(net.Dialer).DialContext(s.ctx, "tcp", address)
	check(err)
	s.connections[s.route] = &connection{Conn: socket}
	if s.user != anonymous && s.user != newcomer {
		s.logIn()
	}
	return s.connections[s.route]
}

// ask takes a step. It sends the subject at the play's version, and any other request at the latest.
func (s *session) ask(step string, request kmsg.Request) kmsg.Response {
	return s.askAt(s.versionOf(request), step, request)
}

func (s *session) versionOf(request kmsg.Request) int16 {
	if key := kmsg.Key(request.Key()); key != s.subject {
		return s.broker.versions[key].MaxVersion
	}
	return s.version
}

// askAt returns an empty response if the connection is closed.
func (s *session) askAt(version int16, step string, request kmsg.Request) kmsg.Response {
	if kmsg.Key(request.Key()) == s.subject && s.user == admin && !s.strangerTried {
		s.strangerTried = true
		s.as(stranger).askAt(version, "with no ACL", request)
	}
	request.SetVersion(version)
	return s.record(step, request, s.roundTrip(request))
}

// begin sends a request that will have to wait, on a connection of its own. Its step is taken by the call of finish.
func (s *session) begin(step string, request kmsg.Request) (finish func() kmsg.Response) {
	s = s.as(s.user)
	request.SetVersion(s.versionOf(request))
	check(s.connection().send(request))
	return func() kmsg.Response {
		response, err := s.connection().receive(request)
		check(err)
		return s.record(step, request, response)
	}
}

// record takes nil for a closed connection.
func (s *session) record(step string, request kmsg.Request, response kmsg.Response) kmsg.Response {
	e := exchange{step: step, key: kmsg.Key(request.Key()), version: request.GetVersion(), answer: &field{value: "closes the connection"}, refused: true}
	if response == nil {
		response = request.ResponseKind()
	} else {
		e.answer, e.refused = s.describe(response), len(errorsIn(response)) > 0
	}
	s.trace = append(s.trace, e)
	return response
}

// quietly sends a request at the latest version, and takes no step.
func (s *session) quietly(request kmsg.Request) kmsg.Response {
	request.SetVersion(s.broker.versions[kmsg.Key(request.Key())].MaxVersion)
	response := s.roundTrip(request)
	if response == nil {
		check(fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), errClosed))
	}
	return response
}

// must is quietly for a request that has to succeed.
func (s *session) must(request kmsg.Request) kmsg.Response {
	response := s.quietly(request)
	if refusals := errorsIn(response); len(refusals) > 0 {
		check(fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), refusals[0]))
	}
	return response
}

// await polls for what a broker does in its own time.
func (s *session) await(what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); check(cluster.Sleep(s.ctx, 15*time.Millisecond)) {
		if time.Now().After(deadline) {
			check(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// roundTrip returns nil if the connection is closed. Like any client, it asks again while a coordinator is busy.
func (s *session) roundTrip(request kmsg.Request) (response kmsg.Response) {
	s.await("a coordinator", func() bool {
		response = s.roundTripOnce(request)
		return !slices.ContainsFunc(errorsIn(response), func(err error) bool {
			return errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.ConcurrentTransactions)
		})
	})
	if s.broker.isKafka() && s.user != stranger && slices.Contains(controllerKeys, kmsg.Key(request.Key())) {
		s.awaitKafkasMetadata()
	}
	return response
}

func (s *session) roundTripOnce(request kmsg.Request) (response kmsg.Response) {
	c := s.connection()
	if p, is := request.(*kmsg.ProduceRequest); s.broker.isKafka() && (is && p.TransactionID != nil || request.Key() == kmsg.TxnOffsetCommit.Int16()) {
		s.broker.verifying.Lock()
		defer s.broker.verifying.Unlock()
	}
	err := c.send(request)
	if err == nil {
		response, err = c.receive(request)
	}
	if errors.Is(err, errClosed) {
		delete(s.connections, s.route)
		check(c.Close())
		return nil
	}
	if err != nil {
		check(fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), err))
	}
	return response
}

// controllerKeys are the requests that Kafka answers before its brokers know of their effect.
var controllerKeys = []kmsg.Key{
	kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.ElectLeaders,
	kmsg.AlterPartitionAssignments, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials,
}

// awaitKafkasMetadata returns once each broker has acted on all that the controller has committed. The epoch of a
// broker's features is the offset that it has begun to act on, and an idle controller keeps writing.
func (s *session) awaitKafkasMetadata() {
	s = &session{s.recording, route{node: 1, user: anonymous}}
	end := s.must(describeQuorum(metadataTopic, 0)).(*kmsg.DescribeQuorumResponse).Topics[0].Partitions[0].HighWatermark
	for node := range int32(len(s.broker.Brokers)) {
		var begun int64
		reach := func(offset int64) {
			s.await("Kafka's metadata", func() bool {
				begun = s.on(node + 1).must(apiVersions()).(*kmsg.ApiVersionsResponse).FinalizedFeaturesEpoch
				return begun >= offset
			})
		}
		reach(end - 1)
		reach(begun + 1)
	}
}

// with returns a request after a change.
func with[R any](request R, change func(R)) R {
	change(request)
	return request
}
