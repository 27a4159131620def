package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
)

// An inquirer is a diagnose.Source. It asks through the node that it is connected
// to, and goes to any other itself if that one cannot reach it.
type inquirer struct {
	options *clientOptions
	client  *kgo.Client

	mu        sync.Mutex
	addresses map[int32]string
	// denial is a refusal to authorise, which would otherwise pass for a silent node.
	denial error
}

// withInquirer connects and runs do.
func (o *clientOptions) withInquirer(ctx context.Context, do func(*inquirer) error) error {
	return o.withClient(ctx, func(client *kgo.Client) error {
		return do(&inquirer{options: o, client: client, addresses: map[int32]string{}})
	})
}

func (q *inquirer) Testify(ctx context.Context, asked operator.Inquiry) (operator.Testimony, *kerr.Error) {
	testimony, err := operator.Testify.Ask(ctx, q.client.SeedBrokers()[0], asked)
	q.mu.Lock()
	address := q.addresses[asked.Node]
	if operator.Refused(err, kerr.ClusterAuthorizationFailed) {
		q.denial = err
	}
	q.mu.Unlock()
	if err != nil && address != "" {
		testimony, err = q.askDirectly(ctx, address, asked)
	}
	if refusal, refused := errors.AsType[*kerr.Error](err); refused {
		return testimony, refusal
	} else if err != nil {
		return testimony, kafkaerr.New(kerr.BrokerNotAvailable, "the node did not answer: %v", err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, n := range testimony.Nodes {
		if n.Address != "" {
			q.addresses[n.ID] = n.Address
		}
	}
	return testimony, nil
}

func (q *inquirer) askDirectly(ctx context.Context, address string, asked operator.Inquiry) (operator.Testimony, error) {
	client, err := q.options.newClient(kgo.SeedBrokers(address))
	if err != nil {
		return operator.Testimony{}, err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, client.Close)() // a handshake with a node that hangs does not heed ctx
	return operator.Testify.Ask(ctx, client.SeedBrokers()[0], asked)
}
