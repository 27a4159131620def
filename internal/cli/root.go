package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Main runs the command line of this process and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		note(root, "%v", withRemedy(err))
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "quorlog",
		Short: "A replicated log that speaks Kafka's protocol",
		Long: `Quorlog is a replicated log that speaks Kafka's protocol.

Every flag has an environment variable: --peer-listen is QUORLOG_PEER_LISTEN.
A flag wins over its variable.`,
		Version:           currentBuild().Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newServe(), newDev(), newTopic(), newProduce(), newConsume(), newGroupCommand(), newNode(), newBackup(), newCerts(),
		newUserCommand(), newACLCommand(), newQuotaCommand(), newVersion())
	return root
}

// newParent returns a command that only holds others.
func newParent(name, short string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			return fmt.Errorf("unknown command %q for '%s': use one of %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
		},
	}
}

// applyEnvironment sets each flag that was not given from its variable. An
// empty variable counts as unset.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "QUORLOG_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := os.Getenv(name)
		if value == "" || f.Changed || err != nil || f.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if cause := flags.Set(f.Name, value); cause != nil {
			err = fmt.Errorf("%s: %w", name, cause)
		}
	})
	return err
}

// expect checks the number of arguments, and answers with the command's usage.
func expect(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case check(cmd, args) == nil:
			return nil
		case len(args) == 0:
			return fmt.Errorf("an argument is missing: use '%s'", cmd.UseLine())
		}
		return fmt.Errorf("unexpected argument %q: use '%s'", args[len(args)-1], cmd.UseLine())
	}
}
