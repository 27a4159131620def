package cli

import (
	"cmp"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/broker"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	for cmd := range commandsOf(newRoot()) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if cmd.HasSubCommands() {
			continue
		}
		for line := range strings.FieldsFuncSeq(strings.ReplaceAll(cmd.Example, "\\\n", ""), func(r rune) bool { return r == '\n' || r == '|' }) {
			line, _, _ = strings.Cut(line, " > ")
			line, _, _ = strings.Cut(line, " # ")
			if words := strings.Fields(line); len(words) > 0 && words[0] == "quorlog" {
				found, args, err := newRoot().Find(words[1:])
				if err = cmp.Or(err, found.ParseFlags(args), found.ValidateArgs(found.Flags().Args())); err != nil {
					t.Errorf("%s: %v", line, err)
				}
			}
		}
	}
}

func TestTablesAlignWideCharactersAndStayText(t *testing.T) {
	var got strings.Builder
	err := printTable(&got, [][]any{{"GROUP", "LAG"}, {"注文係", 1}, {"e\u0301👍🏽", 2}, {"\t\x1b", 3}, nil, {"A", "B"}})
	if want := "GROUP     LAG\n注文係    1\ne\u0301👍🏽       2\n\\t\\u001b  3\n\nA  B\n"; err != nil || got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestCompletionOffersNamesThatAShellTakesAsText(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "orders", Partitions: 1}, broker.Topic{Name: "audit", Partitions: 1})
	u.pipe("a\n", "produce orders").succeeds()
	for _, group := range []string{"billing", "b$(date)", "b\x1b[2J"} {
		u.run("group reset --topic orders --to start", group).succeeds()
	}
	config := writeFile(t, "brokers = '"+u.brokers+"'")
	for line, want := range map[string]string{
		"consume -b " + u.brokers + " ":                 "audit orders :4",
		"topic describe --config " + config + " o":      "orders :4",
		"topic create -b " + u.brokers + " ":            ":4",
		"consume orders -b " + u.brokers + " --group b": "billing :4",
		"group describe -b " + u.brokers + " ":          "billing :4",
		"node drain -b " + u.brokers + " ":              "1 :4",
		"produce orders a.txt ":                         ":0",
		"produce orders --compression z":                "zstd :4",
		"inspect ":                                      ":16",
	} {
		got := invoke(t.Context(), t, nil, strings.Split("__complete "+line, " ")...).succeeds().stdout
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%q offered %q, want %q", line, got, want)
		}
	}
}
