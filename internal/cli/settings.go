package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const configFlag = "config"

// noVariables annotates a command whose subcommands' own flags have no variables.
// A QUORLOG_GROUP that is meant for consume must not widen an ACL, or shorten a list of them.
const noVariables = "no-variables"

func hasVariable(cmd *cobra.Command, f *pflag.Flag) bool {
	barred := cmd.HasParent() && cmd.Parent().Annotations[noVariables] != "" && cmd.LocalFlags().Lookup(f.Name) != nil
	return isOurs(f) && !barred
}

// applySettings sets each flag that was not given from its variable, or else from the --config file.
func applySettings(cmd *cobra.Command) error {
	if err := applyEnvironment(cmd); err != nil {
		return err
	}
	path := cmd.Root().PersistentFlags().Lookup(configFlag)
	if !path.Changed && path.Value.String() == "" {
		return nil
	}
	if path.Value.String() == "" { // an unset shell variable must not start a node with the defaults
		return errors.New("--config is empty: name a file")
	}
	file, err := loadConfigFile(cmd.Root(), path.Value.String())
	if err != nil {
		return err
	}
	return file.apply(cmd)
}

func variableOf(flag string) string {
	return "QUORLOG_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// isOurs is false for --help and --version.
func isOurs(f *pflag.Flag) bool { return f.Annotations[cobra.FlagSetByCobraAnnotation] == nil }

// applyEnvironment takes an empty variable as unset.
func applyEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		flags := cmd.Flags()
		if f.Name == configFlag { // the file's, even where a topic's configs go by that name too
			flags = cmd.Root().PersistentFlags()
		}
		name := variableOf(f.Name)
		value := os.Getenv(name)
		if value == "" || flags.Changed(f.Name) || err != nil || !hasVariable(cmd, f) {
			return
		}
		if cause := flags.Set(f.Name, value); cause != nil {
			err = fmt.Errorf("%s: %w", name, wordValue(cause))
		}
	})
	return err
}

// valueForms say what each type of flag takes, where Go's own error would not.
var valueForms = map[string]string{
	"bool": "true or false", "duration": "a time with its unit, such as 30s or 5m", "intSlice": "whole numbers, with commas between",
	"int": "a whole number", "int16": "a whole number up to 32767", "int32": "a whole number up to 2147483647", "int64": "a whole number",
}

// wordValue words a flag's refusal of a value.
func wordValue(err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	f := invalid.GetFlag()
	form := valueForms[f.Value.Type()]
	if choices := choicesOf(f); choices != nil {
		form = either(choices)
	}
	if form == "" {
		return fmt.Errorf("--%s: %w", f.Name, invalid.Unwrap())
	}
	return fmt.Errorf("--%s: %q is not %s", f.Name, invalid.GetValue(), form)
}

// valueName returns the word that stands for a flag's value in the help, such as DIR.
func valueName(f *pflag.Flag) string {
	name, _ := pflag.UnquoteUsage(f)
	return name
}
