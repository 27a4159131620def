//go:build linux

package main

import (
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

const modulePath = "github.com/quorlog/quorlog"

// installedDir has the programs that were built from the git URL.
func installedDir() string { return filepath.Join(scratch, "installed") }

// installFromGit builds the library's documented program in a new module, and the command with go install.
func installFromGit(t *testing.T, version string) {
	// The made-up release must stay out of the real module cache, which serves as the proxy for all else.
	run(t, "..", "go", "mod", "download")
	env := []string{
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + run(t, "", "go", "env", "GOMODCACHE") + "/cache/download",
		"GOPRIVATE=" + filepath.Dir(modulePath), "GONOPROXY=", "GOSUMDB=off", "GOBIN=" + installedDir(), "GOWORK=off", "GOTOOLCHAIN=local",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repositoryDir() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		// These are the release's settings, so its dependencies are not compiled again.
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
	}
	user := t.TempDir()
	write(t, user+"/main.go", regexp.MustCompile("(?s)```go\n(package main.*?)```").FindStringSubmatch(read(t, "../docs/library.md"))[1])
	for _, args := range [][]string{
		{"mod", "init", "counter"}, {"get", modulePath + "@" + version}, {"install", "."}, {"install", modulePath + "/cmd/quorlog@" + version},
	} {
		_, err := output(user, env, "go", args...)
		must(t, err)
	}
	if regexp.MustCompile(`nfpm|k8s\.io`).MatchString(read(t, user+"/go.sum")) {
		t.Error("a user's module depends on the release's tools")
	}
}

func TestTheModuleFromAGitURLRunsTheLibraryAndTheBroker(t *testing.T) {
	if !inSandbox() {
		installFromGit(t, "v"+buildOnce(t).version)
	}
	sandboxed(t, func(src source, _ *network) {
		counter := onHost(t, installedDir()+"/counter")
		if got := counter.run(t, "") + counter.run(t, ""); got != "1\n2\n" {
			t.Errorf("two runs of the counter printed %q", got)
		}

		quorlog := onHost(t, installedDir()+"/quorlog")
		contains(t, quorlog.run(t, "", "version"), "quorlog v"+src.version+" ")
		start := func() *process {
			defer awaitReady(t, "127.0.0.1:9644")
			return startProcess(t, "serve", quorlog("serve"))
		}
		node := start()
		mainJob(t, quorlog, func() { node.stop(30 * time.Second); start() })
	})
}
