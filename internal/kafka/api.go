package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

const (
	// maxProduceBytes is Kafka's default for socket.request.max.bytes.
	maxProduceBytes = 100 << 20
	// maxRequestBytes bounds the requests that carry no records.
	maxRequestBytes = 4 << 20

	defaultTimeout = 30 * time.Second
	maxTimeout     = time.Minute
)

// An api is one kind of request.
type api struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	firstFlexible          int16
	maxBytes               int
	rule                   rule
	describes              bool
	// admit runs on the reader. It decodes the call's frame and enqueues the call.
	admit   func(*connection, *call) error
	latency *service.Latency
}

func servedAPIs() []api {
	return slices.Concat([]api{
		newAPI(kmsg.Produce, 3, 13, maxProduceBytes, produceRule, (*connection).admitProduce),
		newAPI(kmsg.Fetch, 4, 18, maxRequestBytes, fetchRule, (*connection).admitFetch),
		newAPI(kmsg.ListOffsets, 1, 11, maxRequestBytes, listOffsetsRule, inTurn((*connection).listOffsets)),
		newAPI(kmsg.Metadata, 0, 13, maxRequestBytes, metadataRule, inTurn((*connection).metadata)).describing(),
		newAPI(kmsg.ApiVersions, 0, 4, maxRequestBytes, toLogIn, (*connection).admitAPIVersions),
		newAPI(kmsg.CreateTopics, 2, 7, maxRequestBytes, createTopicsRule, inTurn((*connection).createTopics)),
		newAPI(kmsg.DeleteTopics, 1, 6, maxRequestBytes, deleteTopicsRule, inTurn((*connection).deleteTopics)),
		newAPI(kmsg.DeleteRecords, 0, 2, maxRequestBytes, deleteRecordsRule, inTurn((*connection).deleteRecords)),
		newAPI(kmsg.InitProducerID, 0, 5, maxRequestBytes, initProducerIDRule, inTurn((*connection).initProducerID)),
		newAPI(kmsg.OffsetForLeaderEpoch, 2, 4, maxRequestBytes, leaderEpochRule, inTurn((*connection).offsetForLeaderEpoch)),
		newAPI(kmsg.DescribeConfigs, 1, 4, maxRequestBytes, describeConfigsRule, inTurn((*connection).describeConfigs)).describing(),
		newAPI(kmsg.AlterConfigs, 0, 2, maxRequestBytes, alterConfigsRule, inTurn((*connection).alterConfigs)),
		newAPI(kmsg.DescribeLogDirs, 1, 5, maxRequestBytes, describeLogDirsRule, inTurn((*connection).describeLogDirs)).describing(),
		newAPI(kmsg.CreatePartitions, 0, 3, maxRequestBytes, createPartitionsRule, inTurn((*connection).createPartitions)),
		newAPI(kmsg.IncrementalAlterConfigs, 0, 1, maxRequestBytes, incrementalAlterConfigsRule, inTurn((*connection).incrementalAlterConfigs)),
		newAPI(kmsg.DescribeProducers, 0, 0, maxRequestBytes, describeProducersRule, inTurn((*connection).describeProducers)).describing(),
		newAPI(kmsg.ListConfigResources, 0, 1, maxRequestBytes, listConfigResourcesRule, inTurn((*connection).listConfigResources)).describing(),
		newAPI(kmsg.DescribeCluster, 0, 2, maxRequestBytes, describeClusterRule, inTurn((*connection).describeCluster)),
	}, groupAPIs(), transactionAPIs(), operatorAPIs(), accessAPIs())
}

func newAPI(key kmsg.Key, minVersion, maxVersion int16, maxBytes int, rule rule, admit func(*connection, *call) error) api {
	a := api{key: key, minVersion: minVersion, maxVersion: maxVersion, maxBytes: maxBytes, rule: rule, admit: admit}
	for request := key.Request(); a.firstFlexible <= maxVersion && !request.IsFlexible(); {
		a.firstFlexible++
		request.SetVersion(a.firstFlexible)
	}
	return a
}

// findAPI returns nil for what is not served. ApiVersions is answered at any
// version, since it is how a client learns the versions.
func (s *Server) findAPI(key kmsg.Key, version int16) *api {
	for i := range s.apis {
		if a := &s.apis[i]; a.key == key && (a.serves(version) || key == kmsg.ApiVersions) {
			return a
		}
	}
	return nil
}

// name is the same for all of Quorlog's own APIs.
func (a *api) name() string {
	if kmsg.RequestForKey(a.key.Int16()) == nil {
		return "Quorlog"
	}
	return a.key.Name()
}

func (a *api) serves(version int16) bool { return a.minVersion <= version && version <= a.maxVersion }

// inTurn admits requests for a handler that runs on the writer and may block.
func inTurn[R kmsg.Request](handle func(*connection, R) (kmsg.Response, error)) func(*connection, *call) error {
	return func(c *connection, call *call) error {
		request, err := c.decode(call)
		if err != nil {
			return err
		}
		return c.answerInTurn(call, request, func() (kmsg.Response, error) { return handle(c, request.(R)) })
	}
}

// answerInTurn has the writer handle a request, unless the ACLs refuse it.
func (c *connection) answerInTurn(call *call, request any, handle func() (kmsg.Response, error)) error {
	return c.enqueueTurn(call, func() error {
		refusal, err := c.authorize(call, request)
		if err != nil {
			return err
		}
		if refusal != nil {
			return c.respond(call, refusal)
		}
		return c.respondWith(call, handle)
	})
}

// decode returns the call's request. Its byte fields point into the frame, which
// is therefore left to the garbage collector.
func (c *connection) decode(call *call) (kmsg.Request, error) {
	if err := c.chargeForDecoding(call); err != nil {
		return nil, err
	}
	request := call.api.key.Request()
	request.SetVersion(call.version)
	body := call.body()
	err := body.Complete()
	if err == nil {
		err = request.ReadFrom(body.Src)
	}
	if err != nil {
		return nil, call.malformed(err)
	}
	return request, nil
}

// enqueueTurn has answer run after every earlier call, and before any later one.
func (c *connection) enqueueTurn(call *call, answer func() error) error {
	done := make(chan struct{})
	call.answer = func() error {
		defer close(done)
		c.flush() // Earlier responses must not wait for this one.
		return answer()
	}
	if err := c.enqueue(call); err != nil {
		return err
	}
	c.lastTurn = done
	c.markReady(call)
	return nil
}

// timeout bounds a request's own timeout. Clients that do not mean to set one send 0.
func timeout(millis int32) time.Duration {
	if millis <= 0 {
		return defaultTimeout
	}
	return min(time.Duration(millis)*time.Millisecond, maxTimeout)
}
