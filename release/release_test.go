//go:build linux

package main

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
)

func TestTheArchiveHasAStaticProgramAndEveryModulesLicence(t *testing.T) {
	t.Parallel()
	src, dir := buildOnce(t), t.TempDir()
	stem := fmt.Sprintf("quorlog_%s_linux_%s", src.version, runtime.GOARCH)
	contains(t, run(t, distDir(), "sha256sum", "--check", checksumsName), stem+".tar.gz: OK", ".deb: OK")
	run(t, dir, "tar", "-xzf", distDir()+"/"+stem+".tar.gz")
	dir += "/" + stem

	program, err := elf.Open(dir + "/quorlog")
	must(t, err)
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the program needs a dynamic loader")
	}
	info, err := buildinfo.ReadFile(dir + "/quorlog")
	must(t, err)
	notices := read(t, dir+"/"+noticesName)
	contains(t, notices, "Go "+info.GoVersion+": LICENSE", ": NOTICE\n", ": zstd/internal/xxhash/LICENSE.txt", "Permission is hereby granted")
	for _, module := range info.Deps {
		contains(t, notices, module.Path+" "+module.Version+": ")
	}
	contains(t, read(t, dir+"/docs/install.md"), "quorlog_"+src.version+"_")
}

func TestAnotherCloneGivesTheSameBytes(t *testing.T) {
	t.Parallel()
	buildOnce(t)
	clone, out := t.TempDir(), t.TempDir()
	run(t, clone, "sh", "-ec", `umask 077; git clone --quiet "$0" .`, repositoryDir())
	must(t, release(clone, out, []string{"linux/" + runtime.GOARCH}))
	if first, second := read(t, distDir()+"/"+checksumsName), read(t, out+"/"+checksumsName); first != second {
		t.Errorf("two builds differ:\n%s\n%s", first, second)
	}
}

func TestOnlyTheTaggedCommitPassesForAVersion(t *testing.T) {
	root := t.TempDir()
	expect := func(version, commit string) {
		t.Helper()
		if src := sourceOf(t, root); src.version != version || src.commit != commit {
			t.Errorf("got %s at %q, want %s at %q", src.version, src.commit, version, commit)
		}
	}
	head := func() string { return git(t, root, "rev-parse", "HEAD") }
	write(t, root+"/CHANGELOG.md", "# Changelog\r\n\r\n## 1.10.0\r\n\r\n## 1.9.0\r\n")
	expect("1.10.0", "")
	git(t, root, "init")
	commitAll(t, root)
	expect("1.10.0", head())
	git(t, root, "tag", "v1.10.0")
	expect("1.10.0", head())
	write(t, root+"/new.go", "")
	expect("1.10.0", head()+"-dirty")
	commitAll(t, root)
	expect("1.10.0+1", head())
}

func TestAModuleWithNoLicenceIsRefused(t *testing.T) {
	root := t.TempDir()
	must(t, os.WriteFile(root+"/license.go", nil, 0o644))
	if text, err := (component{root, map[string]bool{".": true}}).notices("example"); err == nil {
		t.Errorf("its notices are %q", text)
	}
}
