package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/internal/diagnose"
)

func newExplain() *cobra.Command {
	var o clientOptions
	var options diagnose.ExplainOptions
	var withEvents bool
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Say what has disturbed the cluster, and why",
		Long: `Merge the nodes' event records into incidents: what happened, why, for how long,
what was discarded and how to prevent it. It needs no controller.`,
		Example: `  quorlog explain
  quorlog explain --since 24h --topic orders
  quorlog explain --events  # with the records themselves`,
		Args: expect(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Since <= 0 {
				return errors.New("--since must be above zero, as 1h is")
			}
			return o.withInquirer(cmd.Context(), func(q *inquirer) error {
				story, err := diagnose.Explain(cmd.Context(), q, options)
				if !withEvents {
					story.Events = nil
				}
				switch {
				case errors.Is(err, diagnose.ErrUnknownTopic):
					return missingTopicError(options.Topic)
				case err != nil:
					return err
				case o.asJSON:
					return printJSON(cmd.OutOrStdout(), withTimedEvents(story))
				}
				return printLines(cmd.OutOrStdout(), describeExplanation(story, options.Since))
			})
		},
	}
	o.register(cmd)
	f := cmd.Flags()
	f.DurationVar(&options.Since, "since", time.Hour, "look back over this much `TIME`")
	f.StringVar(&options.Topic, "topic", "", "show only what touched this `TOPIC`")
	f.BoolVar(&withEvents, "events", false, "also list the nodes' events")
	return cmd
}

// A timedEvent has its times in the form that all others in JSON have.
type timedEvent struct {
	diagnose.Event
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
}

func withTimedEvents(story diagnose.Explanation) any {
	var events []timedEvent
	for _, e := range story.Events {
		events = append(events, timedEvent{e, time.UnixMilli(e.At).UTC(), time.UnixMilli(e.Until).UTC()})
	}
	return struct {
		diagnose.Explanation
		Events []timedEvent `json:"events,omitempty"`
	}{story, events}
}

func describeExplanation(story diagnose.Explanation, since time.Duration) []string {
	const clock = "2006-01-02 15:04:05 MST"
	lines := []string{fmt.Sprintf("%s in the last %v.", counted(len(story.Incidents), "incident"), timed(since))}
	if len(story.Silent) > 0 {
		lines = append(lines, fmt.Sprintf("The records of these nodes could not be had: %s.", listed(story.Silent)))
	}
	for _, in := range story.Incidents {
		heading := fmt.Sprintf("%s  %s  node %s", in.Began.Local().Format(clock), in.Cause, listed(in.Nodes))
		if in.Ongoing {
			heading += "  (ongoing)"
		}
		lines = append(lines, "", heading, "  "+in.What, "  "+in.Discarded, "  To prevent it: "+in.Prevention)
	}
	if len(story.Events) > 0 {
		lines = append(lines, "")
	}
	for _, e := range story.Events {
		lines = append(lines, time.UnixMilli(e.At).Format(clock)+"  "+e.Text())
	}
	return lines
}
