package kafka

// ListConfigResources, versions 0 and 1. Version 0 lists only client metrics.
//
// Only topics and brokers have configs, so nothing of Kafka's other types is listed.

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func isResourceType(kind int8) bool {
	return slices.Contains([]kmsg.ConfigResourceType{
		kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
		kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
	}, kmsg.ConfigResourceType(kind))
}

func (c *connection) listConfigResources(request *kmsg.ListConfigResourcesRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrListConfigResourcesResponse()
	if slices.ContainsFunc(request.ResourceTypes, func(kind int8) bool { return !isResourceType(kind) }) {
		response.ErrorCode = kerr.UnsupportedVersion.Code
		return response, nil
	}
	wanted := func(kind kmsg.ConfigResourceType) bool {
		return request.Version > 0 && (len(request.ResourceTypes) == 0 || slices.Contains(request.ResourceTypes, int8(kind)))
	}
	add := func(kind kmsg.ConfigResourceType, name string) {
		response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Type: int8(kind), Name: name})
	}
	cluster, err := c.backend.Describe(c.ctx, service.ClusterQuery{AllTopics: wanted(kmsg.ConfigResourceTypeTopic)})
	for _, topic := range cluster.Topics {
		add(kmsg.ConfigResourceTypeTopic, topic.Name)
	}
	if wanted(kmsg.ConfigResourceTypeBroker) {
		for _, broker := range cluster.Brokers {
			add(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(broker.ID)))
		}
	}
	return response, err
}
