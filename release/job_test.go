//go:build linux

package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// A client makes a quorlog command, to be run wherever its user would.
type client func(args ...string) *exec.Cmd

// onHost runs a program in an empty directory, with no variables.
func onHost(t *testing.T, program string) client {
	dir := t.TempDir()
	return func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = dir, []string{}
		return cmd
	}
}

func (c client) with(flags ...string) client {
	return func(args ...string) *exec.Cmd { return c(slices.Concat(args, flags)...) }
}

func (c client) try(input string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := c(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w: %s%s", args, err, stdout, &stderr)
	}
	return string(stdout), err
}

func (c client) run(t *testing.T, input string, args ...string) string {
	t.Helper()
	stdout, err := c.try(input, args...)
	must(t, err)
	return stdout
}

func (c client) await(t *testing.T, args ...string) {
	t.Helper()
	eventually(t, "waiting for a command to pass", func() error { _, err := c.try("", args...); return err })
}

// mainJob writes to every partition before and after a restart, which returns once the node is ready, and reads it all back.
func mainJob(t *testing.T, c client, restart func()) {
	t.Helper()
	var want []string
	produce := func() {
		from := len(want)
		for i := range 100 {
			want = append(want, fmt.Sprintf("%03d=tea", from+i))
		}
		c.run(t, strings.Join(want[from:], "\n"), "produce", "orders", "--key-separator", "=")
	}
	c.run(t, "", "topic", "create", "orders", "--partitions", "3")
	produce()
	restart()
	produce()
	got := strings.Fields(c.run(t, "", "consume", "orders", "--key-separator", "=", "--group", "billing"))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("consumed %v, want %v", got, want)
	}
	c.await(t, "check") // a follower may be a moment behind
	contains(t, c.run(t, "", "check", "--deep"), "intact")
}

// probe asks as a kubelet does, which checks no certificate.
func probe(url string, timeout time.Duration) error {
	prober := http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := prober.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return nil
}

func awaitReady(t *testing.T, address string) {
	t.Helper()
	eventually(t, "waiting for a node", func() error { return probe("http://"+address+"/readyz", 6*time.Second) })
}
