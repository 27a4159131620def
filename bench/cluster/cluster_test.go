package cluster

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for `quorlog serve`.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) < 2 || os.Args[1] != "serve":
		m.Run()
	case slices.Contains(os.Args, "--fail"):
		fmt.Println("address already in use")
		os.Exit(1)
	default:
		fmt.Println("ready")
		time.Sleep(time.Minute)
	}
}

func startStandIns(t *testing.T, flags ...string) (*Cluster, string, error) {
	t.Helper()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	workspace := &Workspace{Dir: t.TempDir()}
	c, err := workspace.StartQuorlog(t.Context(), QuorlogOptions{Binary: binary, Flags: flags})
	return c, workspace.Dir, err
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestCloseEndsEveryNodeAndRemovesItsFiles(t *testing.T) {
	c, dir, err := startStandIns(t)
	if err != nil {
		t.Fatal(err)
	}
	if used, err := c.Usage(); err != nil || used.ResidentBytes == 0 {
		t.Errorf("running nodes use %+v, %v", used, err)
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	if slices.ContainsFunc(c.nodes, (*node).running) {
		t.Error("a node outlived Close")
	}
	requireEmpty(t, dir)
}

func TestANodeThatCannotStartIsReportedWithItsLog(t *testing.T) {
	_, dir, err := startStandIns(t, "--fail")
	if err == nil || !strings.Contains(err.Error(), "exited") || !strings.Contains(err.Error(), "address already in use") {
		t.Errorf("got %v", err)
	}
	requireEmpty(t, dir)
}
