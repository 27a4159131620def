package group

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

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
