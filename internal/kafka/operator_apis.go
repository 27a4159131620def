package kafka

// Quorlog's own APIs, version 0 of each. Package operator defines them.

import (
	"context"
	"encoding/json"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/service"
)

// An OperatorBackend is the part of a Backend that runs the cluster itself. An
// error for a whole call is the client's answer, and leaves the connection open.
type OperatorBackend interface {
	Status(ctx context.Context) (controller.Status, *kerr.Error)
	// Reassign fills in the results in place.
	Reassign(ctx context.Context, reassignments []service.Reassignment) *kerr.Error
	// ElectPreferred takes nil for every partition that needs it.
	ElectPreferred(ctx context.Context, refs []service.PartitionRef) ([]service.Election, *kerr.Error)

	DescribeNodes(context.Context, operator.None) (operator.Nodes, *kerr.Error)
	AlterNode(context.Context, operator.NodeChange) (operator.None, *kerr.Error)
	UnpinTopic(context.Context, operator.TopicName) (operator.None, *kerr.Error)
	ExportCatalog(context.Context, operator.None) (operator.Catalog, *kerr.Error)
	ExportGroups(context.Context, operator.Coordinator) (operator.Groups, *kerr.Error)
	ExportPartition(context.Context, operator.Partition) (operator.Extent, *kerr.Error)
	CountCommits(context.Context, operator.Counting) (operator.Commits, *kerr.Error)
	BeginRestore(context.Context, operator.ProducerIDs) (operator.None, *kerr.Error)
	ImportBatches(operator.Import, []batch.Batch) *kerr.Error
	Testify(context.Context, operator.Inquiry) (operator.Testimony, *kerr.Error)
	AcknowledgeLosses(context.Context, operator.Losses) (operator.None, *kerr.Error)
}

func operatorAPIs() []api {
	return []api{
		newAPI(kmsg.ElectLeaders, 0, 2, maxRequestBytes, electLeadersRule, inTurn((*connection).electLeaders)),
		newAPI(kmsg.AlterPartitionAssignments, 0, 1, maxRequestBytes, alterReassignmentsRule, inTurn((*connection).alterPartitionReassignments)),
		newAPI(kmsg.ListPartitionReassignments, 0, 0, maxRequestBytes, listReassignmentsRule, inTurn((*connection).listPartitionReassignments)).describing(),
		newAPI(kmsg.DescribeQuorum, 0, 2, maxRequestBytes, describeQuorumRule, inTurn((*connection).describeQuorum)),
		ownAPI(operator.DescribeNodes, maxRequestBytes, describeNodesRule, timed((*connection).describeNodes)).describing(),
		answered(operator.AlterNode, alterNodeRule, Backend.AlterNode),
		answered(operator.UnpinTopic, unpinTopicRule, Backend.UnpinTopic),
		answered(operator.ExportCatalog, exportCatalogRule, Backend.ExportCatalog).describing(),
		answered(operator.ExportGroups, exportGroupsRule, Backend.ExportGroups).describing(),
		answered(operator.ExportPartition, exportPartitionRule, Backend.ExportPartition).describing(),
		answered(operator.BeginRestore, beginRestoreRule, Backend.BeginRestore),
		ownAPI(operator.ImportBatches, maxProduceBytes, importBatchesRule, (*connection).importBatches),
		ownAPI(operator.Testify, maxRequestBytes, testifyRule, timed((*connection).testify)).describing(),
		answered(operator.AcknowledgeLosses, acknowledgeLossesRule, Backend.AcknowledgeLosses),
		answered(operator.CountCommits, countCommitsRule, Backend.CountCommits),
	}
}

func answered[Q, A any](key operator.API[Q, A], rule ownRule[Q, A], answer func(Backend, context.Context, Q) (A, *kerr.Error)) api {
	return ownAPI(key, maxRequestBytes, rule, timed(func(c *connection, ctx context.Context, question Q) (A, *kerr.Error) {
		return answer(c.backend, ctx, question)
	}))
}

// timed bounds a handler by its request's timeout.
func timed[Q, A any](answer func(*connection, context.Context, Q) (A, *kerr.Error)) func(*connection, *operator.Request, Q) (A, *kerr.Error) {
	return func(c *connection, request *operator.Request, question Q) (A, *kerr.Error) {
		ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
		defer cancel()
		return answer(c, ctx, question)
	}
}

func ownAPI[Q, A any](key operator.API[Q, A], maxBytes int, rule ownRule[Q, A], handle func(*connection, *operator.Request, Q) (A, *kerr.Error)) api {
	admit := func(c *connection, call *call) error {
		request, body := &operator.Request{Header: operator.Header{API: call.api.key}}, call.body()
		var question Q
		err := request.ReadFrom(body.Src)
		if err == nil {
			err = json.Unmarshal(request.Question, &question)
		}
		if err != nil {
			return call.malformed(err)
		}
		return c.answerInTurn(call, question, func() (kmsg.Response, error) {
			answer, refusal := handle(c, request, question)
			return &ownResponse[A]{answer: answer, refusal: refusal}, nil
		})
	}
	return api{key: kmsg.Key(key), firstFlexible: math.MaxInt16, maxBytes: maxBytes, rule: rule.rule(), admit: admit}
}

func (c *connection) importBatches(request *operator.Request, asked operator.Import) (operator.None, *kerr.Error) {
	batches, err := batch.InspectStored(request.Batches)
	if err == nil {
		err = c.backend.ImportBatches(asked, batches)
	}
	return operator.None{}, err
}

func (c *connection) testify(ctx context.Context, asked operator.Inquiry) (operator.Testimony, *kerr.Error) {
	testimony, err := c.backend.Testify(ctx, asked)
	for i, n := range testimony.Nodes {
		testimony.Nodes[i].Address = n.Listeners[c.listener.Name]
	}
	return testimony, err
}
