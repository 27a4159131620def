package kafka

// DescribeConfigs, versions 1 to 4. Types and documentation from 3.
//
// Any node describes any topic or broker. A resource named twice is answered once.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) describeConfigs(request *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
	resourceOf := func(asked kmsg.DescribeConfigsRequestResource) service.Resource {
		return service.Resource{Type: asked.ResourceType, Name: asked.ResourceName}
	}
	asked, _ := distinct(request.Resources, resourceOf)
	resources := make([]service.Resource, len(asked))
	for i := range asked {
		resources[i] = resourceOf(asked[i])
	}
	described, err := c.backend.DescribeConfigs(c.ctx, resources)
	if err != nil {
		return nil, err
	}
	response := kmsg.NewPtrDescribeConfigsResponse()
	for i, resource := range described {
		answer := kmsg.DescribeConfigsResponseResource{
			ResourceType: resources[i].Type, ResourceName: resources[i].Name,
			ErrorCode: kafkaerr.Code(resource.Err), ErrorMessage: errorMessage(resource.Err),
		}
		for _, config := range resource.Configs() {
			if names := asked[i].ConfigNames; len(names) == 0 || slices.Contains(names, config.Name) {
				answer.Configs = append(answer.Configs, configAnswer(request, config))
			}
		}
		response.Resources = append(response.Resources, answer)
	}
	return response, nil
}

func configAnswer(request *kmsg.DescribeConfigsRequest, config controller.Config) kmsg.DescribeConfigsResponseResourceConfig {
	answer := kmsg.DescribeConfigsResponseResourceConfig{
		Name: config.Name, Value: config.Value, ReadOnly: config.ReadOnly, Source: config.Source, ConfigType: config.Type,
	}
	if request.IncludeDocumentation {
		answer.Documentation = new(config.Doc)
	}
	if request.IncludeSynonyms {
		for _, synonym := range config.Synonyms {
			answer.ConfigSynonyms = append(answer.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: new(synonym.Value), Source: synonym.Source,
			})
		}
	}
	return answer
}
