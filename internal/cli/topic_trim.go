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

type trimOptions struct {
	before    string
	partition int32
	onlyOne   bool
	// Of offset and moment at most one is set. With neither, everything goes.
	offset *int64
	moment *time.Time
}

type trimmedPartition struct {
	Partition   int32 `json:"partition"`
	StartOffset int64 `json:"start_offset"`
}

func newTopicTrim(o *clientOptions) *cobra.Command {
	var t trimOptions
	cmd := &cobra.Command{
		Use:   "trim TOPIC",
		Short: "Delete a topic's oldest records, for good",
		Example: `  quorlog topic trim orders --partition 2 --before 5000
  quorlog topic trim orders --before 2026-12-01T00:00:00Z`,
		Args:    expect(cobra.ExactArgs(1)),
		PreRunE: func(cmd *cobra.Command, _ []string) error { return t.parse(cmd) },
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			cuts, err := t.cuts(ctx, admin, args[0])
			if err != nil {
				return err
			}
			answers, err := admin.DeleteRecords(ctx, cuts)
			trimmed, rows := []trimmedPartition{}, [][]any{{"PARTITION", "START"}}
			for _, answer := range answers.Sorted() {
				if answer.Err == nil {
					trimmed, rows = append(trimmed, trimmedPartition{answer.Partition, answer.LowWatermark}), append(rows, []any{answer.Partition, answer.LowWatermark})
				} else if err == nil {
					err = trimError(answer)
				}
			}
			switch {
			case len(trimmed) == 0:
				return err
			case o.asJSON:
				return errors.Join(printJSON(cmd.OutOrStdout(), trimmed), err)
			default:
				return errors.Join(printTable(cmd.OutOrStdout(), rows), err)
			}
		}),
	}
	cmd.Flags().StringVar(&t.before, "before", "", "delete the records before `POINT`: an offset, a time such as 2026-12-01T00:00:00Z, or end")
	cmd.Flags().Int32VarP(&t.partition, "partition", "p", 0, "trim only partition `N` (default: all)")
	return cmd
}

func (t *trimOptions) parse(cmd *cobra.Command) error {
	t.onlyOne = cmd.Flags().Changed("partition")
	if offset, err := strconv.ParseInt(t.before, 10, 64); err == nil && offset >= 0 {
		t.offset = &offset
	} else if moment, err := time.Parse(time.RFC3339, t.before); err == nil && moment.UnixMilli() >= 0 {
		t.moment = &moment
	} else if t.before != "end" {
		return errors.New("--before must be an offset, a time such as 2026-12-01T00:00:00Z, or end")
	}
	return nil
}

// cuts returns each chosen partition's new start.
func (t *trimOptions) cuts(ctx context.Context, admin *kadm.Client, topic string) (kadm.Offsets, error) {
	detail, err := lookUpTopic(ctx, admin, topic)
	if err != nil {
		return nil, err
	}
	partitions := detail.Partitions.Numbers()
	if t.onlyOne {
		if err := checkPartition(topic, t.partition, len(partitions)); err != nil {
			return nil, err
		}
		partitions = []int32{t.partition}
	}
	var cuts kadm.Offsets
	if t.offset != nil {
		if len(partitions) > 1 {
			return nil, fmt.Errorf("an offset means other records in each of the %d partitions: choose one with --partition", len(partitions))
		}
		cuts.AddOffset(topic, partitions[0], *t.offset, -1)
		return cuts, nil
	}
	// The ends come first, so that no record written during the search is deleted.
	ends, err := admin.ListEndOffsets(ctx, topic)
	found := ends
	if t.moment != nil {
		var searchErr error
		found, searchErr = admin.ListOffsetsAfterMilli(ctx, t.moment.UnixMilli(), topic)
		err = errors.Join(err, searchErr)
	}
	for _, partition := range partitions {
		end, hasEnd := ends.Lookup(topic, partition)
		first, hasFirst := found.Lookup(topic, partition)
		if !hasEnd || !hasFirst || end.Err != nil || first.Err != nil || first.Offset < 0 {
			return nil, fmt.Errorf("nothing was deleted, as partition %d did not give its offsets: %w", partition, errors.Join(err, end.Err, first.Err))
		}
		cuts.AddOffset(topic, partition, min(first.Offset, end.Offset), -1)
	}
	return cuts, nil
}

func trimError(answer kadm.DeleteRecordsResponse) error {
	switch {
	case errors.Is(answer.Err, kerr.OffsetOutOfRange):
		return fmt.Errorf("--before is past the end of partition %d: see 'quorlog topic describe'", answer.Partition)
	case errors.Is(answer.Err, kerr.PolicyViolation):
		return fmt.Errorf("topic %q cannot be trimmed, as its cleanup.policy lacks delete", answer.Topic)
	default:
		return fmt.Errorf("partition %d: %w", answer.Partition, topicError(answer.Topic, answer.Err, ""))
	}
}
