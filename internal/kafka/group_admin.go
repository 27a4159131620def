package kafka

// ListGroups, versions 0 to 5; DescribeGroups, 0 to 6; ConsumerGroupDescribe, 0
// and 1; DeleteGroups, 0 to 3.

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

func (c *connection) listGroups(request *kmsg.ListGroupsRequest) (kmsg.Response, error) {
	response, err := askOnce(c, c.backend.WithGroups, request, func(n *group.Node, _ *kmsg.ListGroupsRequest, done func(*kmsg.ListGroupsResponse)) {
		n.List(func(groups []kmsg.ListGroupsResponseGroup, err *kerr.Error) {
			done(&kmsg.ListGroupsResponse{ErrorCode: kafkaerr.Code(err), Groups: groups})
		})
	})
	if err != nil {
		return nil, err
	}
	inState, ofType := filter(request.StatesFilter), filter(request.TypesFilter)
	response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
		return response.ErrorCode != 0 || !inState(g.GroupState) || !ofType(g.GroupType)
	})
	return response, nil
}

// filter passes the given words, in any case, or all if there are none.
func filter(words []string) func(string) bool {
	wanted := map[string]bool{}
	for _, word := range words {
		wanted[strings.ToLower(strings.TrimSpace(word))] = true
	}
	return func(word string) bool { return len(wanted) == 0 || wanted[strings.ToLower(word)] }
}

func (c *connection) describeGroups(request *kmsg.DescribeGroupsRequest) (kmsg.Response, error) {
	groups, err := askEach(c, c.backend.WithGroups, request.Groups, itself, (*group.Node).Describe)
	for i := range groups {
		if request.Version < 6 && groups[i].ErrorCode == kerr.GroupIDNotFound.Code {
			groups[i].ErrorCode = 0 // Its state, Dead, says so.
		}
		if request.IncludeAuthorizedOperations && groups[i].ErrorCode == 0 {
			groups[i].AuthorizedOperations = groupOperations
		}
	}
	return &kmsg.DescribeGroupsResponse{Groups: groups}, err
}

func (c *connection) consumerGroupDescribe(request *kmsg.ConsumerGroupDescribeRequest) (kmsg.Response, error) {
	groups, err := askEach(c, c.backend.WithGroups, request.Groups, itself, (*group.Node).DescribeConsumer)
	for i := range groups {
		if request.IncludeAuthorizedOperations && groups[i].ErrorCode == 0 {
			groups[i].AuthorizedOperations = groupOperations
		}
	}
	return &kmsg.ConsumerGroupDescribeResponse{Groups: groups}, err
}

func (c *connection) deleteGroups(request *kmsg.DeleteGroupsRequest) (kmsg.Response, error) {
	groups, err := askEach(c, c.backend.WithGroups, request.Groups, itself, func(n *group.Node, id string, done func(kmsg.DeleteGroupsResponseGroup)) {
		n.Delete(id, func(err *kerr.Error) {
			done(kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: kafkaerr.Code(err), ErrorMessage: errorMessage(err)})
		})
	})
	return &kmsg.DeleteGroupsResponse{Groups: groups}, err
}
