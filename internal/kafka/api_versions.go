package kafka

// ApiVersions, versions 0 to 4.
//
// The feature transaction.version has the clients that know the second transaction protocol use it.

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// features can be at no other level.
var features = []kmsg.ApiVersionsResponseFinalizedFeature{
	{Name: "group.version", MinVersionLevel: 1, MaxVersionLevel: 1},
	{Name: "transaction.version", MinVersionLevel: 2, MaxVersionLevel: 2},
}

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (c *connection) admitAPIVersions(call *call) error {
	if c.exchange != nil && call.api.serves(call.version) {
		return c.answerLogin(call, noAPIVersions(kerr.IllegalSaslState), true)
	}
	if call.api.serves(call.version) {
		return inTurn((*connection).apiVersions)(c, call)
	}
	// The body cannot be read. Every client can read version 0, and then asks again.
	call.version = 0
	response := noAPIVersions(kerr.UnsupportedVersion)
	response.ApiKeys = append(response.ApiKeys, call.api.advertised())
	return c.enqueueTurn(call, func() error { return c.respond(call, response) })
}

func noAPIVersions(err *kerr.Error) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = err.Code
	return response
}

func (c *connection) apiVersions(request *kmsg.ApiVersionsRequest) (kmsg.Response, error) {
	if request.Version >= 3 && (!softwareName.MatchString(request.ClientSoftwareName) || !softwareName.MatchString(request.ClientSoftwareVersion)) {
		return noAPIVersions(kerr.InvalidRequest), nil
	}
	response := kmsg.NewPtrApiVersionsResponse()
	for _, api := range c.server.apis {
		response.ApiKeys = append(response.ApiKeys, api.advertised())
	}
	response.FinalizedFeatures, response.FinalizedFeaturesEpoch = features, 1
	response.SupportedFeatures = each(features, func(f kmsg.ApiVersionsResponseFinalizedFeature) kmsg.ApiVersionsResponseSupportedFeature {
		return kmsg.ApiVersionsResponseSupportedFeature{Name: f.Name, MinVersion: f.MinVersionLevel, MaxVersion: f.MaxVersionLevel}
	})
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
