package group

import (
	"fmt"
	"net/netip"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/controller"
)

// A search is a member's regular expression, and who asks if ACLs apply. It is zero if there is none.
type search struct{ pattern, user, host string }

func (p *profile) search() search {
	if p.pattern == "" || p.user == "" {
		return search{pattern: p.pattern}
	}
	return search{p.pattern, p.user, p.host}
}

func (s search) find(known *controller.Controller) []*controller.Topic {
	expression, err := compilePattern(s.pattern)
	if err != nil {
		return nil
	}
	client := access.Client{User: s.user}
	client.Address, _ = netip.ParseAddr(strings.TrimPrefix(s.host, "/")) // A client that has none matches no ACL's.
	return slices.DeleteFunc(known.Topics(), func(t *controller.Topic) bool {
		return !matches(expression, t.Name) ||
			s.user != "" && !known.Policy().Permitted(client, kmsg.ACLResourceTypeTopic, t.Name).Has(kmsg.ACLOperationDescribe)
	})
}

// compilePattern refuses an expression that repetition makes large, since it
// is compiled and run on the engine's goroutine.
func compilePattern(pattern string) (*regexp.Regexp, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if expandedSize(parsed) > 2*maxPatternBytes {
		return nil, fmt.Errorf("with its repetitions written out, it has more than %d terms", 2*maxPatternBytes)
	}
	expression, err := regexp.Compile(pattern)
	if err == nil {
		expression.Longest()
	}
	return expression, err
}

func expandedSize(term *syntax.Regexp) int {
	size := 1
	if term.Op == syntax.OpLiteral {
		size = len(term.Rune)
	}
	for _, part := range term.Sub {
		size += expandedSize(part)
	}
	return size * max(1, term.Min, term.Max)
}

// matches reports whether the expression matches the whole of a name.
func matches(expression *regexp.Regexp, name string) bool {
	return len(expression.FindString(name)) == len(name)
}
