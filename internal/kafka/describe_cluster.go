package kafka

// DescribeCluster, versions 0 to 2.
//
// It lists the same brokers as Metadata, and none as fenced.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func (c *connection) describeCluster(request *kmsg.DescribeClusterRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.EndpointType != brokerEndpoints {
		response.ErrorCode = kerr.UnsupportedEndpointType.Code
		if request.EndpointType == controllerEndpoints {
			response.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		response.ErrorMessage = new("there are only broker endpoints: connect with bootstrap.servers")
		return response, nil
	}
	cluster, err := c.backend.Describe(c.ctx, service.ClusterQuery{})
	if err != nil {
		return nil, err
	}
	response.ClusterID, response.ControllerID = cluster.ID, cluster.Controller
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
	for _, broker := range c.advertised(cluster.Brokers) {
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{
			NodeID: broker.ID, Host: broker.Host, Port: broker.Port, Rack: nullable(broker.Rack),
		})
	}
	return response, nil
}
