package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knadh/koanf/parsers/toml/v2"
	"github.com/knadh/koanf/v2"
	gotoml "github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxConfigBytes = 1 << 20

// A configFile gives flags their values, in TOML. A key at the top is a flag of serve, or one that all
// clients share. Any other goes in its command's table: a "group" for consume must not widen an ACL.
type configFile struct {
	path   string
	values map[string]any // by table and key, as in "topic.create.partitions"
}

// textFile is a koanf.Provider that allows for a byte-order mark.
type textFile string

func (path textFile) ReadBytes() ([]byte, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		return nil, errors.New("it is longer than 1 MiB")
	}
	return text, err
}

func (textFile) Read() (map[string]any, error) { return nil, errors.ErrUnsupported }

// loadConfigFile checks every key, whichever command it is for.
func loadConfigFile(root *cobra.Command, path string) (configFile, error) {
	k := koanf.New(".")
	if err := k.Load(textFile(path), toml.Parser()); err != nil {
		if unreadable, ok := errors.AsType[*os.PathError](err); ok {
			return configFile{}, fmt.Errorf("cannot read the config file %s (%w): correct --config or QUORLOG_CONFIG", path, unreadable.Err)
		}
		if syntax, ok := errors.AsType[*gotoml.DecodeError](err); ok {
			line, _ := syntax.Position()
			path = place{path, int64(line)}.String()
		}
		return configFile{}, fmt.Errorf(`%s: %s: write TOML in UTF-8, with each key once and text in quotes, as in data = "data1"`,
			path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	file, known := configFile{path, k.All()}, configKeys(root)
	for _, key := range k.Keys() {
		if _, isEmptyTable := file.values[key].(map[string]any); isEmptyTable {
			delete(file.values, key)
		} else if !known[key] {
			return file, fmt.Errorf("%s: unknown key %q: %s", path, key, adviseKey(key, known))
		}
	}
	return file, nil
}

// tablesOf returns the prefixes of the keys that bear on a command, the most particular first.
func tablesOf(cmd *cobra.Command) (prefixes []string) {
	for path := strings.Fields(cmd.CommandPath())[1:]; len(path) > 0; path = path[:len(path)-1] {
		prefixes = append(prefixes, strings.Join(path, ".")+".")
	}
	return prefixes
}

func configKeys(root *cobra.Command) map[string]bool {
	known := map[string]bool{}
	for cmd := range commandsOf(root) {
		tables := tablesOf(cmd)
		if cmd.Parent() == root && (cmd.Name() == "serve" || cmd.Name() == "topic") { // topic has just the clients' flags
			tables = append(tables, "")
		}
		for _, f := range flagsOf(cmd) {
			for _, table := range tables {
				if f.Name != configFlag {
					known[table+f.Name] = true
				}
			}
		}
	}
	return known
}

func adviseKey(key string, known map[string]bool) string {
	keys, name := slices.Sorted(maps.Keys(known)), key[strings.LastIndex(key, ".")+1:]
	if strings.HasSuffix(strings.ToLower(name), "password") {
		return "a password has a file of its own, which password-file or admin-password-file names"
	}
	var tables []string
	for _, k := range keys {
		if table, found := strings.CutSuffix(k, "."+name); found {
			tables = append(tables, "["+table+"]")
		}
	}
	switch match, _ := nearest(key, keys); {
	case known[name]:
		return fmt.Sprintf("move %q to the top, above every table", name)
	case len(tables) > 0:
		return fmt.Sprintf("put %q under %s", name, either(tables))
	default:
		return fmt.Sprintf("the nearest is %q", match)
	}
}

func (c configFile) apply(cmd *cobra.Command) error {
	for _, f := range flagsOf(cmd) {
		// QUORLOG_PASSWORD is a variable too, so it wins over the file's password-file.
		if f.Changed || (strings.HasSuffix(f.Name, "password-file") && os.Getenv(variableOf(strings.TrimSuffix(f.Name, "-file"))) != "") {
			continue
		}
		for _, table := range append(tablesOf(cmd), "") {
			if value, found := c.values[table+f.Name]; found {
				if err := c.set(cmd.Flags(), f, value); err != nil {
					return fmt.Errorf("%s: key %q: %w", c.path, table+f.Name, err)
				}
				break
			}
		}
	}
	return nil
}

func (c configFile) set(flags *pflag.FlagSet, f *pflag.Flag, value any) error {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	} else if _, takesList := f.Value.(pflag.SliceValue); !takesList {
		return errors.New("give one value, not a list")
	}
	for _, item := range items {
		switch item.(type) {
		case string, int64, bool:
		default:
			return errors.New("give text in quotes, a whole number, true or false")
		}
		text := fmt.Sprint(item)
		if name := valueName(f); name == "DIR" || name == "FILE" {
			text = c.resolve(text)
		}
		if choices := choicesOf(f); choices != nil {
			if text = strings.ToLower(text); !slices.Contains(choices, text) {
				return fmt.Errorf("%q is not %s", item, either(choices))
			}
		}
		if err := flags.Set(f.Name, text); err != nil {
			return wordValue(err)
		}
	}
	return nil
}

// resolve makes a path mean the same wherever the command is run. Otherwise a node could start empty.
func (c configFile) resolve(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	if path == "" || path == "-" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.path), path)
}
