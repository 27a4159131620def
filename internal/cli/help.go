package cli

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpSections order the commands in the first help that anyone sees.
var helpSections = []struct{ title, commands string }{
	{"Run nodes:", "serve dev"},
	{"Write and read:", "topic produce consume group"},
	{"Operate:", "node check explain inspect backup"},
	{"Secure:", "certs user acl quota"},
}

// kafkaFlags are what Kafka's own tools call our flags.
var kafkaFlags = map[string]string{
	"bootstrap-server": "brokers", "broker-list": "brokers", "replication-factor": "replicas", "max-messages": "count",
	"from-beginning": "offset", "command-config": configFlag, "data-dir": "data", "node-id": "id",
}

// arrangeHelp sorts the commands into sections, and gives each parent its children's first examples.
func arrangeHelp(root *cobra.Command) {
	for _, section := range helpSections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(section.commands), cmd.Name()) {
				cmd.GroupID = section.title
			}
		}
	}
	for _, parent := range root.Commands() {
		for _, child := range parent.Commands() {
			first, _, _ := strings.Cut(child.Example, "\n")
			parent.Example = strings.TrimPrefix(parent.Example+"\n"+first, "\n")
		}
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 100 "))
}

// adoptHelpCommand makes cobra's own command fail for a command that does not exist.
func adoptHelpCommand(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, args []string) error {
			found, rest, err := root.Find(args)
			if err == nil && len(rest) > 0 && found.HasSubCommands() {
				return unknownCommand(found, rest[0])
			}
			return err
		}
	}
}

func unknownCommand(parent *cobra.Command, word string) error {
	var names []string
	for _, child := range parent.Commands() {
		names = append(names, child.Name())
	}
	return fmt.Errorf("unknown command %q for '%s': use one of %s", word, parent.CommandPath(), strings.Join(names, ", "))
}

// commandsOf yields a command and all below it.
func commandsOf(top *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for queue := []*cobra.Command{top}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Commands()...)
		}
	}
}

// flagsOf returns the flags that a command takes, inherited ones too.
func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		set.VisitAll(func(f *pflag.Flag) {
			if isOurs(f) {
				flags = append(flags, f)
			}
		})
	}
	return flags
}

// explainFlag words an error in the flags of a command line.
func explainFlag(cmd *cobra.Command, err error) error {
	help := fmt.Sprintf("see '%s --help'", cmd.CommandPath())
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w: %s", wordValue(err), help)
	}
	var names []string
	for _, f := range flagsOf(cmd) {
		names = append(names, f.Name)
	}
	name := unknown.GetSpecifiedName()
	match, isClose := nearest(name, names)
	if slices.Contains(names, kafkaFlags[name]) {
		match, isClose = kafkaFlags[name], true
	}
	switch {
	case strings.HasSuffix(name, "password") && slices.Contains(names, name+"-file"):
		return fmt.Errorf("%w: others on this machine can read a command line, so give the password by --%s-file", err, name)
	case name == "topic" && strings.Contains(cmd.Use, "TOPIC"):
		return fmt.Errorf("%w: use '%s'", err, cmd.UseLine())
	case isClose && unknown.GetSpecifiedShortnames() == "":
		return fmt.Errorf("%w: try --%s, or %s", err, match, help)
	}
	return fmt.Errorf("%w: %s", err, help)
}

// nearest returns the candidate that the fewest edits make of word, and whether so few may be a slip.
func nearest(word string, candidates []string) (match string, isClose bool) {
	word = strings.ToLower(word[:min(len(word), 100)])
	least := -1
	for _, candidate := range candidates {
		if edits := levenshtein.ComputeDistance(word, candidate); least < 0 || edits < least {
			match, least = candidate, edits
		}
	}
	return match, least >= 0 && least <= 1+len(word)/4
}
