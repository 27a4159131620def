package differential

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// differences reports lines of the form "API, case, step: path: Kafka VALUE, Quorlog VALUE".
func (p *play) differences(report func(line string, version int16)) {
	stopped := false
	for name, trace := range map[string][]exchange{"Kafka": p.kafka, "Quorlog": p.quorlog} {
		if n := len(trace); n > 0 && trace[n-1].failure != nil {
			stopped = true
			report(fmt.Sprintf("%s, %s: stopped after %d steps with %s: %v", p.subject.Name(), p.name, n-1, name, trace[n-1].failure), p.version)
		}
	}
	if !stopped && !slices.EqualFunc(p.kafka, p.quorlog, func(a, b exchange) bool { return a.step == b.step }) {
		report(fmt.Sprintf("%s, %s: the script took other steps with each broker", p.subject.Name(), p.name), p.version)
		return
	}
	for i := range min(len(p.kafka), len(p.quorlog)) {
		if kafka, quorlog := p.kafka[i], p.quorlog[i]; kafka.failure == nil && quorlog.failure == nil {
			for _, line := range compare("", kafka.answer, quorlog.answer) {
				report(fmt.Sprintf("%s, %s, %s: %s", kafka.key.Name(), p.name, kafka.step, line), kafka.version)
			}
		}
	}
}

// unexcused returns the differences that are not allowed, each with its versions, and the allowances that were not needed.
// An allowance must match a whole line, so that it says what each broker answers.
func unexcused(plays []*play, allowed map[string][]string) (faults []string) {
	var lines []string
	at := map[string][]int16{}
	for _, p := range plays {
		p.differences(func(line string, version int16) {
			if at[line] = append(at[line], version); len(at[line]) == 1 {
				lines = append(lines, line)
			}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(allowed)) {
		for _, pattern := range allowed[name] {
			before := len(lines)
			if lines = slices.DeleteFunc(lines, regexp.MustCompile("^(?:"+pattern+")$").MatchString); len(lines) == before {
				faults = append(faults, fmt.Sprintf("the difference %q no longer occurs as %s", name, pattern))
			}
		}
	}
	for _, line := range lines {
		faults = append(faults, fmt.Sprintf("%s (versions %v)", line, at[line]))
	}
	return faults
}

const docsHeading = "\n### In the answers\n"

var docsRow = regexp.MustCompile(`(?m)^\| \*\*(.+?)\*\* \|`)

// undocumented checks that the allowances and the rows under docsHeading have the same names.
func undocumented(allowed map[string][]string, docs string) (faults []string) {
	_, section, _ := strings.Cut(docs, docsHeading)
	section, _, _ = strings.Cut(section, "\n#")
	missing := maps.Clone(allowed)
	for _, row := range docsRow.FindAllStringSubmatch(section, -1) {
		if delete(missing, row[1]); allowed[row[1]] == nil {
			faults = append(faults, fmt.Sprintf("the docs list the difference %q, which the test does not know", row[1]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		faults = append(faults, fmt.Sprintf("the difference %q is not in the docs", name))
	}
	return faults
}

// A trial is a request of some version, and whether Kafka refused it.
type trial struct {
	key     kmsg.Key
	version int16
	refused bool
}

// exists is false where Kafka accepts every request of a version, or none.
func (t trial) exists() bool {
	if t.refused {
		return t.key != kmsg.ListGroups && t.version >= map[kmsg.Key]int16{kmsg.ListTransactions: 2, kmsg.DescribeLogDirs: 3, kmsg.DescribeCluster: 1}[t.key]
	}
	return t.key != kmsg.Produce || t.version >= firstProduceVersion
}

func unexercised(plays []*play, advertised versions) (faults []string) {
	tried := map[trial]bool{}
	for _, p := range plays {
		for _, e := range p.kafka {
			tried[trial{e.key, e.version, e.refused}] = tried[trial{e.key, e.version, e.refused}] || e.failure == nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(advertised)) {
		for version := advertised[key].MinVersion; version <= advertised[key].MaxVersion; version++ {
			for i, verb := range []string{"accepts", "refuses"} {
				if t := (trial{key, version, i == 1}); t.exists() && !tried[t] {
					faults = append(faults, fmt.Sprintf("no case has a request that Kafka %s in version %d of %s", verb, version, key.Name()))
				}
			}
		}
	}
	return faults
}
