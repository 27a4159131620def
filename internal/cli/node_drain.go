package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

const (
	drainPoll = 200 * time.Millisecond
	// strandedFor outlasts an election, during which a replica cannot move either.
	strandedFor = 2 * time.Second
)

// A nodeOrder is a command about one node.
type nodeOrder struct {
	clientOptions
	cmd    *cobra.Command
	client *kgo.Client
	node   int32
}

// newNodeOrder makes a command of do, which returns the state that it leaves the node in.
func newNodeOrder(cmd *cobra.Command, do func(*nodeOrder) (state string, err error)) *cobra.Command {
	o := &nodeOrder{cmd: cmd}
	o.register(cmd)
	cmd.Args = expect(cobra.ExactArgs(1))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil {
			return fmt.Errorf("%q is not a node's id: see 'quorlog node list'", args[0])
		}
		return o.withClient(cmd.Context(), func(client *kgo.Client) error {
			o.client, o.node = client, int32(id)
			state, err := do(o)
			if err != nil {
				return err
			}
			return o.print(cmd, map[string]any{"node": id, "state": state}, "node %d is %s", id, state)
		})
	}
	return cmd
}

func newNodeDrain() *cobra.Command {
	var noWait bool
	cmd := newNodeOrder(&cobra.Command{
		Use:     "drain ID",
		Example: "  quorlog node drain 4\n  quorlog node drain 4 --no-wait",
		Short:   "Move a node's leaders and replicas to the others",
		Long: `Move a node's leaders and replicas to the others, and wait until it has none.
The drain goes on if this command is interrupted, and lasts until 'quorlog node resume'.`,
	}, func(o *nodeOrder) (string, error) {
		if err := o.alter(operator.Drain); err != nil || noWait {
			return "draining", err
		}
		return "drained", o.awaitDrained()
	})
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the drain has begun")
	return cmd
}

func newNodeResume() *cobra.Command {
	return newNodeOrder(&cobra.Command{Use: "resume ID", Short: "End a drain, so that the node takes its share again", Example: "  quorlog node resume 4"},
		func(o *nodeOrder) (string, error) { return "resumed", o.alter(operator.Resume) })
}

func newNodeRemove() *cobra.Command {
	return newNodeOrder(&cobra.Command{
		Use:     "remove ID",
		Example: "  quorlog node remove 4",
		Short:   "Drain a node, running or dead, and take it out of the cluster for good",
	}, func(o *nodeOrder) (string, error) {
		if err := o.alter(operator.Drain); err != nil {
			return "", err
		}
		if err := o.awaitDrained(); err != nil {
			return "", err
		}
		return "removed", o.alter(operator.Remove)
	})
}

func (o *nodeOrder) alter(action string) error {
	_, err := askController(o.cmd.Context(), &o.clientOptions, o.client, operator.AlterNode, operator.NodeChange{Node: o.node, Action: action})
	return err
}

// awaitDrained waits for as long as some replica is moving, however slowly.
func (o *nodeOrder) awaitDrained() error {
	ctx, progress := o.cmd.Context(), newProgress(o.cmd)
	movedAt, movableAt := time.Now(), time.Now()
	for left := -1; ctx.Err() == nil; _ = pause.For(ctx, drainPoll) {
		nodes, err := askController(ctx, &o.clientOptions, o.client, operator.DescribeNodes, operator.None{})
		if err != nil {
			return o.unfinished(err)
		}
		i := slices.IndexFunc(nodes.Nodes, func(n operator.Node) bool { return n.ID == o.node })
		if i < 0 || nodes.Nodes[i].Replicas == 0 {
			return nil
		}
		n := nodes.Nodes[i]
		if n.Stranded < n.Replicas {
			movableAt = time.Now()
		}
		if len(nodes.Moves) > 0 || n.Replicas != left { // the moves of other nodes take their turns too
			movedAt, left = time.Now(), n.Replicas
		}
		switch {
		case !n.Draining:
			return fmt.Errorf("someone has resumed node %d", o.node)
		case time.Since(movableAt) > strandedFor:
			return o.unfinished(fmt.Errorf("%s cannot move, for want of another node or of a leader", counted(n.Stranded, "replica")))
		case time.Since(movedAt) > o.timeout:
			return o.unfinished(fmt.Errorf("no replica has moved for %v, so check that the other nodes are up and have room", o.timeout))
		}
		progress.note("node %d has %s left%s", o.node, counted(n.Replicas, "replica"), movesFrom(o.node, nodes.Moves))
	}
	return o.unfinished(errInterrupted)
}

func movesFrom(node int32, moves []operator.Move) string {
	var count, done, all int64
	for _, m := range moves {
		if slices.Contains(m.Removing, node) {
			count, done, all = count+1, done+m.Bytes*int64(m.Percent)/100, all+m.Bytes
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("; %d moving, with %s of %s copied", count, sized(done), sized(all))
}

func (o *nodeOrder) unfinished(cause error) error {
	if o.cmd.Context().Err() != nil && !errors.Is(cause, errInterrupted) {
		cause = errInterrupted
	}
	return fmt.Errorf("%w: node %d goes on draining, until 'quorlog node resume %[2]d'", cause, o.node)
}
