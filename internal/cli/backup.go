package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/backup"
)

const restored = "restored"

var errTorn = errors.New("the backup may hold only part of some transactions that committed while it was taken, and is otherwise whole")

func newBackup() *cobra.Command {
	var o clientOptions
	cmd := newParent("backup", "Back a running cluster up to a file, and restore it as a new cluster")
	o.register(cmd)
	cmd.AddCommand(&cobra.Command{
		Use:     "create FILE",
		Short:   "Copy the topics, configs, records, producers and groups' offsets to a new file",
		Example: "  quorlog backup create monday.backup",
		Args:    expect(cobra.ExactArgs(1)),
		RunE:    o.backupCommand("saved", backup.Create),
	}, &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check every checksum in a backup, with no cluster",
		Example: "  quorlog backup verify monday.backup",
		Args:    expect(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			summary, err := backup.Verify(cmd.Context(), args[0])
			return o.printBackup(cmd, "verified", summary, err)
		},
	}, &cobra.Command{
		Use:     "restore FILE",
		Short:   "Copy a backup into a new, empty cluster of any size",
		Example: "  quorlog backup restore monday.backup --brokers new.example:9092",
		Args:    expect(cobra.ExactArgs(1)),
		RunE:    o.backupCommand(restored, backup.Restore),
	})
	return cmd
}

func (o *clientOptions) backupCommand(done string, do func(context.Context, string, backup.Options) (backup.Summary, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := o.connect(cmd.Context())
		if err != nil {
			return err
		}
		client.Close() // It has shown that the cluster is there.
		progress := newProgress(cmd)
		summary, err := do(cmd.Context(), args[0], backup.Options{
			Connect:  func() (*kgo.Client, error) { return o.newClient() },
			Patience: o.timeout,
			Progress: func(topic string, bytes int64) { progress.note("%s so far, at topic %s", sized(bytes), topic) },
			Note:     func(format string, args ...any) { note(cmd, format, args...) },
		})
		return o.printBackup(cmd, done, summary, err)
	}
}

func (o *clientOptions) printBackup(cmd *cobra.Command, done string, s backup.Summary, err error) error {
	if err != nil {
		return worded(err)
	}
	err = o.print(cmd, s, "%s %s, %s, %s and %s in %s: cluster %s as of %s", done, counted(s.Topics, "topic"), counted(s.Partitions, "partition"),
		counted(s.Records, "record"), counted(s.Groups, "group"), sized(s.Bytes), s.ClusterID, s.Began.Format(time.RFC3339))
	switch {
	case err != nil || !s.Torn:
		return err
	case done == restored: // A failure would invite another try, which is refused.
		note(cmd, "%v", errTorn)
		return nil
	default:
		return errTorn
	}
}
