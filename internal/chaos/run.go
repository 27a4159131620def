//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
)

const (
	// longestHold is how long a fault may last, apart from waiting for progress.
	longestHold = 4 * time.Second
	// Every so many rounds begin with an emptied disk.
	roundsPerWipe = 7
)

// steadyLoad writes about 300 KB a second.
var steadyLoad = Load{Producers: 3, Interval: 20 * time.Millisecond, Consumers: 2}

type run struct {
	*stage
	admin *kgo.Client
	// leaders has each partition's, from when the cluster was last whole.
	leaders []int
	// replicaReads has what each node served in the end.
	replicaReads map[string]Log
	rounds       []round
}

// A round is some faults, and their healing.
type round struct {
	start  time.Time
	faults []string
	// recovery is the time from healing until all clients and replicas kept up.
	recovery time.Duration
}

// Run runs a cluster under load and faults, and returns what went wrong. It
// leaves no process behind.
func Run(ctx context.Context, cfg Config) error {
	return onStage(cfg, cfg.Nodes, localcluster.Config{Flags: []string{"--log-level", "debug"}, Proxied: true}, func(s *stage) error {
		return (&run{stage: s, replicaReads: map[string]Log{}}).play(ctx)
	})
}

func (r *run) play(ctx context.Context) (err error) {
	if r.admin, err = NewClient(r.cluster.Addrs()); err != nil {
		return err
	}
	defer r.admin.Close()
	if err := r.found(ctx); err != nil {
		return err
	}
	if r.workload, err = StartWorkload(r.topic, steadyLoad); err != nil {
		return err
	}
	if err := r.torment(ctx); err != nil {
		return r.checkAfter(ctx, err)
	}
	if err := r.judge(ctx); err != nil {
		return err
	}
	return r.stop(ctx, r.cluster.IDs())
}

func (r *run) found(ctx context.Context) error {
	if err := r.start(ctx, r.cluster.IDs()); err != nil {
		return err
	}
	return within(ctx, "creating the topic", func(ctx context.Context) error {
		created, err := kadm.NewClient(r.admin).CreateTopic(ctx, partitions, int16(r.Nodes), nil, "chaos")
		r.topic = Topic{Addrs: r.cluster.Addrs(), Name: created.Topic, ID: created.ID, Partitions: partitions}
		return err
	})
}

func (r *run) torment(ctx context.Context) error {
	if err := errors.Join(r.awaitProgress(ctx, "at first"), r.awaitWhole(ctx)); err != nil {
		return err
	}
	for end := time.Now().Add(r.Duration); time.Now().Before(end); {
		if err := r.playRound(ctx); err != nil {
			return fmt.Errorf("round %d: %w", len(r.rounds), err)
		}
	}
	for _, id := range r.cluster.IDs() {
		if err := r.readReplica(ctx, id); err != nil {
			return fmt.Errorf("reading back from node %d: %w", id, err)
		}
	}
	return nil
}

// playRound takes a whole cluster through up to three faults at once, and back.
func (r *run) playRound(ctx context.Context) error {
	chosen := make([]fault, 1+r.random.IntN(3))
	for i := range chosen {
		chosen[i] = r.chooseFault()
	}
	if (len(r.rounds)+1)%roundsPerWipe == 0 {
		chosen[0] = wipe
	}
	r.rounds = append(r.rounds, round{start: time.Now()})
	this := &r.rounds[len(r.rounds)-1]
	for _, f := range chosen {
		if len(r.down) == r.Nodes {
			break
		}
		this.faults = append(this.faults, f.name)
		r.note("round %d: %s", len(r.rounds), f.name)
		if err := f.apply(&r.nemesis, ctx, r.chooseVictims(r.leaders)); err != nil {
			return err
		}
		if err := r.wait(ctx, longestHold/time.Duration(len(chosen))); err != nil {
			return err
		}
	}
	if len(chosen) == 1 && chosen[0].mild {
		if err := r.awaitProgress(ctx, "with a majority unharmed"); err != nil {
			return err
		}
	}
	if r.random.IntN(4) == 0 {
		if err := r.interruptRecovery(ctx); err != nil {
			return err
		}
	}
	healing := time.Now()
	if err := r.recover(ctx); err != nil {
		return err
	}
	this.recovery = time.Since(healing)
	return nil
}

// recover heals the cluster, and demands that it works and is whole again.
func (r *run) recover(ctx context.Context) error {
	if err := r.heal(ctx); err != nil {
		return err
	}
	if err := r.awaitProgress(ctx, "after healing"); err != nil {
		return err
	}
	if r.cluster.Err() != nil {
		return errors.New("a node failed") // Run adds how.
	}
	return r.awaitWhole(ctx)
}

func (r *run) awaitProgress(ctx context.Context, when string) error {
	return within(ctx, "making progress "+when, func(ctx context.Context) error { return r.workload.AwaitProgress(ctx, 5) })
}

// awaitWhole waits until every node says that every replica is in sync.
func (r *run) awaitWhole(ctx context.Context) error {
	return persist(ctx, "getting every replica in sync", func(ctx context.Context) (err error) {
		for i, node := range r.admin.SeedBrokers() {
			if r.leaders, err = r.topic.Leaders(ctx, node, r.Nodes); err != nil {
				return fmt.Errorf("asking node %d: %w", i+1, err)
			}
		}
		return nil
	})
}

// readReplica makes one node lead every partition, and reads them all. Only
// leaders serve reads, so it leaves that node in a majority whose other members
// have missed a committed write and cannot be elected.
func (r *run) readReplica(ctx context.Context, id int) error {
	others := without(r.cluster.IDs(), []int{id})
	behind := minority(others)
	if err := r.kill(behind); err != nil {
		return err
	}
	if err := r.awaitProgress(ctx, "with a bare majority"); err != nil {
		return err
	}
	if err := errors.Join(r.kill(others), r.start(ctx, behind)); err != nil {
		return err
	}
	if err := within(ctx, "reading", func(ctx context.Context) error {
		log, err := r.topic.ReadAll(ctx)
		if err != nil {
			return err
		}
		r.replicaReads[fmt.Sprint("the reader of node ", id)] = log
		return Eventually(ctx, func() (err error) {
			r.leaders, err = r.topic.Leaders(ctx, r.admin.SeedBrokers()[id-1], 0)
			return err
		})
	}); err != nil {
		return err
	}
	// On a busy machine another election may follow, once the others have caught up.
	r.note("read back from node %d, which led %d of %d partitions to the end", id, partitions-len(without(r.leaders, []int{id})), partitions)
	return r.recover(ctx)
}

// checkAfter checks the history of a run that has failed, since lost records
// may be the cause, and matter more.
func (r *run) checkAfter(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return failure
	}
	r.note("failed: %v", failure)
	if err := r.heal(ctx); err != nil {
		return errors.Join(failure, err)
	}
	return errors.Join(failure, r.judge(ctx))
}

// judge is check, with what each node served and a summary.
func (r *run) judge(ctx context.Context) error {
	history, err := r.finish(ctx)
	maps.Copy(history.Reads, r.replicaReads)
	r.summarize(history)
	return errors.Join(err, r.checkHistory(ctx, history))
}
