package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/broker"
)

type recoverOptions struct {
	serverOptions
	id             int
	survivors      []int
	accept, asJSON bool
}

func newNodeRecover() *cobra.Command {
	var o recoverOptions
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Let the survivors go on after a majority's disks are gone for good",
		Long: `Let the survivors go on after a majority's disks are gone for good. This can lose
acknowledged records. A minority's loss needs no recovery.

Stop every surviving node, and run this on each with the same --survivors. It only
reports what may be lost, until you add --accept-loss. Then start them as usual.
They wait for each other, and each partition goes on from its most recent log.`,
		Example: "  quorlog node recover --id 1 --data data1 --survivors 1,4",
		Args:    expect(cobra.NoArgs),
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.register(cmd, "./quorlog-data", slog.LevelError)
	f := cmd.Flags()
	f.IntVar(&o.id, "id", 0, "the `ID` of this surviving node")
	f.IntSliceVar(&o.survivors, "survivors", nil, "all the nodes that still have their disks, this one included, as `ID,...`")
	f.BoolVar(&o.accept, "accept-loss", false, "give every other node's disk up for good")
	f.BoolVar(&o.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *recoverOptions) run(cmd *cobra.Command) error {
	if o.id == 0 || len(o.survivors) == 0 {
		return errors.New("name this node with --id, and all that still have their disks with --survivors")
	}
	if err := o.checkDir(); err != nil {
		return err
	}
	recovery := broker.Recovery{ID: o.id, Dir: o.dir, Survivors: o.survivors, DryRun: !o.accept, Logger: o.logger(cmd)}
	losses, err := broker.Recover(cmd.Context(), recovery)
	if err != nil {
		return err
	}
	if o.asJSON {
		summaries := make([]lossSummary, len(losses))
		for i, l := range losses {
			summaries[i] = summarizeLoss(l)
		}
		err = printJSON(cmd.OutOrStdout(), map[string]any{"node": o.id, "recovered": o.accept, "losses": summaries})
	} else if len(losses) > 0 {
		others := slices.ContainsFunc(o.survivors, func(id int) bool { return id != o.id })
		err = printList(cmd, false, losses, []any{"WITHOUT A MAJORITY", "SURVIVORS", "MAY BE LOST"}, func(l broker.Loss) []any { return lossRow(l, others) })
	}
	switch {
	case o.accept:
		note(cmd, "node %d has given the lost disks up: do the same on every other survivor, and then start them all", o.id)
	case len(losses) == 0:
		note(cmd, "nothing that this node knows of has lost its majority: if every survivor says so, no recovery is needed, so start the nodes, the lost ones with empty directories")
	default:
		note(cmd, "nothing has been changed: to go on and accept this, add --accept-loss")
	}
	return err
}

// A lossSummary names a group as inspect does. It has offsets only for a partition of which the node has a replica.
type lossSummary struct {
	Name         string `json:"name"`
	Topic        string `json:"topic,omitempty"`
	Partition    *int   `json:"partition,omitempty"`
	Survivors    []int  `json:"survivors"`
	End          *int64 `json:"end_offset,omitempty"`
	CommittedEnd *int64 `json:"committed_end_offset,omitempty"`
}

func summarizeLoss(l broker.Loss) lossSummary {
	s := lossSummary{Name: cmp.Or(l.Coordinator, "metadata"), Topic: l.Topic, Survivors: append([]int{}, l.Survivors...)}
	if l.Topic != "" {
		s.Name, s.Partition = fmt.Sprintf("%s/%d", l.Topic, l.Partition), &l.Partition
	}
	if l.End >= 0 {
		s.End, s.CommittedEnd = &l.End, &l.CommittedEnd
	}
	return s
}

// lossRow allows that any other survivor may have more than this node knows of.
func lossRow(l broker.Loss, others bool) []any {
	risk := "the latest changes to topics, configs and nodes"
	switch {
	case l.Topic != "":
		risk = fmt.Sprintf("offsets from %d on", l.End)
	case strings.HasPrefix(l.Coordinator, "@transactions-"):
		risk = "its latest transactions"
	case l.Coordinator != "":
		risk = "its groups' latest commits"
	}
	switch {
	case len(l.Survivors) == 0 && !others:
		risk = "everything: it starts again, empty"
	case len(l.Survivors) == 0 || (l.Topic != "" && l.End < 0):
		risk = "everything, unless another survivor has it: without one it starts again, empty"
	case l.Topic != "" && others:
		risk += ", unless another survivor has them"
	}
	return []any{summarizeLoss(l).Name, listed(l.Survivors), risk}
}
