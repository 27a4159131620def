package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
)

// aclsPerRequest keeps even the longest ACLs within the size of a request.
const aclsPerRequest = 5000

const aclHelp = `

A name that ends in * is a prefix, and '*' alone is every name, or every user.
The flags that take a name may be repeated. A denial wins over any permission.`

func newACLCommand() *cobra.Command {
	var o clientOptions
	cmd := newParent("acl", "Say what users may do")
	o.register(cmd)
	cmd.Annotations = map[string]string{noVariables: "true"}
	allow := newACLAdder(&o, "allow USER", "Allow a user something", false)
	allow.Example = `  quorlog acl allow shop --produce orders
  quorlog acl allow billing --consume orders --group billing
  quorlog acl allow team-a --topic 'a.*' --operation all --host 10.1.0.0/16`
	deny := newACLAdder(&o, "deny USER", "Deny a user something, whatever else allows it", true)
	deny.Example = "  quorlog acl deny '*' --consume salaries"
	cmd.AddCommand(allow, deny, newACLRemove(&o), newACLList(&o), newACLLoad(&o))
	return cmd
}

// An aclSummary is an access.ACL with every field in its JSON.
type aclSummary struct {
	User      string               `json:"user"`
	Host      string               `json:"host"`
	Type      kmsg.ACLResourceType `json:"type"`
	Name      string               `json:"name"`
	Prefixed  bool                 `json:"prefixed"`
	Operation kmsg.ACLOperation    `json:"operation"`
	Deny      bool                 `json:"deny"`
}

// MarshalJSON names the type and the operation as the flags and the table do. Kafka's types read those names too.
func (a aclSummary) MarshalJSON() ([]byte, error) {
	type fields aclSummary
	return json.Marshal(struct {
		fields
		Type      string `json:"type"`
		Operation string `json:"operation"`
	}{fields(a), word(a.Type), word(a.Operation)})
}

func aclFromKafka(k kmsg.CreateACLsRequestCreation) aclSummary {
	acl, _ := access.FromKafka(k) // The cluster has it, so it is shown whatever it is.
	return aclSummary(acl)
}

func printACLs(o *clientOptions, cmd *cobra.Command, acls []aclSummary) error {
	slices.SortFunc(acls, func(a, b aclSummary) int {
		return cmp.Or(cmp.Compare(a.User, b.User), access.ACL(a).Compare(access.ACL(b)))
	})
	return printList(cmd, o.asJSON, acls, []any{"USER", "PERMISSION", "OPERATION", "TYPE", "NAME", "HOST"}, func(a aclSummary) []any {
		if a.Prefixed {
			a.Name += "*"
		}
		return []any{a.User, word(access.ACL(a).Kafka().PermissionType), word(a.Operation), word(a.Type), a.Name, a.Host}
	})
}

func newACLAdder(o *clientOptions, use, short string, deny bool) *cobra.Command {
	var s selection
	var hosts []string
	cmd := &cobra.Command{Use: use, Short: short, Long: short + "." + aclHelp, Args: expect(cobra.ExactArgs(1))}
	s.register(cmd.Flags())
	cmd.Flags().StringSliceVar(&hosts, "host", []string{access.Wildcard}, "only from these IP addresses or networks, as `ADDRESS[/BITS],...`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		parts, err := s.parts(false)
		if err != nil {
			return err
		}
		var acls []aclSummary
		for _, acl := range parts {
			for _, acl.Host = range hosts {
				acl.User, acl.Deny = userName(args[0]), deny
				acls = append(acls, aclSummary(acl))
			}
		}
		if len(acls) == 0 {
			return fmt.Errorf("say what to %s, as with --produce TOPIC, or --consume TOPIC --group GROUP: see '%s --help'", cmd.Name(), cmd.CommandPath())
		}
		if err := o.addACLs(cmd.Context(), acls); err != nil {
			return err
		}
		return printACLs(o, cmd, acls)
	}
	return cmd
}

