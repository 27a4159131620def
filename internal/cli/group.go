package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

func newGroupCommand() *cobra.Command {
	var o clientOptions
	cmd := newParent("group", "List, describe, reset and delete consumer groups")
	o.register(cmd)
	cmd.AddCommand(newGroupList(&o), newGroupDescribe(&o), newGroupReset(&o), newGroupDelete(&o))
	return cmd
}

// groupError words a coordinator's refusal.
func groupError(group string, err error) error {
	var code *kerr.Error
	switch {
	case !errors.As(err, &code):
		return err
	case errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("group %q does not exist: see 'quorlog group list'", group)
	case errors.Is(err, kerr.NonEmptyGroup), errors.Is(err, kerr.GroupSubscribedToTopic):
		return fmt.Errorf("group %q has members: stop them first, and see them with 'quorlog group describe'", group)
	case errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(err, kerr.CoordinatorLoadInProgress):
		return fmt.Errorf("the coordinator of group %q cannot serve: check that a majority of the nodes is up, with room on their disks", group)
	}
	return fmt.Errorf("group %q: %s", group, describeRefusal(code, ""))
}

// A groupStatus has nil for what is unknown.
type groupStatus struct {
	Group       string         `json:"group"`
	State       string         `json:"state"`
	Type        string         `json:"protocol_type"`
	Assignor    string         `json:"assignor"`
	Coordinator int32          `json:"coordinator"`
	Lag         *int64         `json:"lag"`
	Members     []memberStatus `json:"members"`
	Partitions  []lagStatus    `json:"partitions"`
}

type memberStatus struct {
	ID       string  `json:"id"`
	Instance *string `json:"instance_id"`
	Client   string  `json:"client_id"`
	Host     string  `json:"host"`
}

type lagStatus struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Committed *int64  `json:"committed_offset"`
	End       *int64  `json:"end_offset"`
	Lag       *int64  `json:"lag"`
	Member    *string `json:"member"`
}

func newGroupStatus(l kadm.DescribedGroupLag) groupStatus {
	s := groupStatus{l.Group, l.State, l.ProtocolType, l.Protocol, l.Coordinator.NodeID, new(int64), []memberStatus{}, []lagStatus{}}
	for _, m := range l.Members {
		s.Members = append(s.Members, memberStatus{m.MemberID, m.InstanceID, m.ClientID, strings.TrimPrefix(m.ClientHost, "/")})
	}
	for _, p := range l.Lag.Sorted() {
		row := lagStatus{Topic: p.Topic, Partition: p.Partition}
		if p.Commit.At >= 0 {
			row.Committed = &p.Commit.At
		}
		if p.Member != nil {
			row.Member = &p.Member.MemberID
		}
		if p.Err != nil {
			s.Lag = nil
		} else { // Records that have been deleted are not waiting to be read.
			row.End, row.Lag = &p.End.Offset, new(max(p.End.Offset-max(p.Commit.At, p.Start.Offset, 0), 0))
		}
		if s.Partitions = append(s.Partitions, row); s.Lag != nil {
			*s.Lag += *row.Lag
		}
	}
	return s
}

func newGroupList(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the groups, with how far behind each is",
		Example: "  quorlog group list",
		Args:    expect(cobra.NoArgs),
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, _ []string) error {
			listed, err := admin.ListGroups(ctx)
			var lags kadm.DescribedGroupLags
			if err == nil && len(listed) > 0 {
				lags, err = admin.Lag(ctx, listed.Groups()...)
			}
			if err != nil {
				return fmt.Errorf("the groups cannot all be listed, so check that a majority of the nodes is up: %w", err)
			}
			type summary struct {
				Group    string `json:"group"`
				Protocol string `json:"protocol"`
				State    string `json:"state"`
				Members  int    `json:"members"`
				Lag      *int64 `json:"lag"`
			}
			var summaries []summary
			for _, g := range listed.Sorted() {
				lag, found := lags[g.Group]
				s := summary{g.Group, g.GroupType, g.State, len(lag.Members), nil}
				if found && lag.Error() == nil {
					s.Lag = newGroupStatus(lag).Lag
				}
				summaries = append(summaries, s)
			}
			return printList(cmd, o.asJSON, summaries, []any{"GROUP", "PROTOCOL", "STATE", "MEMBERS", "LAG"}, func(s summary) []any {
				return []any{s.Group, s.Protocol, s.State, s.Members, orDash(s.Lag)}
			})
		}),
	}
}

func newGroupDescribe(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "describe GROUP",
		Short:   "Show a group's members, and its offset and lag in each partition",
		Example: "  quorlog group describe billing",
		Args:    expect(cobra.ExactArgs(1)),
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			lags, err := admin.Lag(ctx, args[0])
			if err = cmp.Or(err, lags.Error()); err != nil {
				return groupError(args[0], err)
			}
			s := newGroupStatus(lags[args[0]])
			err = o.print(cmd, s, "group %s is %s, with %s and a lag of %v; node %d coordinates it",
				s.Group, s.State, counted(len(s.Members), "member"), orDash(s.Lag), s.Coordinator)
			partitions, members := [][]any{{}, {"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"}}, [][]any{{}, {"MEMBER", "INSTANCE", "CLIENT", "HOST"}}
			for _, p := range s.Partitions {
				partitions = append(partitions, []any{p.Topic, p.Partition, orDash(p.Committed), orDash(p.End), orDash(p.Lag), orDash(p.Member)})
			}
			for _, m := range s.Members {
				members = append(members, []any{m.ID, orDash(m.Instance), m.Client, m.Host})
			}
			for _, rows := range [][][]any{partitions, members} {
				if err == nil && !o.asJSON && len(rows) > 2 {
					err = printTable(cmd.OutOrStdout(), rows)
				}
			}
			return err
		}),
	}
}

func newGroupDelete(o *clientOptions) *cobra.Command {
	var topic string
	cmd := &cobra.Command{
		Use:   "delete GROUP",
		Short: "Delete a group that has no members, and its offsets",
		Example: `  quorlog group delete billing
  quorlog group delete billing --topic orders`,
		Args: expect(cobra.ExactArgs(1)),
		RunE: o.adminCommand(func(ctx context.Context, admin *kadm.Client, cmd *cobra.Command, args []string) error {
			group := args[0]
			if !cmd.Flags().Changed("topic") {
				if _, err := admin.DeleteGroup(ctx, group); err != nil {
					return groupError(group, err)
				}
				return o.print(cmd, map[string]string{"group": group}, "deleted group %s", group)
			}
			detail, err := lookUpTopic(ctx, admin, topic)
			if err != nil {
				return err
			}
			deleted, err := admin.DeleteOffsets(ctx, group, kadm.TopicDetails{topic: detail}.TopicsSet())
			if err = cmp.Or(err, deleted.Error()); err != nil {
				return groupError(group, err)
			}
			return o.print(cmd, map[string]string{"group": group, "topic": topic}, "deleted the offsets of group %s in topic %s", group, topic)
		}),
	}
	cmd.Flags().StringVar(&topic, "topic", "", "delete only its offsets in `TOPIC`, which no member may be reading")
	return cmd
}
