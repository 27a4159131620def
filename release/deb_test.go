//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
)

const (
	unitPath   = "/usr/lib/systemd/system/quorlog.service"
	configPath = "/etc/quorlog/quorlog.toml"
)

// serviceOf runs the unit of a package that is installed under root.
func serviceOf(t *testing.T, root string) *container {
	options, err := unit.DeserializeOptions(strings.NewReader(read(t, root+unitPath)))
	must(t, err)
	service := map[string]string{}
	for _, option := range options {
		service[option.Name] = option.Value
		if strings.HasPrefix(option.Name, "Environment") || option.Name == "WorkingDirectory" || option.Name == "KillSignal" {
			t.Fatalf("the test does not follow %s", option)
		}
	}
	user := regexp.MustCompile(`(?m)^` + service["User"] + `:x:(\d+:\d+):`).FindStringSubmatch(read(t, root+"/etc/passwd"))
	if user == nil {
		t.Fatalf("the package has made no user %q", service["User"])
	}
	state := "/var/lib/" + service["StateDirectory"]
	must(t, os.MkdirAll(root+state, 0o700))
	return &container{
		hostname: "machine", image: root, user: user[1], command: strings.Fields(service["ExecStart"]),
		volumes: map[string]string{state: root + state}, grace: seconds(t, service["TimeoutStopSec"]),
	}
}

func TestThePackageServesAndKeepsItsConfigAndData(t *testing.T) {
	sandboxed(t, func(src source, n *network) {
		// Whatever the package's scripts do, they cannot change this machine.
		run(t, "", "sh", "-ec", "mount --rbind -o ro /etc /etc; mount --rbind -o ro /var/lib /var/lib")
		root, deb := t.TempDir(), fmt.Sprintf("%s/quorlog_%s_%s.deb", distDir(), src.version, runtime.GOARCH)
		write(t, root+"/var/lib/dpkg/status", "")
		dpkg := func(args ...string) {
			run(t, "", "dpkg", append([]string{"--root", root, "--log", os.DevNull, "--force-script-chrootless", "--force-depends"}, args...)...)
		}
		dpkg("--install", deb)
		// An unknown key is only a warning, so any word at all is a failure.
		verify := exec.Command("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", "--root", root, root+unitPath)
		if log, err := verify.CombinedOutput(); err != nil || len(log) > 0 {
			t.Errorf("systemd-analyze: %v\n%s", err, log)
		}
		contains(t, read(t, root+"/usr/share/doc/quorlog/"+noticesName), "github.com/twmb/franz-go")

		node := serviceOf(t, root)
		node.start(n)
		inside := client(node.client)
		inside.await(t, "topic", "list")
		contains(t, inside.run(t, "", "version"), "quorlog v"+src.version+" commit "+src.commit+" ")
		for _, port := range []string{"9092", "9644"} {
			if _, err := net.Dial("tcp", net.JoinHostPort(node.address.String(), port)); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("dialling port %s from another machine: %v", port, err)
			}
		}
		mainJob(t, inside, func() {
			write(t, root+configPath, read(t, root+configPath)+"rack = \"edited\"\n")
			dpkg("--install", deb)
			node.restart()
			inside.await(t, "topic", "list")
		})
		contains(t, inside.run(t, "", "node", "list"), "edited")

		node.process.stop(node.grace)
		dpkg("--purge", "quorlog")
		if _, err := os.Stat(root + configPath); err == nil {
			t.Error("a purge has left the config file")
		}
		contains(t, hostProgram(t).run(t, "", "inspect", root+"/var/lib/quorlog"), "orders/2")
	})
}
