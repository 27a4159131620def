package main

// A transcript is a file in transcripts/ that holds commands, each followed by what it must print:
//
//	# A comment.
//	$ TopicCommand --list     a class below org.apache.kafka.tools; --bootstrap-server is added
//	orders
//	> write orders 10 5       an action: see toolSession.act
//
// Lines may come in any order, and runs of spaces count as one. A * stands for any text within a word, and ... for any
// text at all. A line that is only ... allows other lines. A tool that fails ends with "exit N".

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// exchange is one command of a transcript.
type exchange struct {
	line    int
	isTool  bool
	command []string
	want    []string
}

func parseTranscript(text string) ([]exchange, error) {
	var exchanges []exchange
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || words[0] == "#":
		case len(words) > 1 && (words[0] == "$" || words[0] == ">"):
			exchanges = append(exchanges, exchange{line: i + 1, isTool: words[0] == "$", command: words[1:]})
		case len(exchanges) == 0:
			return nil, fmt.Errorf("line %d: output before any command", i+1)
		default:
			last := &exchanges[len(exchanges)-1]
			last.want = append(last.want, strings.Join(words, " "))
		}
	}
	return exchanges, nil
}

var wildcards = strings.NewReplacer(`\.\.\.`, `.*`, `\*`, `\S*`)

// check pairs each wanted line with the first free line of output that fits it.
func (e exchange) check(output string) error {
	var free, faults []string
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 {
			free = append(free, strings.Join(words, " "))
		}
	}
	for _, want := range e.want {
		if want == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(want)) + "$")
		if i := slices.IndexFunc(free, pattern.MatchString); i >= 0 {
			free = slices.Delete(free, i, i+1)
		} else {
			faults = append(faults, "  missing:    "+want)
		}
	}
	for _, line := range free {
		if !slices.Contains(e.want, "...") || strings.HasPrefix(line, "exit ") {
			faults = append(faults, "  unexpected: "+line)
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("line %d: %s\n%s", e.line, strings.Join(e.command, " "), strings.Join(faults, "\n"))
	}
	return nil
}
