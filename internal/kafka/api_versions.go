package kafka

// ApiVersions, versions 0 to 4.
//
// The one feature, transaction.version, has the clients that know the second transaction protocol use it.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *connection) admitAPIVersions(call *call) error {
	if call.api.serves(call.version) {
		return inTurn((*connection).apiVersions)(c, call)
	}
	// The body cannot be read. Every client can read version 0, and then asks again.
	call.version = 0
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	response.ApiKeys = append(response.ApiKeys, call.api.advertised())
	return c.enqueueTurn(call, func() error { return c.respond(call, response) })
}

func (c *connection) apiVersions(*kmsg.ApiVersionsRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrApiVersionsResponse()
	for _, api := range c.server.apis {
		response.ApiKeys = append(response.ApiKeys, api.advertised())
	}
	const name, level = "transaction.version", 2
	response.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: name, MinVersion: level, MaxVersion: level}}
	response.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: name, MinVersionLevel: level, MaxVersionLevel: level}}
	response.FinalizedFeaturesEpoch = 1
	return response, nil
}

func (a *api) advertised() kmsg.ApiVersionsResponseApiKey {
	versions := kmsg.ApiVersionsResponseApiKey{ApiKey: a.key.Int16(), MinVersion: a.minVersion, MaxVersion: a.maxVersion}
	if a.key == kmsg.Produce {
		// As Kafka does: librdkafka before 2.11.1 does not compress without version 0.
		versions.MinVersion = 0
	}
	return versions
}
