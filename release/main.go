// Release builds Quorlog's archives, Debian packages and checksums:
//
//	go -C release run .
//
// The same commit and version of Go give the same bytes. It is a module of its own so that
// the library's users do not get its dependencies. Its tests run what it builds, and the files in deploy.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	allTargets    = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64"
	checksumsName = "SHA256SUMS"
)

func main() {
	log.SetFlags(0)
	targets := flag.String("targets", allTargets, "build for these `OS/ARCH,...`")
	out := flag.String("out", filepath.Join("..", "dist"), "write the files to `DIR`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("release: unexpected argument %q: the version is the first in CHANGELOG.md", flag.Arg(0))
	}
	if err := release("..", *out, strings.Split(*targets, ",")); err != nil {
		log.Fatal("release: ", err)
	}
}

// An artifact is a file that is published.
type artifact struct {
	name    string
	content []byte
}

// release writes nothing until every target has been built.
func release(root, out string, targets []string) error {
	for _, target := range targets {
		if !slices.Contains(strings.Split(allTargets, ","), target) {
			return fmt.Errorf("-targets: %q is not one of %s", target, allTargets)
		}
	}
	src, err := readSource(root)
	if err != nil {
		return err
	}
	var artifacts []artifact
	for _, target := range targets {
		log.Printf("building %s for %s", src.version, target)
		built, err := buildTarget(src, target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		artifacts = append(artifacts, built...)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, a := range append(artifacts, checksums(artifacts)) {
		if err := os.WriteFile(filepath.Join(out, a.name), a.content, 0o644); err != nil {
			return err
		}
		fmt.Println(a.name)
	}
	return nil
}

// checksums is in the form that sha256sum --check reads.
func checksums(artifacts []artifact) artifact {
	sums := artifact{name: checksumsName}
	for _, a := range artifacts {
		sums.content = fmt.Appendf(sums.content, "%x  %s\n", sha256.Sum256(a.content), a.name)
	}
	return sums
}
