package main

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed patches/*.patch
var patches embed.FS

// A bug is a unified diff of one file. Its hunks are placed by their text
// alone, so it outlives changes elsewhere in the file.
type bug struct {
	name, file string
	hunks      []hunk
}

type hunk struct{ before, after string }

func readBugs() ([]bug, error) {
	entries, err := patches.ReadDir("patches")
	if err != nil {
		return nil, err
	}
	var bugs []bug
	for _, entry := range entries {
		text, err := patches.ReadFile("patches/" + entry.Name())
		if err != nil {
			return nil, err
		}
		bugs = append(bugs, parseBug(strings.TrimSuffix(entry.Name(), ".patch"), string(text)))
	}
	return bugs, nil
}

func parseBug(name, text string) bug {
	b := bug{name: name}
	for line := range strings.Lines(text) {
		switch last := len(b.hunks) - 1; {
		case strings.HasPrefix(line, "+++ b/"):
			b.file = strings.TrimSpace(line[len("+++ b/"):])
		case strings.HasPrefix(line, "@@"):
			b.hunks = append(b.hunks, hunk{})
		case last >= 0:
			if line[0] != '+' {
				b.hunks[last].before += line[1:]
			}
			if line[0] != '-' {
				b.hunks[last].after += line[1:]
			}
		}
	}
	return b
}

// applyTo returns the bug's file, under root, with the bug in it.
func (b bug) applyTo(root string) (string, error) {
	content, err := os.ReadFile(filepath.Join(root, b.file))
	if err != nil {
		return "", err
	}
	text := string(content)
	for _, h := range b.hunks {
		if places := strings.Count(text, h.before); places != 1 {
			return "", fmt.Errorf("a hunk fits %s in %d places: bring the patch up to date", b.file, places)
		}
		text = strings.Replace(text, h.before, h.after, 1)
	}
	return text, nil
}
