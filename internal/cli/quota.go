package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
)

func newQuotaCommand() *cobra.Command {
	var o clientOptions
	cmd := newParent("quota", "Limit how fast clients produce and fetch")
	o.register(cmd)
	cmd.Annotations = map[string]string{noVariables: "true"}
	cmd.AddCommand(newQuotaSet(&o), newQuotaList(&o))
	return cmd
}

// A quotaSummary has nil for what it lacks, and access.Wildcard for a default.
type quotaSummary struct {
	User        *string `json:"user"`
	ClientID    *string `json:"client_id"`
	ProduceRate *int64  `json:"produce_rate"`
	FetchRate   *int64  `json:"fetch_rate"`
}

func newQuotaSet(o *clientOptions) *cobra.Command {
	var user, clientID, produceRate, fetchRate string
	cmd := &cobra.Command{
		Use:   "set",
		Short: "Set or remove the quotas of a user, a client id, or both together",
		Long: `Set or remove the quotas of a user, a client id, or both together, and list them all.

A rate is the bytes a second on each node. The name '*' gives the quota to each
user or client id that has none of its own.`,
		Example: `  quorlog quota set --for-user shop --produce-rate 10MiB
  quorlog quota set --for-user '*' --produce-rate 1MiB --fetch-rate 5MiB
  quorlog quota set --client-id backfill --fetch-rate none`,
		Args: expect(cobra.NoArgs),
	}
	f := cmd.Flags()
	f.StringVar(&user, "for-user", "", "limit this `USER`")
	f.StringVar(&clientID, "client-id", "", "limit the clients that call themselves `ID`")
	f.StringVar(&produceRate, "produce-rate", "", "they may write `SIZE` a second, such as 10MiB, or \"none\" for no quota")
	f.StringVar(&fetchRate, "fetch-rate", "", "they may read `SIZE` a second, or \"none\"")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var entry kmsg.AlterClientQuotasRequestEntry
		addPart(&entry, access.UserPart, userName(user))
		addPart(&entry, access.ClientIDPart, clientID)
		switch err := cmp.Or(addRate(&entry, access.Produced, "--produce-rate", produceRate), addRate(&entry, access.Fetched, "--fetch-rate", fetchRate)); {
		case err != nil:
			return err
		case len(entry.Entity) == 0:
			return errors.New("say whom to limit, with --for-user, --client-id or both")
		case len(entry.Ops) == 0:
			return errors.New("give --produce-rate, --fetch-rate or both")
		}
		return o.withRequests(cmd.Context(), func(ctx context.Context, client *kgo.Client) error {
			response, err := (&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}).RequestWith(ctx, client)
			for i := 0; err == nil && i < len(response.Entries); i++ {
				err = refusal(response.Entries[i].ErrorCode, response.Entries[i].ErrorMessage)
			}
			if err != nil {
				return err
			}
			return o.listQuotas(ctx, client, cmd)
		})
	}
	return cmd
}

func addPart(entry *kmsg.AlterClientQuotasRequestEntry, kind, name string) {
	switch name {
	case "":
	case access.Wildcard:
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind})
	default:
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: &name})
	}
}

func addRate(entry *kmsg.AlterClientQuotasRequestEntry, flow access.Flow, flag, text string) error {
	if text == "" {
		return nil
	}
	rate, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if text != "none" && (err != nil || rate == 0) {
		return fmt.Errorf("%s: %q is not a size above 0, such as 500kB or 10MiB, or none", flag, text)
	}
	entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: string(flow), Value: float64(rate), Remove: text == "none"})
	return nil
}

func newQuotaList(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the quotas",
		Example: "  quorlog quota list",
		Args:    expect(cobra.NoArgs),
		RunE: o.clientCommand(func(ctx context.Context, client *kgo.Client, cmd *cobra.Command, _ []string) error {
			return o.listQuotas(ctx, client, cmd)
		}),
	}
}

func (o *clientOptions) listQuotas(ctx context.Context, client *kgo.Client, cmd *cobra.Command) error {
	response, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, client)
	if err == nil {
		err = refusal(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return err
	}
	quotas := []quotaSummary{}
	for _, entry := range response.Entries {
		names, rates := map[string]*string{}, map[access.Flow]*int64{}
		for _, part := range entry.Entity {
			names[part.Type] = cmp.Or(part.Name, new(access.Wildcard))
		}
		for _, value := range entry.Values {
			rates[access.Flow(value.Key)] = new(int64(value.Value))
		}
		quotas = append(quotas, quotaSummary{names[access.UserPart], names[access.ClientIDPart], rates[access.Produced], rates[access.Fetched]})
	}
	rate := func(bytes *int64) string {
		if bytes == nil {
			return "-"
		}
		return sized(*bytes) + "/s"
	}
	return printList(cmd, o.asJSON, quotas, []any{"USER", "CLIENT ID", "PRODUCE", "FETCH"}, func(q quotaSummary) []any {
		return []any{*cmp.Or(q.User, new("-")), *cmp.Or(q.ClientID, new("-")), rate(q.ProduceRate), rate(q.FetchRate)}
	})
}
