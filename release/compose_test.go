//go:build linux

package main

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
)

func TestComposeRunsAClusterForTheHostAndForContainers(t *testing.T) {
	sandboxed(t, func(_ source, n *network) {
		top, err := filepath.Abs("..")
		must(t, err)
		// The loader checks the file against Compose's schema, which allows no unknown key.
		project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{
			WorkingDir: top + "/deploy", ConfigFiles: types.ToConfigFiles([]string{top + "/deploy/compose.yaml"}),
		})
		must(t, err)
		nodes, volumes := map[string]*container{}, map[string]string{}
		for name := range project.Volumes {
			volumes[name] = t.TempDir()
		}
		for name, service := range project.Services {
			if service.Build.Context != top || service.Build.Dockerfile != "deploy/Dockerfile" || service.Entrypoint != nil || service.User != "" {
				t.Fatalf("%s does not run the Dockerfile's image as it is", name)
			}
			node := readDockerfile(t).container("id-of-"+name, service.Command)
			node.grace = time.Duration(*service.StopGracePeriod)
			for variable, value := range service.Environment {
				node.env[variable] = *value
			}
			for _, volume := range service.Volumes {
				node.volumes[volume.Target] = volumes[volume.Source]
			}
			for _, port := range service.Ports {
				n.forward(net.JoinHostPort(port.HostIP, port.Published), name, fmt.Sprint(port.Target))
			}
			nodes[name] = node
			node.start(n)
			n.publish(node, name)
		}
		healthy := func() {
			for name, node := range nodes {
				client(node.exec).await(t, project.Services[name].HealthCheck.Test[1:]...)
			}
			for _, port := range []string{"9644", "9645", "9646"} {
				awaitReady(t, "127.0.0.1:"+port)
			}
		}
		healthy()
		host := hostProgram(t)
		mainJob(t, host, func() { nodes["node1"].restart(); n.publish(nodes["node1"], "node1"); healthy() })
		contains(t, host.run(t, "", "topic", "describe", "orders"), "1,2,3")

		neighbour := readDockerfile(t).container("neighbour", nil)
		neighbour.create(n)
		contains(t, client(neighbour.client).run(t, "", "consume", "orders", "--brokers", "node1:9092", "--key-separator", "="), "000=tea", "199=tea")
	})
}
