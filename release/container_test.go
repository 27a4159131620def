//go:build linux

package main

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A container runs a command with its own host name, address and read-only root, and only the variables that it is given.
type container struct {
	hostname string
	// image is a directory with the root's files.
	image string
	// user is UID:GID.
	user    string
	env     map[string]string
	command []string
	// volumes has the directory that is mounted at each path.
	volumes map[string]string
	// grace is how long the command has to end after SIGTERM.
	grace time.Duration

	net     *network
	root    string
	address netip.Addr
	process *process
}

// create makes the container's files and gives it an address.
func (c *container) create(n *network) {
	t := n.t
	if uid, _, _ := strings.Cut(c.user, ":"); uid == "" || uid == "0" {
		t.Fatalf("%s would run as root", c.hostname)
	}
	c.net, c.root, c.address = n, t.TempDir(), n.attach()
	run(t, "", "cp", "--archive", "--link", c.image+"/.", c.root)
	write(t, c.root+"/etc/resolv.conf", fmt.Sprintf("nameserver %s\nsearch %s\noptions ndots:5\n", gateway, strings.Join(n.search, " ")))
	write(t, c.root+"/etc/hosts", "127.0.0.1 localhost\n")
	for _, path := range append(slices.Collect(maps.Keys(c.volumes)), "/proc") {
		must(t, os.MkdirAll(c.root+path, 0o755))
	}
}

// exec makes a command that runs in the container. Each program on the way becomes the next, so a signal reaches the last.
func (c *container) exec(command ...string) *exec.Cmd {
	script := fmt.Sprintf("echo %q >/proc/sys/kernel/hostname; mount --bind -o ro %[2]q %[2]q; mount --rbind /proc %[2]q/proc\n", c.hostname, c.root)
	for path, dir := range c.volumes {
		script += fmt.Sprintf("mount --bind %q %q\n", dir, c.root+path)
	}
	args := []string{"--net=/run/netns/" + c.address.String(), "unshare", "--mount", "--uts", "sh", "-ec", script + `exec env -i "$@"`, "sh"}
	for name, value := range c.env {
		args = append(args, name+"="+value)
	}
	unshare, err := exec.LookPath("unshare")
	must(c.net.t, err)
	uid, gid, _ := strings.Cut(c.user, ":")
	args = append(args, unshare, "--map-user="+uid, "--map-group="+gid, "--root="+c.root, "--")
	return exec.Command("nsenter", append(args, command...)...)
}

// client runs commands of the container's program inside it.
func (c *container) client(args ...string) *exec.Cmd {
	return c.exec(append([]string{c.command[0]}, args...)...)
}

func (c *container) start(n *network) {
	c.create(n)
	c.process = startProcess(n.t, c.hostname, c.exec(c.command...))
}

// restart keeps only the volumes. The container has no names until they are published again.
func (c *container) restart() {
	c.process.stop(c.grace)
	c.replace()
}

// replace is the rest of a restart, once the process has ended.
func (c *container) replace() {
	c.net.detach(c.address, c.hostname)
	c.start(c.net)
}

// A process is a server, whose log is shown if the test fails.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func startProcess(t *testing.T, name string, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd, log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	go func() { _ = cmd.Wait(); close(p.ended) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.ended
		// These would mean that the arguments, though they work, are wrong.
		text := read(t, p.log)
		if t.Failed() || strings.Contains(text, "level=ERROR") || strings.Contains(text, "clients will refuse") || strings.Contains(text, "chmod") {
			t.Errorf("%s printed:\n%s", name, text)
		}
	})
	return p
}

func (p *process) stop(grace time.Duration) {
	p.t.Helper()
	p.terminate()
	p.awaitEnd(grace)
}

func (p *process) terminate() { must(p.t, p.cmd.Process.Signal(syscall.SIGTERM)) }

func (p *process) awaitLine(text string) {
	p.t.Helper()
	eventually(p.t, "waiting for a line", func() error {
		if log := read(p.t, p.log); !strings.Contains(log, text) {
			return fmt.Errorf("no %q in:\n%s", text, log)
		}
		return nil
	})
}

func (p *process) awaitEnd(grace time.Duration) {
	p.t.Helper()
	select {
	case <-p.ended:
		if !p.cmd.ProcessState.Success() {
			p.t.Fatalf("on SIGTERM the node ended with %v", p.cmd.ProcessState)
		}
	case <-time.After(grace):
		p.t.Fatalf("the node still runs %v after SIGTERM", grace)
	}
}
