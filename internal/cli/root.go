package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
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
	adoptCompletionCommand(root)
	adoptHelpCommand(root)
	if err := root.ExecuteContext(ctx); err != nil {
		if unopened, ok := err.(*fs.PathError); ok { //nolint:errorlint // one that is wrapped has been worded
			err = fmt.Errorf("cannot %s %s (%w): check the path, and its permissions", unopened.Op, unopened.Path, unopened.Err)
		}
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

Flags have environment variables: --peer-listen is QUORLOG_PEER_LISTEN.
A flag wins over its variable, and that over the --config file.`,
		Example: `  quorlog dev
  echo hello | quorlog produce greetings
  quorlog consume greetings`,
		Version:       currentBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Name() == "help" || cmd.Name() == cobra.ShellCompRequestCmd {
				return nil // these must work while a setting is wrong
			}
			return applySettings(cmd)
		},
	}
	root.PersistentFlags().String(configFlag, "", "take the flags that are not given from this TOML `FILE`")
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(newServe(), newDev(), newTopic(), newProduce(), newConsume(), newGroupCommand(), newNode(), newBackup(), newCerts(),
		newUserCommand(), newACLCommand(), newQuotaCommand(), newVersion())
	root.AddCommand(newCheck(), newExplain(), newInspect())
	arrangeHelp(root)
	arrangeCompletions(root)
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
			return unknownCommand(cmd, args[0])
		},
	}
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
