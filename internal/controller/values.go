package controller

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// values are what a setting may be.
type values struct {
	kind kmsg.ConfigType
	// wanted completes "it must be".
	wanted string
	// parse is given trimmed text, and returns the one spelling that is stored.
	parse func(text string) (value string, ok bool)
}

func whole(kind kmsg.ConfigType, least, most int64) values {
	return values{kind, fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (string, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10), err == nil && least <= n && n <= most
	}}
}

func intIn(least, most int64) values { return whole(kmsg.ConfigTypeInt, least, most) }
func longFrom(least int64) values    { return whole(kmsg.ConfigTypeLong, least, math.MaxInt64) }

var gzipLevel = values{kmsg.ConfigTypeInt, "-1, or from 1 to 9", func(text string) (string, bool) {
	level, ok := intIn(-1, 9).parse(text)
	return level, ok && level != "0"
}}

func doubleIn(least, most float64) values {
	return values{kmsg.ConfigTypeDouble, fmt.Sprintf("a number from %v to %v", least, most), func(text string) (string, bool) {
		n, err := strconv.ParseFloat(text, 64)
		return javaDouble(n), err == nil && least <= n && n <= most
	}}
}

// javaDouble spells a number as Kafka describes it.
func javaDouble(n float64) string {
	digits, exponent := strconv.FormatFloat(n, 'f', -1, 64), ""
	if size := math.Abs(n); size >= 1e7 || 0 < size && size < 1e-3 {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(n, 'E', -1, 64), "E")
		exponent = fmt.Sprint("E", number(exponent))
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}

var boolean = values{kmsg.ConfigTypeBoolean, "true or false", func(text string) (string, bool) {
	value := strings.ToLower(text)
	return value, value == "true" || value == "false"
}}

func oneOf(choices ...string) values {
	return values{kmsg.ConfigTypeString, "one of " + strings.Join(choices, ", "), func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	}}
}

func list(wanted string, allowed func(item, whole string) bool) values {
	return values{kmsg.ConfigTypeList, wanted, func(text string) (string, bool) {
		items := splitList(text)
		value := strings.Join(items, ",")
		return value, !slices.ContainsFunc(items, func(item string) bool { return !allowed(item, value) })
	}}
}

func listOf(choices ...string) values {
	return list("a list of "+strings.Join(choices, " and ")+", with commas between",
		func(item, _ string) bool { return slices.Contains(choices, item) })
}

var (
	partitionAndBroker = regexp.MustCompile(`^([0-9]+:[0-9]+)?$`)
	throttledReplicas  = list("* or a list of PARTITION:BROKER",
		func(item, whole string) bool { return whole == "*" || partitionAndBroker.MatchString(item) })
)

// splitList returns each item once, in order.
func splitList(text string) (items []string) {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	seen := map[string]bool{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); !seen[item] {
			seen[item], items = true, append(items, item)
		}
	}
	return items
}

func listHas(value, item string) bool { return slices.Contains(splitList(value), item) }

// number reads a stored value.
func number(value string) int64 {
	n, _ := strconv.ParseInt(value, 10, 64)
	return n
}

// millis reads a stored span of time. Users write the largest long for "never",
// so it is cut to what no sum with a time, and no time.Duration, overflows on.
func millis(value string) int64 {
	const twoCenturies = 200 * 365 * 24 * 3600 * 1000
	return min(number(value), twoCenturies)
}
