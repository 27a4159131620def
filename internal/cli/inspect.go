package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

const (
	verdictSound   = "sound"
	verdictDamaged = "damaged"
)

func newInspect() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect DIR",
		Short: "Read and verify a stopped node's files, changing nothing",
		Long: `Read a stopped node's data directory, or a copy of it, and check every checksum.
Show whose it is and what each group holds, and name any damage by file and offsets.

It changes nothing, and needs no cluster. It fails if it finds damage. The last
write before a crash may be torn: that is no damage, as it was never acknowledged.`,
		Example: `  quorlog inspect quorlog-data
  quorlog inspect /mnt/copy/data1 --json`,
		Args: expect(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return runInspect(cmd, args[0], asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func runInspect(cmd *cobra.Command, dir string, asJSON bool) error {
	if info, err := os.Stat(dir); err != nil {
		return fmt.Errorf("cannot read %q (%w): name the directory that the node was given as --data", dir, errors.Unwrap(err))
	} else if !info.IsDir() {
		return fmt.Errorf("%s is a file: name the node's whole directory, or for a backup use 'quorlog backup verify'", dir)
	}
	in, err := store.Inspect(vfs.ReadOnly(dir))
	if err != nil {
		return explainInspect(dir, err)
	}
	defer in.Close()
	progress := newProgress(cmd)
	report, err := inspect(cmd.Context(), dir, in, func(bytes int64) { progress.note("verified %s so far", sized(bytes)) })
	switch {
	case cmd.Context().Err() != nil:
		return errInterrupted
	case err != nil:
		return explainInspect(dir, err)
	case asJSON:
		err = printJSON(cmd.OutOrStdout(), report)
	default:
		err = report.print(cmd.OutOrStdout())
	}
	if err == nil && report.Verdict == verdictDamaged {
		return fmt.Errorf("%s is damaged in %s: check the disk, and do as the report says", dir, counted(len(report.Damage)+report.Unlisted, "place"))
	}
	return err
}

func explainInspect(dir string, err error) error {
	switch {
	case errors.Is(err, store.ErrLocked):
		return fmt.Errorf("%s is in use by a running node: stop the node first, or examine the running cluster with 'quorlog check --deep'", dir)
	case errors.Is(err, store.ErrNoStore):
		if found, _ := fs.Glob(os.DirFS(dir), "*/identity"); len(found) > 0 {
			return fmt.Errorf("%s is not a node's directory: name one inside it, such as %s", dir, filepath.Join(dir, filepath.Dir(found[0])))
		}
		return fmt.Errorf("%s holds no node's data: name the directory that the node was given as --data", dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: run this as the user that runs the node", err)
	}
	return err
}

// remedyFor says what to do about a fault of a group, or of none.
func remedyFor(f store.Fault, g *groupReport, self raft.NodeID) string {
	switch f.Cost {
	case store.CostsEverything:
		return "If the disk has only come loose, attach it again. Otherwise, if the other nodes are healthy, start this one as usual: " +
			"it sets these files aside and is refilled. A node that ran alone needs 'quorlog backup restore' into a new one."
	case store.CostsNothing:
		return "Start the node as usual: it does not need these bytes."
	}
	if others := slices.DeleteFunc(slices.Clone(g.Replicas), func(id int32) bool { return id == int32(self) }); len(others) > 0 {
		return fmt.Sprintf("Start the node as usual: once it reads the damage, it repairs it from another replica (on %s). "+
			"Keep their disks until 'quorlog check --deep' says intact.", listed(others))
	}
	return "This node knows of no other replica, so whatever needs the damaged part will wait. Keep a copy of the directory, and use 'quorlog backup restore' on a new cluster."
}

func (r directoryReport) print(w io.Writer) error {
	rows := [][]any{{"Directory", r.Directory}}
	if r.Format != 0 {
		rows = append(rows, [][]any{{"Node", r.Node}, {"Disk", r.Disk}, {"Format", r.Format}, {"Cluster", cmp.Or(r.Cluster, "-")}}...)
	}
	if len(r.Groups) > 0 {
		rows = append(rows, nil, []any{"GROUP", "NAME", "REPLICAS", "TERM", "ENTRIES", "COMMIT", "START", "END", "LOG", "SNAPSHOT", "STATE"})
	}
	var bytes int64
	for _, g := range r.Groups {
		entries, snapshot, state := "-", "-", verdictSound
		if bytes += g.LogBytes; g.FirstIndex <= g.LastIndex {
			entries = fmt.Sprintf("%d-%d", g.FirstIndex, g.LastIndex)
		}
		if s := g.Snapshot; s != nil {
			snapshot, bytes = fmt.Sprintf("%s at %d", sized(s.Bytes), s.Index), bytes+s.Bytes
		}
		if g.Damaged {
			state = verdictDamaged
		}
		rows = append(rows, []any{
			g.ID, cmp.Or(g.Name, "-"), listed(g.Replicas), g.Term, entries, g.Commit, orDash(g.StartOffset), orDash(g.EndOffset), sized(g.LogBytes), snapshot, state,
		})
	}
	rows = append(rows, nil)
	for _, line := range r.findings() {
		rows = append(rows, []any{line})
	}
	if r.Verdict == verdictSound {
		rows = append(rows, []any{fmt.Sprintf("Sound: every checksum is right, in %s and %s.", counted(len(r.Groups), "group"), sized(bytes))})
	}
	return printTable(w, rows)
}

func (r directoryReport) findings() (lines []string) {
	for i, d := range r.Damage {
		where := d.File
		if d.Bytes != nil {
			where += fmt.Sprintf(", within bytes %v", d.Bytes)
		}
		if lines = append(lines, fmt.Sprintf("Damage in %s: %s.", where, d.Problem)); d.Cost != store.CostsNothing {
			lines = append(lines, "  "+d.loss())
		}
		if i+1 == len(r.Damage) || r.Damage[i+1].Remedy != d.Remedy {
			for sentence := range strings.SplitAfterSeq(d.Remedy, ". ") {
				lines = append(lines, "  "+strings.TrimSpace(sentence))
			}
		}
	}
	if r.Unlisted > 0 {
		lines = append(lines, fmt.Sprintf("There is damage in %s more.", counted(r.Unlisted, "place")))
	}
	if t := r.Torn; t != nil {
		fate := "It was never acknowledged, and the node drops it when it starts."
		if t.Kept {
			fate = "It lacks only a spare copy of its header, and the node keeps it."
		}
		lines = append(lines, fmt.Sprintf("Torn tail in %s, from byte %d: the last write is incomplete, as after a crash. That is no damage.", t.File, t.FromByte), "  "+fate)
	}
	if len(r.SetAside) > 0 {
		lines = append(lines, fmt.Sprintf("Set aside after earlier damage, and not read: %s, such as %s. Delete them once the cluster is intact.",
			counted(len(r.SetAside), "file"), r.SetAside[0]))
	}
	return lines
}

func (d damageReport) loss() string {
	if d.Group == nil {
		return "The node cannot use any of this directory."
	}
	switch name := cmp.Or(d.Name, fmt.Sprintf("group %d", *d.Group)); {
	case d.Entries == nil:
		return fmt.Sprintf("The snapshot of %s cannot be read, nor any compacted records in it.", name)
	case d.Offsets != nil:
		return fmt.Sprintf("Offsets %v of %s cannot be read (entries %v).", d.Offsets, name, d.Entries)
	case d.Partition != nil:
		return fmt.Sprintf("Entries %v of %s cannot be read. They hold no record that is kept.", d.Entries, name)
	default:
		return fmt.Sprintf("Entries %v of %s cannot be read.", d.Entries, name)
	}
}
