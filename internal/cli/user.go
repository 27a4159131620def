package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
)

func newUserCommand() *cobra.Command {
	var o clientOptions
	cmd := newParent("user", "Create, list and delete users, and change their passwords")
	o.register(cmd)
	cmd.AddCommand(
		newPasswordSetter(&o, "create USER", "Create a user, who may do nothing until 'quorlog acl allow'", false),
		newPasswordSetter(&o, "password USER", "Change a user's password, and close its connections", true),
		newUserList(&o), newUserDelete(&o),
	)
	return cmd
}

type userSummary struct {
	User       string   `json:"user"`
	Mechanisms []string `json:"mechanisms"`
}

func listUsers(ctx context.Context, client *kgo.Client) ([]userSummary, error) {
	response, err := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	users := []userSummary{}
	for _, result := range response.Results {
		summary := userSummary{User: result.User}
		for _, info := range result.CredentialInfos {
			summary.Mechanisms = append(summary.Mechanisms, access.Mechanism(info.Mechanism).String())
		}
		users = append(users, summary)
	}
	return users, refusal(response.ErrorCode, response.ErrorMessage)
}

// mechanismsOf returns none for a user that does not exist.
func mechanismsOf(ctx context.Context, client *kgo.Client, name string) ([]string, error) {
	users, err := listUsers(ctx, client)
	if i := slices.IndexFunc(users, func(u userSummary) bool { return u.User == name }); i >= 0 {
		return users[i].Mechanisms, err
	}
	return nil, err
}

func alterUser(ctx context.Context, client *kgo.Client, request *kmsg.AlterUserSCRAMCredentialsRequest) error {
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, refusal(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

func newPasswordSetter(o *clientOptions, use, short string, mustExist bool) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     use,
		Short:   short,
		Long:    short + ".\n\nThe password is asked for at a terminal, and otherwise read from standard input.",
		Example: fmt.Sprintf("  quorlog user %s\n  quorlog user %[1]s --new-password-file shop.password", strings.Replace(use, "USER", "shop", 1)),
		Args:    expect(cobra.ExactArgs(1)),
	}
	cmd.Flags().StringVar(&file, "new-password-file", "", "the new password is in `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := userName(args[0])
		if err := access.CheckUser(name); err != nil {
			return fmt.Errorf("%q cannot be used: %s", name, err.Description)
		}
		// Nobody should type a password twice only to hear that it was in vain.
		if err := o.withRequests(cmd.Context(), func(ctx context.Context, client *kgo.Client) error {
			mechanisms, err := mechanismsOf(ctx, client, name)
			switch exists := len(mechanisms) > 0; {
			case err == nil && exists && !mustExist:
				return fmt.Errorf("user %q already exists: see 'quorlog user password'", name)
			case err == nil && !exists && mustExist:
				return fmt.Errorf("user %q has no password to change: see 'quorlog user create'", name)
			}
			return err
		}); err != nil {
			return err
		}
		request, err := upsertions(cmd, name, file)
		if err == nil {
			err = o.withRequests(cmd.Context(), func(ctx context.Context, client *kgo.Client) error { return alterUser(ctx, client, request) })
		}
		if err != nil {
			return err
		}
		done := "created user %s"
		if mustExist {
			done = "changed the password of user %s"
		}
		return o.print(cmd, map[string]string{"user": name}, done, name)
	}
	return cmd
}

// upsertions set every mechanism, so that none keeps an old password.
func upsertions(cmd *cobra.Command, name, file string) (*kmsg.AlterUserSCRAMCredentialsRequest, error) {
	password, err := newPassword(cmd, file)
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for _, mechanism := range access.Mechanisms {
		s, err := access.Salt(mechanism, password)
		if err != nil {
			return nil, err
		}
		request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: name, Mechanism: int8(mechanism), Iterations: s.Iterations, Salt: s.Salt, SaltedPassword: s.Salted,
		})
	}
	return request, nil
}

// userName takes a name as Kafka's tools write it too.
func userName(argument string) string { return strings.TrimPrefix(argument, access.PrincipalPrefix) }

func newUserList(o *clientOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the users that have a password",
		Example: "  quorlog user list",
		Args:    expect(cobra.NoArgs),
		RunE: o.clientCommand(func(ctx context.Context, client *kgo.Client, cmd *cobra.Command, _ []string) error {
			users, err := listUsers(ctx, client)
			if err != nil {
				return err
			}
			return printList(cmd, o.asJSON, users, []any{"USER", "MECHANISMS"}, func(u userSummary) []any { return []any{u.User, strings.Join(u.Mechanisms, ",")} })
		}),
	}
}

func newUserDelete(o *clientOptions) *cobra.Command {
	var keepACLs bool
	cmd := &cobra.Command{
		Use:     "delete USER",
		Short:   "Delete a user's password and the ACLs that allow it anything, and close its connections",
		Example: "  quorlog user delete shop",
		Args:    expect(cobra.ExactArgs(1)),
	}
	cmd.Flags().BoolVar(&keepACLs, "keep-acls", false, "keep its ACLs, for its certificate or for a later user of that name")
	cmd.RunE = o.clientCommand(func(ctx context.Context, client *kgo.Client, cmd *cobra.Command, args []string) error {
		name := userName(args[0])
		mechanisms, err := mechanismsOf(ctx, client, name)
		switch {
		case err != nil:
			return err
		case len(mechanisms) == 0:
			return fmt.Errorf("user %q has no password: see 'quorlog user list', or for a user with only a certificate 'quorlog acl remove --all'", name)
		case name == o.security.self():
			return fmt.Errorf("deleting user %q as itself could shut you out: do it as another user", name)
		}
		removed := []aclSummary{}
		if !keepACLs { // They go first, so that a second try can finish the job.
			if removed, err = removeACLs(ctx, client, []access.Filter{filterFor(name, kmsg.ACLPermissionTypeAllow)}); err != nil {
				return err
			}
		}
		request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
		for _, mechanism := range access.Mechanisms {
			if slices.Contains(mechanisms, mechanism.String()) {
				request.Deletions = append(request.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: name, Mechanism: int8(mechanism)})
			}
		}
		if err := alterUser(ctx, client, request); err != nil {
			return err
		}
		return o.print(cmd, map[string]any{"user": name, "acls": removed}, "deleted user %s and %s", name, counted(len(removed), "ACL"))
	})
	return cmd
}
