package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	minDefaultBytes = 100e6
	smallBytes      = 2 << 20
	// maxLineBytes is within every client's default limit on a record.
	maxLineBytes = 900_000
)

// writeInputs writes the text at source, or else Go's source tree, to the file large.
// The file small is always the start of Go's source, since it has to be compressible.
func writeInputs(ctx context.Context, source, large, small string) error {
	text, err := goSource(ctx)
	if err != nil {
		return err
	}
	head := portableLines(text[:min(len(text), smallBytes)])
	if source != "" {
		if text, err = os.ReadFile(source); err != nil {
			return err
		}
	}
	text = portableLines(text)
	switch {
	case source == "" && len(text) < minDefaultBytes:
		return fmt.Errorf("this Go installation has only %d bytes of source: name a larger file with -file", len(text))
	case len(text) == 0:
		return fmt.Errorf("%s has no lines to write", source)
	}
	return errors.Join(os.WriteFile(large, text, 0o644), os.WriteFile(small, head, 0o644))
}

// portableLines makes text fit for every client: it drops empty lines, which kcat does not send,
// folds those too long for a record, and ends the last one.
func portableLines(text []byte) []byte {
	lines := make([]byte, 0, len(text)+1)
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		for piece := range slices.Chunk(line, maxLineBytes) {
			lines = append(append(lines, piece...), '\n')
		}
	}
	return lines
}

// goSource concatenates the code and text files of the Go installation.
func goSource(ctx context.Context) ([]byte, error) {
	root, err := cluster.Output(exec.CommandContext(ctx, "go", "env", "GOROOT"))
	if err != nil {
		return nil, err
	}
	var text []byte
	tree := os.DirFS(strings.TrimSpace(root))
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".go", ".s", ".c", ".h", ".txt", ".rules"}, filepath.Ext(path)) {
			return err
		}
		file, err := fs.ReadFile(tree, path)
		text = append(text, file...)
		return err
	})
	return text, err
}
