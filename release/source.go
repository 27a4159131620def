package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var changelogEntry = regexp.MustCompile(`(?m)^## (\d+\.\d+\.\d+)\s`)

// A source is the tree that is being released.
type source struct {
	root    string
	version string
	// commit is empty outside a clone, and ends in "-dirty" if files have changed since.
	commit string
	// time is given to every file, so that the hour of the build leaves no trace.
	time time.Time
}

func readSource(root string) (source, error) {
	changelog, err := os.ReadFile(filepath.Join(root, "CHANGELOG.md"))
	if err != nil {
		return source{}, fmt.Errorf("%w: run 'go -C release run .' at the top of the source tree", err)
	}
	entry := changelogEntry.FindSubmatch(changelog)
	if entry == nil {
		return source{}, errors.New("CHANGELOG.md names no version: give it a heading such as '## 1.2.3'")
	}
	src := source{root: root, version: string(entry[1]), time: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	// A tree that was unpacked inside some other clone must not take that one's commit.
	git := func(args ...string) (string, error) {
		return output(root, nil, "git", append([]string{"--git-dir=.git", "--no-optional-locks"}, args...)...)
	}
	head, err := git("show", "--no-patch", "--no-show-signature", "--format=%H %cI")
	if err != nil {
		log.Printf("the build will name no commit: %v", err)
		return src, nil
	}
	commit, date, _ := strings.Cut(head, " ")
	if src.time, err = time.Parse(time.RFC3339, date); err != nil {
		return src, err
	}
	changes, err := git("status", "--porcelain")
	if src.commit = commit; changes != "" {
		src.commit += "-dirty"
	}
	// What comes after a version's tag is not that version. Before the tag is made, this fails.
	if since, err := git("rev-list", "--count", "v"+src.version+"..HEAD"); err == nil && since != "0" {
		src.version += "+" + since
	}
	return src, err
}

// output runs a program with more variables, and returns what it printed.
func output(dir string, env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(stdout)), err
}
