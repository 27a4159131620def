package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
)

func newNode() *cobra.Command {
	cmd := newParent("node", "List, drain, remove and recover nodes")
	cmd.AddCommand(newNodeList(), newNodeDrain(), newNodeResume(), newNodeRemove(), newNodeRecover())
	return cmd
}

func newNodeList() *cobra.Command {
	var o clientOptions
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Show the nodes, and the replicas that are moving between them",
		Example: "  quorlog node list",
		Args:    expect(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withClient(cmd.Context(), func(client *kgo.Client) error {
				ctx, cancel := context.WithTimeout(cmd.Context(), o.timeout)
				defer cancel()
				nodes, err := operator.DescribeNodes.Ask(ctx, client, operator.None{})
				switch {
				case errors.Is(err, context.DeadlineExceeded):
					return o.stalled()
				case len(nodes.Nodes) == 0:
					return err
				case err != nil:
					err = errors.New("the controller did not answer, so this is one node's view: check that a majority of the nodes is up")
				}
				if o.asJSON {
					return errors.Join(printJSON(cmd.OutOrStdout(), nodes), err)
				}
				return errors.Join(printNodes(cmd, nodes), err)
			})
		},
	}
	o.register(cmd)
	return cmd
}

func printNodes(cmd *cobra.Command, nodes operator.Nodes) error {
	rows := [][]any{{"ID", "STATE", "CONTROLLER", "ADDRESS", "RACK", "REPLICAS", "LEADERS", "ROOM"}}
	for _, n := range nodes.Nodes {
		state, role, room := n.State, "-", "-"
		if n.Draining {
			state += ",draining"
		}
		if n.ID == nodes.Controller {
			role = "leader"
		} else if n.Voter {
			role = "voter"
		}
		if n.State == operator.Up && n.RoomBytes != 0 && n.RoomBytes < 1<<60 { // a disk that does not say counts as endless
			room = sized(max(n.RoomBytes, 0))
		}
		rows = append(rows, []any{n.ID, state, role, cmp.Or(n.Address, "-"), cmp.Or(n.Rack, "-"), n.Replicas, n.Leaders, room})
	}
	if err := printTable(cmd.OutOrStdout(), rows); err != nil || len(nodes.Moves) == 0 {
		return err
	}
	rows = [][]any{{}, {"MOVING", "FROM", "TO", "SIZE", "COPIED"}}
	for _, m := range nodes.Moves {
		rows = append(rows, []any{m.Group, listed(m.Removing), listed(m.Adding), sized(m.Bytes), fmt.Sprintf("%d%%", m.Percent)})
	}
	return printTable(cmd.OutOrStdout(), rows)
}
