package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

type resetOptions struct {
	*clientOptions
	to, topic string
	partition int32
	dryRun    bool

	position position
	only     *int32
}

// An offsetMove is from nil if the group had committed nothing.
type offsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	To        int64  `json:"to"`
}

func newGroupReset(client *clientOptions) *cobra.Command {
	o := resetOptions{clientOptions: client}
	cmd := &cobra.Command{
		Use:   "reset GROUP --to OFFSET",
		Short: "Set where a group that has no members will read next",
		Example: `  quorlog group reset billing --to start
  quorlog group reset billing --topic orders --to 2h --dry-run`,
		Args:    expect(cobra.ExactArgs(1)),
		PreRunE: o.check,
		RunE:    o.adminCommand(o.run),
	}
	f := cmd.Flags()
	f.StringVar(&o.to, "to", "", "move to `OFFSET`: "+positionForms)
	f.StringVar(&o.topic, "topic", "", "move only in `TOPIC` (default: every topic in which the group has offsets)")
	f.Int32VarP(&o.partition, "partition", "p", 0, "move only in the topic's partition `N` (default: all)")
	f.BoolVar(&o.dryRun, "dry-run", false, "show the moves without making them")
	return cmd
}

func (o *resetOptions) check(cmd *cobra.Command, _ []string) (err error) {
	if cmd.Flags().Changed("partition") {
		o.only = &o.partition
	}
	switch {
	case o.to == "":
		return errors.New("--to is missing: give " + positionForms)
	case o.topic == "" && cmd.Flags().Changed("topic"):
		return errors.New("--topic is empty: name a topic, or leave the flag out to move in all")
	case o.topic == "" && o.only != nil:
		return errors.New("--partition needs --topic")
	}
	o.position, err = parsePosition("--to", o.to, time.Now())
	return err
}

func (o *resetOptions) run(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
	group := args[0]
	moves, err := o.plan(ctx, admin, group)
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	for _, m := range moves {
		offsets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	if o.dryRun {
		note(cmd, "this is a dry run: nothing has moved")
	} else if err := admin.CommitAllOffsets(ctx, group, offsets); errors.Is(err, kerr.UnknownMemberID) {
		return groupError(group, kerr.NonEmptyGroup)
	} else if err != nil {
		return groupError(group, err)
	}
	return printList(cmd, o.asJSON, moves, []any{"TOPIC", "PARTITION", "FROM", "TO"}, func(m offsetMove) []any {
		return []any{m.Topic, m.Partition, orDash(m.From), m.To}
	})
}

func (o *resetOptions) plan(ctx context.Context, admin *kadm.Client, group string) (moves []offsetMove, err error) {
	committed, err := admin.FetchOffsets(ctx, group)
	if err = cmp.Or(err, committed.Error()); err != nil {
		return nil, groupError(group, err)
	}
	topics := []string{o.topic}
	if o.topic == "" {
		if topics = slices.Sorted(maps.Keys(committed)); len(topics) == 0 {
			return nil, fmt.Errorf("group %q has no offsets: check its name with 'quorlog group list', or give --topic", group)
		}
	}
	for _, topic := range topics {
		spans, err := o.position.spans(ctx, admin, topic, o.only)
		if err != nil {
			return nil, fmt.Errorf("in topic %q, %w", topic, err)
		}
		for _, partition := range slices.Sorted(maps.Keys(spans)) {
			move := offsetMove{Topic: topic, Partition: partition, To: spans[partition].start}
			if found, ok := committed.Lookup(topic, partition); ok && found.At >= 0 {
				move.From = &found.At
			}
			moves = append(moves, move)
		}
	}
	return moves, nil
}
