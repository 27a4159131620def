package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|copyright|notice|patents)([-_.].*)?$`)

// A component is someone else's work that is linked into the program.
type component struct {
	root string
	// dirs lead from the root to each linked package. Any may hold code with a licence of its own.
	dirs map[string]bool
}

// notices returns the licences and notices of Go and of every module that the program links.
func (b *build) notices() ([]byte, error) {
	components, err := b.components()
	if err != nil {
		return nil, err
	}
	text := []byte("Quorlog's program includes the works below, each under its own terms.\n")
	for _, name := range slices.Sorted(maps.Keys(components)) {
		section, err := components[name].notices(name)
		if err != nil {
			return nil, err
		}
		text = append(text, section...)
	}
	return text, nil
}

func (b *build) components() (map[string]component, error) {
	toolchain, err := b.goTool("env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, goroot, _ := strings.Cut(toolchain, "\n")
	components := map[string]component{"Go " + version: {goroot, map[string]bool{".": true}}}
	packages, err := b.goTool("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}", mainPackage)
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(packages, "\n") {
		fields := strings.Split(line, "\t")
		name, root, dir := fields[0], fields[1], fields[2]
		if _, known := components[name]; !known {
			components[name] = component{root, map[string]bool{".": true}}
		}
		if dir, err = filepath.Rel(root, dir); err != nil {
			return nil, err
		}
		for ; dir != "."; dir = filepath.Dir(dir) {
			components[name].dirs[dir] = true
		}
	}
	return components, nil
}

func (c component) notices(name string) (text []byte, err error) {
	rule := strings.Repeat("=", 80)
	for _, dir := range slices.Sorted(maps.Keys(c.dirs)) {
		entries, err := os.ReadDir(filepath.Join(c.root, dir))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			content, err := os.ReadFile(filepath.Join(c.root, path))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n%s\n%s: %s\n%[1]s\n\n%[4]s", rule, name, filepath.ToSlash(path), content)
		}
	}
	if text == nil {
		return nil, fmt.Errorf("%s has no licence file in %s, so it cannot be shipped", name, c.root)
	}
	return text, nil
}
