package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	kgoTimeout = 10 * time.Minute
	// kgoRecords is a twentieth of what franz-go's tests take by default.
	kgoRecords = 25_000
	// scramTests need a listener that authenticates, which would put the other tests under ACLs.
	scramTests = "^TestSCRAMAuth"
)

// allowedSkips maps what a test may say as it skips itself to what that stands for. Any other skip is a failure.
var allowedSkips = map[string]string{
	"does not support share groups": "share groups",
	"KGO_TEST_OAUTH_SEEDS not set":  "OAuth",
	// It goes by the advertised versions, which begin at 0 in Kafka too.
	"broker still takes produce v2": "Produce v2 being advertised",
}

func kgoChecks(ctx context.Context, p *programs, _ string) ([]check, error) {
	suite, err := p.kgoSuite(ctx)
	if err != nil {
		return nil, err
	}
	checks := []check{{name: "suite", run: func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
		// Most of the tests spend their time waiting.
		return suite.run(ctx, brokers, nil, "-test.skip="+scramTests, "-test.parallel=8")
	}}}
	if *brokerName != "quorlog" {
		return checks, nil // The set-up of SCRAM is Quorlog's own.
	}
	password, passwordFile := rand.Text(), filepath.Join(p.workspace.Dir, "password")
	scram := func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
		env := []string{"KGO_TEST_SCRAM=admin:" + password, "KGO_TEST_SCRAM_SEEDS=" + strings.Join(brokers.Brokers, ",")}
		return suite.run(ctx, brokers, env, "-test.run="+scramTests)
	}
	checks = append(checks, check{name: "scram", run: scram, flags: []string{"--admin-password-file", passwordFile, "--insecure"}})
	return checks, os.WriteFile(passwordFile, []byte(password), 0o600)
}

// kgoSuite holds the tests of franz-go's pkg/kgo.
type kgoSuite struct {
	// sourceDir is where they run, since one reads the source.
	binary, sourceDir string
}

// kgoSuite builds the tests of the version that go.mod names.
func (p *programs) kgoSuite(ctx context.Context) (kgoSuite, error) {
	const kgo = "github.com/twmb/franz-go/pkg/kgo"
	dir, err := cluster.Output(exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", kgo))
	s := kgoSuite{binary: filepath.Join(p.sourceDir, "kgo.test"), sourceDir: strings.TrimSpace(dir)}
	return s, errors.Join(err, pipe(ctx, nil, nil, "go", "test", "-vet=off", "-c", "-o", s.binary, kgo))
}

func (s kgoSuite) run(ctx context.Context, brokers *cluster.Cluster, env []string, flags ...string) (string, error) {
	cmd := exec.CommandContext(ctx, s.binary, append(flags, "-test.v", fmt.Sprint("-test.timeout=", kgoTimeout))...)
	cmd.Dir = s.sourceDir
	cmd.Env = slices.Concat(os.Environ(), env,
		[]string{"KGO_SEEDS=" + strings.Join(brokers.Brokers, ","), fmt.Sprint("KGO_TEST_RECORDS=", kgoRecords), "KGO_LOG_LEVEL=none"})
	output, exit := cmd.CombinedOutput()
	seen, err := judgeTests(string(output))
	if err != nil {
		return "", fmt.Errorf("%s:\n%w", seen, errors.Join(err, exit))
	}
	return seen, nil
}

// testEvent is a line of `go test -v` that says whose output follows, or how a test ended.
var testEvent = regexp.MustCompile(`^\s*(?:=== (?:RUN|CONT|NAME|PAUSE)|--- (PASS|FAIL|SKIP):)\s+(\S+)`)

// testsOfInternalTopics are the only ones that may fail. They check that a regular expression passes over such a topic.
var testsOfInternalTopics = []string{"TestConsumeRegex", "Test848RegexBrokerResolves"}

// lacksOffsetsTopic matches the output of a test whose every complaint is that Kafka's internal topic is missing.
var lacksOffsetsTopic = regexp.MustCompile(`^(.*__consumer_offsets.*\n)+(.*FAILED TESTING -- NOT DELETING.*\n)*\s*$`)

// judgeTests sums up the output of `go test -v`. It returns an error for each test that failed or left out what it should not.
func judgeTests(output string) (string, error) {
	var test string
	var faults []error
	var passed, passedCases int
	var excusedFailure bool
	printed, excused := map[string]string{}, map[string]int{}
	for line := range strings.Lines(output) {
		event := testEvent.FindStringSubmatch(line)
		if event == nil {
			printed[test] += line
			continue
		}
		test = event[2]
		switch outcome, excuse := event[1], allowedSkip(printed[test]); {
		case outcome == "":
		case outcome == "SKIP" && excuse != "":
			excused["skipped for "+excuse]++
		case outcome == "FAIL" && slices.Contains(testsOfInternalTopics, test) && lacksOffsetsTopic.MatchString(printed[test]):
			excusedFailure = true
			excused["failed for want of __consumer_offsets"]++
		// A test of KIP-848 passes, with no check of its records, if a commit is refused as it would be before KIP-1251.
		case outcome != "PASS" || strings.Contains(printed[test], "skipping validation"):
			faults = append(faults, fmt.Errorf("%s %s\n%.2000s", outcome, test, printed[test]))
		case strings.Contains(test, "/"):
			passedCases++
		default:
			passed++
		}
	}
	seen := fmt.Sprintf("%d tests and %d subtests passed", passed, passedCases)
	for _, excuse := range slices.Sorted(maps.Keys(excused)) {
		seen += fmt.Sprintf(", %d %s", excused[excuse], excuse)
	}
	explained := strings.HasSuffix(output, "\nFAIL\n") && (excusedFailure || len(faults) > 0)
	if !strings.HasSuffix(output, "\nPASS\n") && !explained || passed == 0 {
		faults = append(faults, fmt.Errorf("the suite failed outside its tests, or none passed:\n%.4000s", printed[test]))
	}
	return seen, errors.Join(faults...)
}

func allowedSkip(printed string) string {
	for words, excuse := range allowedSkips {
		if strings.Contains(printed, words) {
			return excuse
		}
	}
	return ""
}
