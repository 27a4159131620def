package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/operator"
)

// maxListed bounds the partitions that are printed for one finding, unless it is a loss. JSON has them all.
const maxListed = 10

func newCheck() *cobra.Command {
	var o clientOptions
	var deep, acknowledge bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say whether any acknowledged data has been lost",
		Long: `Compare the replicas of every partition with each other, and with the highest
commit point that any node has recorded. It needs no controller.

The verdict is intact, degraded, unknown or lost. The exit status is 0 only for intact.`,
		Example: `  quorlog check
  quorlog check --deep         # also read every replica, and compare checksums
  quorlog check --acknowledge  # accept the losses that it reports`,
		Args: expect(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withInquirer(cmd.Context(), func(q *inquirer) error {
				if acknowledge {
					if err := acknowledgeLosses(cmd, q); err != nil {
						return err
					}
				}
				return check(cmd, q, deep)
			})
		},
	}
	o.register(cmd)
	cmd.Flags().BoolVar(&deep, "deep", false, "also read all data on every replica, and compare it by checksum")
	cmd.Flags().BoolVar(&acknowledge, "acknowledge", false, "accept the losses found, so that they no longer decide the verdict")
	return cmd
}

func check(cmd *cobra.Command, q *inquirer, deep bool) error {
	show, finish := comparing(cmd)
	report, err := diagnose.Check(cmd.Context(), q, diagnose.CheckOptions{Deep: deep, Progress: show})
	if finish(); cmp.Or(err, q.denial) != nil {
		return cmp.Or(err, q.denial)
	}
	if q.options.asJSON {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		err = printLines(cmd.OutOrStdout(), describeReport(report))
	}
	if err == nil && report.Verdict != diagnose.Intact {
		err = fmt.Errorf("the verdict is %s", report.Verdict)
	}
	return err
}

// comparing shows a bar in a terminal, and elsewhere a line now and then.
func comparing(cmd *cobra.Command) (show func(done, total int64), finish func()) {
	if !isTerminal(cmd.ErrOrStderr()) {
		lines := newProgress(cmd)
		return func(done, total int64) { lines.note("compared %d%%", 100*done/max(total, 1)) }, func() {}
	}
	var bar *progressbar.ProgressBar
	show = func(done, total int64) {
		if bar == nil {
			bar = progressbar.NewOptions64(max(total, 1), progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription("comparing"),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
		}
		_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
	}
	return show, func() {
		if bar != nil {
			_ = bar.Clear()
		}
	}
}

func acknowledgeLosses(cmd *cobra.Command, q *inquirer) error {
	report, err := diagnose.Check(cmd.Context(), q, diagnose.CheckOptions{})
	if err != nil {
		return err
	}
	if len(report.Losses) == 0 {
		note(cmd, "there is no loss to acknowledge")
		return nil
	}
	for some := range slices.Chunk(report.Losses, 1000) {
		if _, err := askController(cmd.Context(), q.options, q.client, operator.AcknowledgeLosses, operator.Losses{Losses: some}); err != nil {
			return err
		}
	}
	note(cmd, "acknowledged the certain or possible losses of %s", counted(len(report.Losses), "Raft group"))
	return nil
}

func describeReport(r diagnose.Report) []string {
	scope := fmt.Sprintf("Checked %s on %d of %s", counted(r.Groups, "Raft group"), len(r.Answered), counted(len(r.Answered)+len(r.Silent), "node"))
	if r.Deep {
		scope += ", and compared " + sized(r.ComparedBytes)
	}
	lines := []string{fmt.Sprintf("%s: %s", r.Verdict, r.Summary), scope + "."}
	for _, f := range r.Findings {
		lines = append(lines, "", fmt.Sprintf("%s: %s", f.Verdict, f.Problem))
		if len(f.Nodes) > 0 {
			lines = append(lines, "  nodes "+listed(f.Nodes))
		}
		shown := f.Partitions
		if f.Verdict != diagnose.Lost {
			shown = shown[:min(len(shown), maxListed)]
		}
		for _, p := range shown {
			lines = append(lines, "  "+describeAffected(p))
		}
		if more := len(f.Partitions) - len(shown); more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which --json lists", more))
		}
		lines = append(lines, "  What to do: "+f.Remedy)
	}
	if len(r.Acknowledged) > 0 {
		lines = append(lines, "", "acknowledged: These losses no longer count.")
	}
	for _, p := range r.Acknowledged {
		lines = append(lines, "  "+describeAffected(p))
	}
	return lines
}

func describeAffected(p diagnose.Affected) string {
	switch {
	case p.From == nil:
		return p.Name
	case p.Through == nil:
		return fmt.Sprintf("%s: offsets from %d on", p.Name, *p.From)
	default:
		return fmt.Sprintf("%s: offsets %d to %d", p.Name, *p.From, *p.Through)
	}
}
