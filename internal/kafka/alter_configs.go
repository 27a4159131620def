package kafka

// AlterConfigs, versions 0 to 2, and IncrementalAlterConfigs, versions 0 and 1.
//
// Any node takes the request, for any topic or broker.

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

// alterConfigsTimeout stands in for the timeout that these requests lack. It is
// below the time that clients wait, so that they hear why.
const alterConfigsTimeout = 8 * time.Second

var errRepeatedResource = kafkaerr.New(kerr.InvalidRequest, "the request names this resource more than once")

func (c *connection) alterConfigs(request *kmsg.AlterConfigsRequest) (kmsg.Response, error) {
	var asked []service.Alteration
	for _, resource := range request.Resources {
		configs := make([]kmsg.IncrementalAlterConfigsRequestResourceConfig, len(resource.Configs))
		for i, config := range resource.Configs {
			configs[i].Name, configs[i].Value = config.Name, config.Value
		}
		alteration := configAlteration(resource.ResourceType, resource.ResourceName, configs)
		alteration.Replace = true
		asked = append(asked, alteration)
	}
	outcomes, err := c.alter(asked, request.ValidateOnly, alterConfigsTimeout)
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, outcome := range outcomes {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: outcome.Type, ResourceName: outcome.Name, ErrorCode: kafkaerr.Code(outcome.Err), ErrorMessage: errorMessage(outcome.Err),
		})
	}
	return response, err
}

func (c *connection) incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest) (kmsg.Response, error) {
	var asked []service.Alteration
	for _, resource := range request.Resources {
		asked = append(asked, configAlteration(resource.ResourceType, resource.ResourceName, resource.Configs))
	}
	outcomes, err := c.alter(asked, request.ValidateOnly, alterConfigsTimeout)
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, outcome := range outcomes {
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: outcome.Type, ResourceName: outcome.Name, ErrorCode: kafkaerr.Code(outcome.Err), ErrorMessage: errorMessage(outcome.Err),
		})
	}
	return response, err
}

func configAlteration(kind kmsg.ConfigResourceType, name string, configs []kmsg.IncrementalAlterConfigsRequestResourceConfig) service.Alteration {
	alteration := service.Alteration{Resource: service.Resource{Type: kind, Name: name}}
	if alteration.Configs, alteration.Err = configOps(configs); kind == kmsg.ConfigResourceTypeTopic && name == "" {
		alteration.Err = kafkaerr.New(kerr.InvalidRequest, "there is no default topic: set the topics' defaults on the default broker")
	}
	return alteration
}

// configOps refuses a request that makes no sense. The backend checks names and values.
func configOps(configs []kmsg.IncrementalAlterConfigsRequestResourceConfig) (ops []controller.ConfigOp, _ *kerr.Error) {
	seen := make(map[string]bool, len(configs))
	for _, config := range configs {
		switch {
		case seen[config.Name]:
			return nil, kafkaerr.New(kerr.InvalidRequest, "the request names %.100q more than once", config.Name)
		case config.Op < kmsg.IncrementalAlterConfigOpSet || config.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return nil, kafkaerr.New(kerr.InvalidRequest, "%d is not an operation on a config", config.Op)
		case config.Value == nil && config.Op != kmsg.IncrementalAlterConfigOpDelete:
			return nil, kafkaerr.New(kerr.InvalidRequest, "%.100q has no value", config.Name)
		}
		seen[config.Name], ops = true, append(ops, controller.ConfigOp{Op: config.Op, Name: config.Name, Value: orEmpty(config.Value)})
	}
	return ops, nil
}

// alter returns one outcome for each resource.
func (c *connection) alter(asked []service.Alteration, validateOnly bool, timeout time.Duration) ([]service.Alteration, error) {
	alterations, mentions := distinct(asked, func(a service.Alteration) service.Resource { return a.Resource })
	for i := range alterations {
		if mentions[alterations[i].Resource] > 1 {
			alterations[i].Err = errRepeatedResource
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	return alterations, c.backend.Alter(ctx, alterations, validateOnly)
}