// addACLs checks them all before it adds any. Denials go first, so that a failure half way allows too little and not too much.
func (o *clientOptions) addACLs(ctx context.Context, acls []aclSummary) error {
	var creations []kmsg.CreateACLsRequestCreation
	for _, acl := range acls {
		creation := access.ACL(acl).Kafka()
		if _, err := access.FromKafka(creation); err != nil {
			return errors.New(err.Description)
		}
		creations = append(creations, creation)
	}
	slices.SortStableFunc(creations, func(a, b kmsg.CreateACLsRequestCreation) int { return cmp.Compare(a.PermissionType, b.PermissionType) })
	return o.withRequests(ctx, func(ctx context.Context, client *kgo.Client) error {
		for some := range slices.Chunk(creations, aclsPerRequest) {
			response, err := (&kmsg.CreateACLsRequest{Creations: some}).RequestWith(ctx, client)
			for i := 0; err == nil && i < len(response.Results); i++ {
				err = refusal(response.Results[i].ErrorCode, response.Results[i].ErrorMessage)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func filterFor(user string, permission kmsg.ACLPermissionType) access.Filter {
	filter := access.Everything
	filter.Principal, filter.PermissionType = new(access.PrincipalPrefix+user), permission
	return filter
}

func newACLRemove(o *clientOptions) *cobra.Command {
	var s selection
	var denials, all bool
	var hosts []string
	cmd := &cobra.Command{
		Use:     "remove USER",
		Short:   "Undo an allow or a deny",
		Long:    "Undo an allow, or with --denials a deny, given the same flags. A resource without --operation loses every operation." + aclHelp,
		Example: "  quorlog acl remove shop --produce orders\n  quorlog acl remove billing --all",
		Args:    expect(cobra.ExactArgs(1)),
	}
	s.register(cmd.Flags())
	cmd.Flags().BoolVar(&denials, "denials", false, "remove ACLs that deny, and not those that allow")
	cmd.Flags().BoolVar(&all, "all", false, "remove them whatever they are for")
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "only those for these IP addresses or networks, as `ADDRESS[/BITS],...` (default: any)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		parts, err := s.parts(true)
		if err != nil {
			return err
		} else if all == (len(parts) > 0) {
			return errors.New("give either the flags that the ACLs were made with, or --all: see 'quorlog acl remove --help'")
		}
		filter := filterFor(userName(args[0]), access.ACL{Deny: denials}.Kafka().PermissionType)
		var filters []access.Filter
		if all {
			filters = append(filters, filter)
		}
		for _, part := range parts {
			k := part.Kafka()
			filter.ResourceType, filter.ResourceName, filter.ResourcePatternType, filter.Operation = k.ResourceType, &k.ResourceName, k.ResourcePatternType, k.Operation
			filters = append(filters, filter)
		}
		if cmd.Flags().Changed("host") {
			if filters = forEachHost(filters, hosts); len(filters) == 0 {
				return errors.New("--host is empty: name a host, or leave the flag out for any")
			}
		}
		return o.withRequests(cmd.Context(), func(ctx context.Context, client *kgo.Client) error {
			removed, err := removeACLs(ctx, client, filters)
			if err == nil && len(removed) == 0 {
				err = errors.New("no ACL is just like that, so none was removed: see 'quorlog acl list'")
			}
			if err != nil {
				return err
			}
			return printACLs(o, cmd, removed)
		})
	}
	return cmd
}

func forEachHost(filters []access.Filter, hosts []string) (narrowed []access.Filter) {
	for _, filter := range filters {
		for _, host := range hosts {
			filter.Host = &host
			narrowed = append(narrowed, filter)
		}
	}
	return narrowed
}

func removeACLs(ctx context.Context, client *kgo.Client, filters []access.Filter) ([]aclSummary, error) {
	request, removed := kmsg.NewPtrDeleteACLsRequest(), []aclSummary{}
	for _, filter := range filters {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter(filter))
	}
	response, err := request.RequestWith(ctx, client)
	for i := 0; err == nil && i < len(response.Results); i++ {
		result := response.Results[i]
		err = refusal(result.ErrorCode, result.ErrorMessage)
		for _, m := range result.MatchingACLs {
			removed = append(removed, aclFromKafka(kmsg.CreateACLsRequestCreation{
				ResourceType: m.ResourceType, ResourceName: m.ResourceName, ResourcePatternType: m.ResourcePatternType,
				Principal: m.Principal, Host: m.Host, Operation: m.Operation, PermissionType: m.PermissionType,
			}))
		}
	}
	return removed, err
}

func newACLList(o *clientOptions) *cobra.Command {
	var topic, group string
	cmd := &cobra.Command{
		Use:   "list [USER]",
		Short: "List the ACLs, or those that bear on a user, a topic or a group",
		Example: `  quorlog acl list
  quorlog acl list billing --topic orders`,
		Args: expect(cobra.MaximumNArgs(1)),
	}
	cmd.Flags().StringVar(&topic, "topic", "", "only those that bear on `TOPIC`, by prefix and wildcard too")
	cmd.Flags().StringVar(&group, "group", "", "only those that bear on `GROUP`")
	cmd.MarkFlagsMutuallyExclusive("topic", "group")
	cmd.RunE = o.clientCommand(func(ctx context.Context, client *kgo.Client, cmd *cobra.Command, args []string) error {
		request := &kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeMatch,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
		if topic != "" {
			request.ResourceType, request.ResourceName = kmsg.ACLResourceTypeTopic, &topic
		} else if group != "" {
			request.ResourceType, request.ResourceName = kmsg.ACLResourceTypeGroup, &group
		}
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		acls := []aclSummary{}
		for _, r := range response.Resources {
			for _, a := range r.ACLs {
				acl := aclFromKafka(kmsg.CreateACLsRequestCreation{
					ResourceType: r.ResourceType, ResourceName: r.ResourceName, ResourcePatternType: r.ResourcePatternType,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
				})
				if len(args) == 0 || acl.User == userName(args[0]) || acl.User == access.Wildcard {
					acls = append(acls, acl)
				}
			}
		}
		if err := refusal(response.ErrorCode, response.ErrorMessage); err != nil {
			return err
		}
		return printACLs(o, cmd, acls)
	})
	return cmd
}
