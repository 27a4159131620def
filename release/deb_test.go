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

// dpkg works on a scratch root. Whatever the package's scripts do, they cannot change this machine's users or services.
func dpkg(t *testing.T, root string, args ...string) {
	const script = `mount --rbind -o ro /etc /etc; mount --rbind -o ro /var/lib /var/lib
		mkdir -p "$0/var/lib/dpkg"
		exec dpkg --root "$0" --log /dev/null --force-script-chrootless --force-depends "$@"`
	run(t, "", "unshare", append([]string{"--mount", "sh", "-ec", script, root}, args...)...)
}

func install(t *testing.T, src source, root string) {
	dpkg(t, root, "--install", fmt.Sprintf("%s/quorlog_%s_%s.deb", distDir(), src.version, runtime.GOARCH))
}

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
		root := t.TempDir()
		install(t, src, root)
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
			install(t, src, root)
			node.restart()
			inside.await(t, "topic", "list")
		})
		contains(t, inside.run(t, "", "node", "list"), "edited")

		node.process.stop(node.grace)
		dpkg(t, root, "--purge", "quorlog")
		if _, err := os.Stat(root + configPath); err == nil {
			t.Error("a purge has left the config file")
		}
		contains(t, hostProgram(t).run(t, "", "inspect", root+"/var/lib/quorlog"), "orders/2")
	})
}

func TestThePackagesCommentedSettingsMakeASecuredCluster(t *testing.T) {
	sandboxed(t, func(src source, n *network) {
		operator, names := hostProgram(t), []string{"a.example", "b.example", "c.example"}
		operator.run(t, "", "certs", "--peers", "1=a.example:9701,2=b.example:9701,3=c.example:9701")
		var nodes []*container
		for i, name := range names {
			root := t.TempDir()
			install(t, src, root)
			config := regexp.MustCompile(`(?m)^# ([a-z-]+ = )`).ReplaceAllString(read(t, root+configPath), "$1")
			write(t, root+configPath, strings.NewReplacer("id = 1", fmt.Sprint("id = ", i+1), "127.0.0.1:9092", ":9092").Replace(config))
			run(t, operator().Dir+"/quorlog-certs", "install", "-D", "--mode=640", "--target-directory", root+"/etc/quorlog/certs",
				"ca.crt", "client-admin.pem", fmt.Sprintf("node-%d.pem", i+1))
			node := serviceOf(t, root)
			node.hostname = name
			node.start(n)
			n.publish(node, name)
			nodes = append(nodes, node)
		}
		admin := client(nodes[0].client).with("--config", configPath)
		admin.await(t, "check")
		mainJob(t, admin, func() { nodes[1].restart(); n.publish(nodes[1], names[1]); admin.await(t, "check") })
		contains(t, admin.run(t, "", "node", "list"), names...)
	})
}
