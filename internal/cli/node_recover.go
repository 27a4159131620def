package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/broker"
)

type recoverOptions struct {
	serverOptions
	id             int
	lost           []int
	accept, asJSON bool
}

func newNodeRecover() *cobra.Command {
	var o recoverOptions
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Let the survivors go on after a majority's disks are gone for good",
		Long: `Let the survivors go on after a majority's disks are gone for good. This can lose
acknowledged records. A minority's loss needs no recovery.

Stop every surviving node, and run this on each with the same --lost. It only
reports what may be lost, until you add --accept-loss. Then start them as usual.`,
		Example: "  quorlog node recover --id 1 --data data1 --lost 2,3",
		Args:    expect(cobra.NoArgs),
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.register(cmd, "./quorlog-data", slog.LevelError)
	f := cmd.Flags()
	f.IntVar(&o.id, "id", 0, "the `ID` of this surviving node")
	f.IntSliceVar(&o.lost, "lost", nil, "the nodes whose disks are gone, as `ID,...`")
	f.BoolVar(&o.accept, "accept-loss", false, "give those disks up for good")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *recoverOptions) run(cmd *cobra.Command) error {
	if o.id == 0 || len(o.lost) == 0 {
		return errors.New("name this node with --id, and those that are gone with --lost")
	}
	if err := o.checkDir(); err != nil {
		return err
	}
	recovery := broker.Recovery{ID: o.id, Dir: o.dir, Lost: o.lost, DryRun: !o.accept, Logger: o.logger(cmd)}
	losses, err := broker.Recover(cmd.Context(), recovery)
	if err != nil {
		return err
	}
	if o.asJSON {
		err = printJSON(cmd.OutOrStdout(), map[string]any{"node": o.id, "recovered": o.accept, "losses": losses})
	} else if len(losses) > 0 {
		err = printLosses(cmd, losses)
	}
	switch {
	case o.accept:
		note(cmd, "node %d has given those disks up: do the same on every other survivor, and then start them all", o.id)
	case len(losses) == 0:
		note(cmd, "nothing has lost its majority, so no recovery is needed: start the nodes, the lost ones with empty directories")
	default:
		note(cmd, "nothing has been changed: to go on and accept this, add --accept-loss")
	}
	return err
}

func printLosses(cmd *cobra.Command, losses []broker.Loss) error {
	rows := [][]any{{"WITHOUT A MAJORITY", "SURVIVORS", "MAY BE LOST"}}
	for _, l := range losses {
		name, risk := cmp.Or(l.Coordinator, "metadata"), "the latest changes to topics, configs and nodes"
		if l.Coordinator != "" {
			risk = "its groups' latest commits"
		}
		if l.Topic != "" {
			name, risk = fmt.Sprintf("%s/%d", l.Topic, l.Partition), fmt.Sprintf("offsets from %d on", l.End)
		}
		switch {
		case len(l.Survivors) == 0 && l.Topic+l.Coordinator == "":
			risk = "everything: no voter survives, so the cluster cannot go on; restore a backup"
		case len(l.Survivors) == 0:
			risk = "everything: it starts again, empty"
		case l.Topic != "" && l.End < 0:
			risk = "no replica here: see a survivor's report"
		case l.Topic != "" && len(l.Survivors) > 1:
			risk += ", unless another survivor has them"
		}
		rows = append(rows, []any{name, listed(l.Survivors), risk})
	}
	return printTable(cmd.OutOrStdout(), rows)
}
