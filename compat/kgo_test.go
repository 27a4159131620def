package main

import "testing"

func TestOnlyKnownSkipsAndFailuresAreExcused(t *testing.T) {
	const passing = "=== RUN   TestA\n--- PASS: TestA (0.00s)\n    --- PASS: TestA/case (0.00s)\n=== RUN   TestConsumeRegex\n"
	for rest, want := range map[string]string{
		"--- PASS: TestConsumeRegex (0.00s)\nPASS\n":                                                                   "2 tests and 1 subtests passed",
		"    b.go:1: broker does not support share groups\n--- SKIP: TestConsumeRegex (0.00s)\nPASS\n":                 "1 tests and 1 subtests passed, 1 skipped for share groups",
		"    b.go:1: __consumer_offsets is not assigned\n\n--- FAIL: TestConsumeRegex (0.00s)\nFAIL\n":                 "1 tests and 1 subtests passed, 1 failed for want of __consumer_offsets",
		"    b.go:1: __consumer_offsets is not assigned\n    b.go:2: lost\n--- FAIL: TestConsumeRegex (0.00s)\nFAIL\n": "",
		"    b.go:1: broker does not support KIP-848\n--- SKIP: TestConsumeRegex (0.00s)\nPASS\n":                      "",
		"    b.go:1: stale commit, skipping validation\n--- PASS: TestConsumeRegex (0.00s)\nPASS\n":                    "",
		"--- FAIL: TestConsumeRegex (0.00s)\nFAIL\n":                                                                   "",
		"--- PASS: TestConsumeRegex (0.00s)\nFAIL\n":                                                                   "",
		"=== RUN   TestC\n    c.go:1: __consumer_offsets is not assigned\n--- FAIL: TestC (0.00s)\nFAIL\n":             "",
		"panic: test timed out\n": "",
	} {
		if seen, err := judgeTests(passing + rest); (err == nil) != (want != "") || (err == nil && seen != want) {
			t.Errorf("%q: got %q, %v; want %q", rest, seen, err, want)
		}
	}
}
