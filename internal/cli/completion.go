package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
)

// completionTimeout is how long a key press may wait for a cluster.
const completionTimeout = 2 * time.Second

// plainName matches what a shell takes as it stands. Any client can name a
// group, and bash expands the words that it is offered.
var plainName = regexp.MustCompile(`^[\pL\pN_.][\pL\pN_.:@/+-]*$`)

// valueChoices are the words that a flag takes, by the name of its value in the help.
var valueChoices = map[string][]string{
	"CODEC":     {"none", "gzip", "snappy", "lz4", "zstd"},
	"FORMAT":    {formatLines, formatJSON, formatRaw},
	"KIND":      {"tls", "tls-sasl", "tls-cert", "sasl", "none"},
	"LEVEL":     {"debug", "info", "warn", "error"},
	"MECHANISM": {"scram-sha-256", "scram-sha-512", "plain"},
}

func choicesOf(f *pflag.Flag) []string { return valueChoices[valueName(f)] }

// nameListers ask a cluster for the names that stand for a word in the help.
var nameListers = map[string]func(context.Context, *kgo.Client) ([]string, error){
	"TOPIC": func(ctx context.Context, client *kgo.Client) ([]string, error) {
		topics, err := kadm.NewClient(client).ListTopics(ctx)
		return topics.Names(), err
	},
	"GROUP": func(ctx context.Context, client *kgo.Client) ([]string, error) {
		groups, err := kadm.NewClient(client).ListGroups(ctx)
		return groups.Groups(), err
	},
	"USER": func(ctx context.Context, client *kgo.Client) (names []string, _ error) {
		users, err := kadm.NewClient(client).DescribeUserSCRAMs(ctx)
		for name := range users {
			names = append(names, name)
		}
		return names, err
	},
	"ID": func(ctx context.Context, client *kgo.Client) (ids []string, _ error) {
		nodes, err := operator.DescribeNodes.Ask(ctx, client, operator.None{})
		for _, n := range nodes.Nodes {
			ids = append(ids, fmt.Sprint(n.ID))
		}
		return ids, err
	},
}

// arrangeCompletions completes each argument and flag by the word that stands for it in the help.
func arrangeCompletions(root *cobra.Command) {
	for cmd := range commandsOf(root) {
		if !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = completeArgument
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			word := valueName(f)
			if word == "ID" { // in a flag it is a client's, or that of a node that is not running
				word = ""
			}
			// It fails only for a flag that has its own completion.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return complete(cmd, word, typed)
			})
		})
	}
}

// adoptCompletionCommand makes cobra's own command like ours. It would answer an unknown shell with its help, and succeed.
func adoptCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd() // which takes root's output as it is now
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		ours := newParent(cmd.Name(), "Print a script that completes commands, flags, topics and groups in a shell")
		cmd.Short, cmd.Args, cmd.RunE, cmd.Example = ours.Short, nil, ours.RunE, "  source <(quorlog completion bash)"
	}
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	usage, _, _ := strings.Cut(cmd.Use, " --")
	words, word := strings.Fields(usage)[1:], ""
	if len(args) < len(words) || strings.HasSuffix(usage, "...]") {
		word = strings.Trim(words[min(len(args), len(words)-1)], "[.]")
	}
	if cmd.Name() == "create" && word != "FILE" { // its name is a new one
		word = ""
	}
	return complete(cmd, word, typed)
}

func complete(cmd *cobra.Command, word, typed string) ([]string, cobra.ShellCompDirective) {
	names := slices.Clone(valueChoices[word])
	switch {
	case word == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case word == "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case word == "OFFSET":
		names = []string{"start", "end"}
	case nameListers[word] != nil && cmd.Flag("brokers") != nil:
		names = listNames(cmd, nameListers[word])
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || !plainName.MatchString(name)
	}), cobra.ShellCompDirectiveNoFileComp
}

// listNames connects as the command would. A key press has no place for an error, so it returns what it gets.
func listNames(cmd *cobra.Command, list func(context.Context, *kgo.Client) ([]string, error)) (names []string) {
	if applySettings(cmd) != nil {
		return nil
	}
	var o clientOptions
	var copied cobra.Command
	o.register(&copied)
	o.brokers, _ = cmd.Flags().GetStringSlice("brokers")
	copied.PersistentFlags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "brokers" && cmd.Flags().Changed(f.Name) {
			_ = f.Value.Set(cmd.Flag(f.Name).Value.String())
		}
	})
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	_ = o.withRequests(ctx, func(ctx context.Context, client *kgo.Client) (err error) {
		names, err = list(ctx, client)
		return err
	})
	slices.Sort(names)
	return names
}
