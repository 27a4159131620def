package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

// answerTimeout is how long one broker may be silent before another is tried.
const answerTimeout = 3 * time.Second

// electionPause is the wait before a partition or a controller that has no leader is tried again.
const electionPause = 100 * time.Millisecond

var errInterrupted = errors.New("interrupted")

// clientOptions are the flags of every command that talks to a cluster.
type clientOptions struct {
	brokers  []string
	asJSON   bool
	timeout  time.Duration
	security clientSecurity
}

func (o *clientOptions) register(cmd *cobra.Command) {
	f := cmd.PersistentFlags()
	f.StringSliceVarP(&o.brokers, "brokers", "b", []string{defaultKafkaAddress}, "Kafka addresses of some nodes, as `HOST:PORT,...`")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	f.DurationVar(&o.timeout, "timeout", 30*time.Second, "give up after `TIME` without progress")
	o.security.register(f)
}

func (o *clientOptions) check() error {
	if o.timeout < time.Second {
		return errors.New("--timeout must be at least 1s")
	}
	var seeds []string
	for _, address := range o.brokers {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		if _, _, err := splitAddress(address); err != nil {
			return fmt.Errorf("--brokers: %w", err)
		}
		seeds = append(seeds, address)
	}
	if len(seeds) == 0 {
		return errors.New("--brokers is empty: give HOST:PORT")
	}
	o.brokers = seeds
	return o.security.load()
}

func (o *clientOptions) newClient(extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(o.brokers...),
		kgo.ClientID("quorlog"),
		operator.Versions(),
		kgo.DialTimeout(answerTimeout),
		kgo.RequestTimeoutOverhead(answerTimeout),
		// The defaults would wait seconds for a failover that takes milliseconds.
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*50*time.Millisecond, time.Second) }),
		kgo.RetryTimeout(o.timeout),
	}, o.security.options(), extra)...)
}

// connect returns a client of the first broker to answer. It asks all at once,
// so that one that hangs does not hide the others.
func (o *clientOptions) connect(ctx context.Context) (winner *kgo.Client, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(answerTimeout, o.timeout))
	defer cancel()
	type answer struct {
		seed   string
		client *kgo.Client
		err    error
	}
	answers := make(chan answer, len(o.brokers))
	for _, seed := range o.brokers {
		client, err := o.newClient(kgo.SeedBrokers(seed))
		if err != nil {
			return nil, err
		}
		defer func() {
			if client != winner {
				client.Close()
			}
		}()
		go func() { answers <- answer{seed, client, client.Ping(ctx)} }()
	}
	var refusal error
	for range o.brokers {
		a := <-answers
		if err = a.err; err == nil {
			return a.client, nil
		}
		refusal = cmp.Or(refusal, o.security.explain(a.seed, err))
	}
	return nil, cmp.Or(refusal, o.unreachable(err))
}

// withAdmin is withRequests for an admin client.
func (o *clientOptions) withAdmin(ctx context.Context, do func(context.Context, *kadm.Client) error) error {
	return o.withRequests(ctx, func(ctx context.Context, client *kgo.Client) error {
		admin := kadm.NewClient(client)
		// The broker's own timeout comes first, since its answer says more.
		admin.SetTimeoutMillis(int32(min(o.timeout.Milliseconds()*9/10, math.MaxInt32)))
		return do(ctx, admin)
	})
}

func (o *clientOptions) clientCommand(do func(context.Context, *kgo.Client, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return o.withRequests(cmd.Context(), func(ctx context.Context, client *kgo.Client) error { return do(ctx, client, cmd, args) })
	}
}

// withRequests connects and runs do, within the timeout.
func (o *clientOptions) withRequests(ctx context.Context, do func(context.Context, *kgo.Client) error) error {
	client, err := o.connect(ctx)
	if err == nil {
		defer client.Close()
		bounded, cancel := context.WithTimeout(ctx, o.timeout)
		defer cancel()
		err = do(bounded, client)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return errInterrupted
	case client != nil && errors.Is(err, context.DeadlineExceeded):
		return o.stalled()
	}
	return err
}

func (o *clientOptions) unreachable(cause error) error {
	brokers := strings.Join(o.brokers, ",")
	if op := (*net.OpError)(nil); errors.As(cause, &op) && op.Op == "dial" {
		return fmt.Errorf("nothing answers at %s (%w): start a cluster with 'quorlog dev', or name yours with --brokers", brokers, op.Err)
	}
	return fmt.Errorf("no Kafka broker answers at %s: check that --brokers names the address that the node printed on starting, "+
		"not a peer or HTTP port, and that a majority of the nodes is up", brokers)
}

func (o *clientOptions) stalled() error {
	return fmt.Errorf("no answer in %v: check that a majority of the nodes is up", o.timeout)
}

// withClient connects and runs do, which must bound each of its own waits.
func (o *clientOptions) withClient(ctx context.Context, do func(*kgo.Client) error) error {
	client, err := o.connect(ctx)
	if err == nil {
		defer client.Close()
		err = do(client)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, errInterrupted) {
		return errInterrupted
	}
	return worded(err)
}

// askController asks until the controller answers, or the timeout passes. Each question is safe to repeat.
func askController[Q, A any](ctx context.Context, o *clientOptions, client *kgo.Client, api operator.API[Q, A], question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	for {
		answer, err := api.Ask(ctx, client, question)
		var refusal *kerr.Error
		if err == nil || (errors.As(err, &refusal) && refusal.Code != kerr.RequestTimedOut.Code) {
			return answer, err
		}
		if pause.For(ctx, electionPause) != nil {
			return answer, o.stalled()
		}
	}
}

// adminCommand makes a command of a function that needs a connection.
func (o *clientOptions) adminCommand(do func(context.Context, *kadm.Client, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return o.withAdmin(cmd.Context(), func(ctx context.Context, admin *kadm.Client) error { return do(ctx, admin, cmd, args) })
	}
}
