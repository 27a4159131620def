//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
	"github.com/quorlog/quorlog/internal/operator"
)

const (
	// doomedTimeout is that of a request to a controller that cannot commit.
	doomedTimeout = 2 * time.Second
	// fencingWatch outlasts the session after which a silent node is fenced.
	fencingWatch = 5 * time.Second
)

// controllerVoters are the first five nodes of eight.
var controllerVoters = []int{1, 2, 3, 4, 5}

// cutOffTheController twice takes the controller's majority from its leader,
// with a change under way: first by cutting that leader off, and then by
// cutting every link between the voters. No partition has two voters' replicas.
func (s *stage) cutOffTheController(ctx context.Context) error {
	var leader int
	findLeader := s.awaiting("finding the controller", func(ctx context.Context, client *kgo.Client) error {
		nodes, err := operator.DescribeNodes.Ask(ctx, client, operator.None{})
		leader = int(nodes.Controller)
		return err
	})
	cutting := func(links func() []localcluster.Link) step {
		return func(ctx context.Context) error {
			s.cut = links()
			s.note("silence %d links around the controller, which node %d leads", len(s.cut), leader)
			s.cluster.SetLinks(localcluster.Silent, s.cut...)
			return s.askInVain(ctx, leader)
		}
	}
	aroundLeader := func() []localcluster.Link { return bothWays([]int{leader}, without(s.cluster.IDs(), []int{leader})) }
	amongVoters := func() []localcluster.Link {
		return slices.DeleteFunc(oneWay(controllerVoters, controllerVoters), func(l localcluster.Link) bool { return l.From == l.To })
	}
	return steps(ctx,
		s.starting(s.cluster.IDs()...), s.writing("t", 6, []int32{1, 6, 7}, []int32{2, 7, 8}, []int32{3, 8, 6}, []int32{6, 4, 7}, []int32{7, 5, 8}, []int32{6, 7, 8}), s.whole(3),
		findLeader, cutting(aroundLeader), s.progress, func(ctx context.Context) error { return s.watchFencing(ctx, leader) },
		s.heal, s.whole(3), s.checkDoomedVanished,
		findLeader, cutting(amongVoters), s.progress,
		s.killing(6), s.progress, s.starting(6), s.progress, // partitions elect with no controller
		s.heal, func(ctx context.Context) error { return s.watchFencing(ctx, 0) }, s.whole(3),
		s.creating(new(Topic), "afterwards", 1),
	)
}

// askInVain asks a node for a topic, and demands a prompt answer that says to try again.
func (s *stage) askInVain(ctx context.Context, id int) error {
	client, err := NewClient(s.cluster.Addrs()[id-1 : id])
	if err != nil {
		return err
	}
	defer client.Close()
	began := time.Now()
	if err := createTopic(ctx, client.SeedBrokers()[0], doomedTimeout, "doomed", 1, nil); !errors.Is(err, kerr.RequestTimedOut) {
		return errors.Join(errors.New("a creation that could not commit did not end in REQUEST_TIMED_OUT"), err)
	}
	s.note("a creation with a timeout of %v ended retriably after %v", doomedTimeout, time.Since(began).Round(time.Millisecond))
	return nil
}

// watchFencing demands that a new controller fences the node that is cut off, if there is one, and no other.
func (s *stage) watchFencing(ctx context.Context, cutOff int) error {
	var ledAt time.Time
	var wrong error
	err := s.awaiting("watching the new controller", func(ctx context.Context, client *kgo.Client) error {
		nodes, err := operator.DescribeNodes.Ask(ctx, client.SeedBrokers()[7], operator.None{})
		if err != nil {
			return err
		}
		for _, n := range nodes.Nodes {
			if fenced := n.State == operator.Fenced; fenced && int(n.ID) != cutOff {
				wrong = fmt.Errorf("node %d is alive, and was fenced", n.ID)
			} else if !fenced && int(n.ID) == cutOff {
				err = fmt.Errorf("node %d is cut off, and is %s", n.ID, n.State)
			}
		}
		if ledAt.IsZero() {
			ledAt = time.Now()
		}
		if err == nil && time.Since(ledAt) < fencingWatch {
			err = errors.New("it is too soon to say")
		}
		return err
	})(ctx)
	return errors.Join(wrong, err)
}

// checkDoomedVanished demands that no node has the topic whose creation could not commit.
func (s *stage) checkDoomedVanished(ctx context.Context) error {
	return s.awaiting("seeing that the uncommitted topic has vanished", func(ctx context.Context, client *kgo.Client) error {
		for _, node := range client.SeedBrokers() {
			if _, err := (Topic{Name: "doomed"}).Leaders(ctx, node, 0); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return errors.Join(errors.New("a node does not deny that the topic exists"), err)
			}
		}
		return nil
	})(ctx)
}
