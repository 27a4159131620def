package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	mainPackage = "./cmd/quorlog"
	// stampedPackage has the variables that 'quorlog version' prints.
	stampedPackage = "github.com/quorlog/quorlog/internal/cli"
	noticesName    = "THIRD-PARTY-NOTICES"
)

// manualPatterns match the documents that go with the program, and the files that they link to.
var manualPatterns = []string{"README.md", "CHANGELOG.md", "LICENSE*", "docs/*.md", "docs/*.png", "docs/*.svg", "deploy/*.y*ml", "deploy/*.json"}

// A build is the program for one target, with what is shipped beside it.
type build struct {
	source
	os, arch string
	program  string
	manual   []document
}

// A document has the name under which it is shipped, and the path at which it is now.
type document struct{ name, path string }

func buildTarget(src source, target string) ([]artifact, error) {
	scratch, err := os.MkdirTemp("", "quorlog-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	b := build{source: src, program: filepath.Join(scratch, "quorlog")}
	b.os, b.arch, _ = strings.Cut(target, "/")
	stamp := fmt.Sprintf("-s -w -X %[1]s.releaseVersion=v%s -X %[1]s.releaseCommit=%[3]s", stampedPackage, src.version, src.commit)
	if _, err := b.goTool("build", "-ldflags", stamp, "-o", b.program, mainPackage); err != nil {
		return nil, err
	}
	if err := b.gatherManual(scratch); err != nil {
		return nil, err
	}
	archive, err := b.archive()
	if err != nil || b.os != "linux" {
		return []artifact{archive}, err
	}
	deb, err := b.deb()
	return []artifact{archive, deb}, err
}

// goTool overrides the settings by which one machine's build would differ from another's.
func (b *build) goTool(args ...string) (string, error) {
	env := []string{"GOOS=" + b.os, "GOARCH=" + b.arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false"}
	return output(b.root, env, "go", args...)
}

func (b *build) gatherManual(scratch string) error {
	for _, pattern := range manualPatterns {
		names, err := fs.Glob(os.DirFS(b.root), pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			b.manual = append(b.manual, document{name, filepath.Join(b.root, name)})
		}
	}
	notices, err := b.notices()
	if err != nil {
		return err
	}
	path := filepath.Join(scratch, noticesName)
	b.manual = append(b.manual, document{noticesName, path})
	return os.WriteFile(path, notices, 0o644)
}
