package kafka

// ElectLeaders, versions 0 to 2.
//
// Any node takes the request, and answers once the preferred leaders lead. No
// election is unclean: one that is asked for changes nothing.

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	preferredElection = 0
	uncleanElection   = 1
)

var errElectionType = kafkaerr.New(kerr.InvalidRequest, "an election is preferred or unclean")

var errNoUncleanElection = kafkaerr.New(kerr.EligibleLeadersNotAvailable,
	"a leader needs a majority of the replicas: bring them back, or see 'quorlog node recover' if they are gone for good")

func (c *connection) electLeaders(request *kmsg.ElectLeadersRequest) (kmsg.Response, error) {
	var refs []service.PartitionRef // nil means all
	if request.Topics != nil {
		refs = []service.PartitionRef{}
	}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			refs = append(refs, partitionByName(topic.Topic, partition))
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
	defer cancel()
	response := kmsg.NewPtrElectLeadersResponse()
	var elections []service.Election
	switch request.ElectionType {
	case preferredElection:
		var refusal *kerr.Error
		if elections, refusal = c.backend.ElectPreferred(ctx, refs); refusal != nil {
			return nil, refusal // the node has stopped
		}
	case uncleanElection:
		cluster, err := c.backend.Describe(ctx, service.ClusterQuery{AllTopics: true})
		if err != nil {
			return nil, err
		}
		elections = declineUnclean(cluster, refs)
	default:
		response.ErrorCode = errElectionType.Code
		elections = each(refs, func(ref service.PartitionRef) service.Election {
			return service.Election{PartitionRef: ref, Err: errElectionType}
		})
	}
	for _, e := range elections {
		if n := len(response.Topics); n == 0 || response.Topics[n-1].Topic != e.Topic.Name {
			response.Topics = append(response.Topics, kmsg.ElectLeadersResponseTopic{Topic: e.Topic.Name})
		}
		topic := &response.Topics[len(response.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{
			Partition: e.Partition, ErrorCode: kafkaerr.Code(e.Err), ErrorMessage: errorMessage(e.Err),
		})
	}
	return response, nil
}

// declineUnclean answers for refs or, if that is nil, for each partition that has no leader.
func declineUnclean(cluster service.Cluster, refs []service.PartitionRef) (elections []service.Election) {
	verdicts := map[service.PartitionRef]*kerr.Error{}
	for _, topic := range cluster.Topics {
		for i, p := range topic.Partitions {
			ref := partitionByName(topic.Name, int32(i))
			if verdicts[ref] = kerr.ElectionNotNeeded; p.Leader < 0 {
				verdicts[ref] = errNoUncleanElection
				elections = append(elections, service.Election{PartitionRef: ref, Err: errNoUncleanElection})
			}
		}
	}
	if refs != nil {
		elections = nil
	}
	for _, ref := range refs {
		elections = append(elections, service.Election{PartitionRef: ref, Err: cmp.Or(verdicts[ref], kerr.UnknownTopicOrPartition)})
	}
	return elections
}
