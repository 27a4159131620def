//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// scratchVariable hands the directory below to a test that runs again in a sandbox.
const scratchVariable = "RELEASE_TEST_SCRATCH"

// scratch is outside the checkout, and holds what the tests share.
var scratch = os.Getenv(scratchVariable)

func repositoryDir() string { return filepath.Join(scratch, "repository") }
func imageDir() string      { return filepath.Join(scratch, "image") }
func distDir() string       { return filepath.Join(repositoryDir(), "dist") }

func TestMain(m *testing.M) {
	if inSandbox() {
		m.Run()
		return
	}
	var err error
	if scratch, err = os.MkdirTemp("", "quorlog-release-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var building struct {
	sync.Once
	done bool
}

// buildOnce commits the checkout, as it is now, to a new repository. There it follows the Dockerfile, which makes a release.
func buildOnce(t *testing.T) source {
	t.Helper()
	building.Do(func() {
		if !inSandbox() {
			copyCheckout(t, repositoryDir())
			git(t, repositoryDir(), "tag", "v"+sourceOf(t, repositoryDir()).version)
			readDockerfile(t).build(t, repositoryDir(), imageDir())
		}
		building.done = true
	})
	if !building.done {
		t.Fatal("the release could not be built")
	}
	return sourceOf(t, repositoryDir())
}

func sourceOf(t *testing.T, root string) source {
	t.Helper()
	src, err := readSource(root)
	must(t, err)
	return src
}

func copyCheckout(t *testing.T, to string) {
	for name := range strings.SplitSeq(git(t, "..", "ls-files", "--cached", "--others", "--exclude-standard"), "\n") {
		content, err := os.ReadFile(filepath.Join("..", name))
		if !errors.Is(err, os.ErrNotExist) {
			must(t, err)
			write(t, filepath.Join(to, name), string(content))
		}
	}
	git(t, to, "init")
	commitAll(t, to)
}

func commitAll(t *testing.T, dir string) {
	git(t, dir, "add", "--all")
	git(t, dir, "commit", "--message", "A test's commit")
}

// git takes none of the user's settings but for the checkout itself, and gives the same tree the same commit.
func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var env []string
	if dir != ".." {
		env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}
	}
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		env = append(env, role+"NAME=test", role+"EMAIL=test@example.invalid", role+"DATE=2026-01-01T00:00:00Z")
	}
	text, err := output(dir, env, "git", args...)
	must(t, err)
	return text
}

// documented returns the words of the command in docs/install.md that begins so.
func documented(t *testing.T, beginning string) []string {
	t.Helper()
	page := strings.ReplaceAll(read(t, "../docs/install.md"), "\\\n", "")
	command := regexp.MustCompile("(?m)^" + regexp.QuoteMeta(beginning) + ".*").FindString(page)
	if command == "" {
		t.Fatalf("docs/install.md has no command %q", beginning)
	}
	return strings.Fields(command)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	text, err := output(dir, nil, program, args...)
	must(t, err)
	return text
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%.3000s", phrase, text)
		}
	}
}

// eventually repeats attempt until it succeeds, for a minute at most.
func eventually(t *testing.T, what string, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatalf("%s: %v", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
