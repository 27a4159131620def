package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

type trimmedPartition struct {
	Partition   int32 `json:"partition"`
	StartOffset int64 `json:"start_offset"`
}

func newTopicTrim(o *clientOptions) *cobra.Command {
	var (
		text      string
		before    position
		partition int32
		only      *int32
	)
	cmd := &cobra.Command{
		Use:   "trim TOPIC --before OFFSET",
		Short: "Delete a topic's oldest records, for good",
		Example: `  quorlog topic trim orders --partition 2 --before 5000
  quorlog topic trim orders --before 2026-12-01T00:00:00Z`,
		Args: expect(cobra.ExactArgs(1)),
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			if text == "" {
				return errors.New("say how far to trim with --before")
			}
			if cmd.Flags().Changed("partition") {
				only = &partition
			}
			before, err = parsePosition("--before", text, time.Now())
			return err
		},
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			cuts, err := trimCuts(ctx, admin, args[0], before, only)
			if err != nil {
				return err
			}
			answers, err := admin.DeleteRecords(ctx, cuts)
			var trimmed []trimmedPartition
			for _, answer := range answers.Sorted() {
				if answer.Err == nil {
					trimmed = append(trimmed, trimmedPartition{answer.Partition, answer.LowWatermark})
				} else if err == nil {
					err = trimError(answer)
				}
			}
			if len(trimmed) == 0 {
				return err
			}
			row := func(p trimmedPartition) []any { return []any{p.Partition, p.StartOffset} }
			return errors.Join(printList(cmd, o.asJSON, trimmed, []any{"PARTITION", "START"}, row), err)
		}),
	}
	cmd.Flags().StringVar(&text, "before", "", "delete the records before `OFFSET`: "+positionForms)
	cmd.Flags().Int32VarP(&partition, "partition", "p", 0, "trim only partition `N` (default: all)")
	return cmd
}

// trimCuts returns each chosen partition's new start.
func trimCuts(ctx context.Context, admin *kadm.Client, topic string, before position, only *int32) (cuts kadm.Offsets, _ error) {
	kept, err := before.spans(ctx, admin, topic, only)
	if err != nil {
		return nil, err
	}
	if offset, err := strconv.ParseInt(before.text, 10, 64); err == nil && offset > 0 && len(kept) > 1 {
		return nil, fmt.Errorf("an offset means other records in each of the %d partitions: choose one with --partition", len(kept))
	}
	for partition, s := range kept {
		cuts.AddOffset(topic, partition, s.start, -1)
	}
	return cuts, nil
}

func trimError(answer kadm.DeleteRecordsResponse) error {
	if errors.Is(answer.Err, kerr.PolicyViolation) {
		return fmt.Errorf("topic %q cannot be trimmed, as its cleanup.policy is only compact", answer.Topic)
	}
	return fmt.Errorf("partition %d: %w", answer.Partition, topicError(answer.Topic, answer.Err, ""))
}
