package cli

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

// These tests stop short of opening listeners, so they can use the default
// ports. cmd/quorlog tests real servers.

func serveConfig(t *testing.T, args ...string) (broker.Config, error) {
	var o serveOptions
	cmd := new(cobra.Command)
	o.register(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	return o.config(cmd.Flags())
}

func devConfig(t *testing.T, args ...string) (broker.ClusterConfig, error) {
	var o devOptions
	cmd := new(cobra.Command)
	o.register(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	return o.config(cmd.Flags())
}

func TestServeDefaults(t *testing.T) {
	const dir = "./quorlog-data"
	for flags, want := range map[string]broker.Config{
		"":                           {ID: 1, Dir: dir, Listen: "127.0.0.1:9092", HTTP: "127.0.0.1:9644"},
		"--http off --http-host a,b": {ID: 1, Dir: dir, Listen: "127.0.0.1:9092", HTTPHosts: []string{"a", "b"}},
		"--http off":                 {ID: 1, Dir: dir, Listen: "127.0.0.1:9092"},
		"--listen [::1]:1":           {ID: 1, Dir: dir, Listen: "[::1]:1"},
		"--listen localhost:1 --http localhost:2": {ID: 1, Dir: dir, Listen: "localhost:1", HTTP: "localhost:2"},
		"--id 4 --listen localhost:1 --peers 1=a:1 --peer-listen localhost:2": {
			ID: 4, Dir: dir, Listen: "localhost:1", PeerListen: "localhost:2", Peers: map[int]string{1: "a:1"},
		},
		"--http off --replace-after 90s": {ID: 1, Dir: dir, Listen: "127.0.0.1:9092", ReplaceAfter: 90 * time.Second},
	} {
		want.ReplaceAfter = cmp.Or(want.ReplaceAfter, 5*time.Minute)
		if got, err := serveConfig(t, strings.Fields(flags)...); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", flags, got, err)
		}
	}
}

func TestPeersMayBeTypedLoosely(t *testing.T) {
	got, err := serveConfig(t, "--id=2", "--peers", " 1 = Alpha:9701, 2=[::1]:9702,", "--peers", "3=alpha:9703")
	if want := map[int]string{1: "alpha:9701", 2: "[::1]:9702", 3: "alpha:9703"}; err != nil || !maps.Equal(got.Peers, want) {
		t.Errorf("got %v, %v", got.Peers, err)
	}
}

func TestServeRefusesMistakes(t *testing.T) {
	for flags, want := range map[string]string{
		"--peers 1=a:1,2=b:1":             "--peers needs --id",
		"--id 3 --peers 1=a:1,2=b:1":      "node 3 is not in --peers",
		"--id 1 --peers a:1,b:1":          `"a:1" is not ID=HOST:PORT`,
		"--id 1 --peers 1@a:1":            "is not ID=HOST:PORT",
		"--id 1 --peers 1=a:1;2=b:1":      "is not ID=HOST:PORT",
		"--id 1 --peers 1=a:1,two=b:1":    `in "two=b:1", a node's id must be a number`,
		"--id 1 --peers 0=a:1,1=b:1":      "from 1 to",
		"--id 1 --peers 1=a:1,2=b":        `node 2: "b" is not HOST:PORT`,
		"--id 1 --peers 1=tcp://a:1":      "is not HOST:PORT",
		"--id 1 --peers 1=a:70000":        "up to 65535",
		"--id 1 --peers 1=0.0.0.0:1":      "cannot be dialled",
		"--id 1 --peers 1=a:0":            "cannot be dialled",
		"--id 1 --peers 1=a:1,1=b:1":      "node 1 is listed twice",
		"--id 1 --peers 1=a:1,2=A:01":     "1 and 2 both have the address",
		"--id 1 --peers 1=127.0.0.1:9092": "this node's Kafka address",
		"--id 1 --peers=":                 "the list is empty",
		"--id 0":                          "--id: a node's id",
		"--data=":                         "--data is empty",
		"--listen=":                       "--listen is empty",
		"--listen 9092":                   `--listen: "9092" is not HOST:PORT`,
		"--advertise :9092":               "--advertise",
		"--peer-listen localhost:1":       "add --peers",
	} {
		if _, err := serveConfig(t, strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", flags, err, want)
		}
	}
}

func TestDevDefaults(t *testing.T) {
	const dir = "./quorlog-dev"
	for flags, want := range map[string]broker.ClusterConfig{
		"":                             {Nodes: 3, Dir: dir, Ports: []int{9092, 9093, 9094}, HTTP: []string{"127.0.0.1:9644", "127.0.0.1:9645", "127.0.0.1:9646"}},
		"--nodes 1 --http off":         {Nodes: 1, Dir: dir, Ports: []int{9092}},
		"--ports 0 --http localhost:0": {Nodes: 3, Dir: dir, HTTP: []string{"localhost:0"}},
		"--nodes 1 --in-memory":        {Nodes: 1, Ports: []int{9092}, HTTP: []string{"127.0.0.1:9644"}},
		"--ports 7000":                 {Nodes: 3, Dir: dir, Ports: []int{7000, 7001, 7002}},
		"--ports 9,7":                  {Nodes: 2, Dir: dir, Ports: []int{9, 7}},
		"--ports 0 --topic a:6 --topic b": {
			Nodes: 3, Dir: dir, Topics: []broker.Topic{{Name: "a", Partitions: 6}, {Name: "b", Partitions: 1}},
		},
	} {
		if got, err := devConfig(t, strings.Fields(flags)...); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", flags, got, err)
		}
	}
}

func TestDevRefusesMistakes(t *testing.T) {
	for flags, want := range map[string]string{
		"--in-memory --data d":  "choose one",
		"--data=":               "--data is empty",
		"--nodes 0":             "--nodes must be",
		"--nodes 3 --ports 1,2": "got 2 ports for 3 nodes",
		"--ports 5,5":           "5 is listed twice",
		"--ports 65535":         "65536 is not a port",
		"--topic a:many":        "NAME:PARTITIONS",
		"--topic :3":            "NAME:PARTITIONS",
	} {
		if _, err := devConfig(t, strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", flags, err, want)
		}
	}
}

func TestServeNamesTheFlagsThatSecureAPort(t *testing.T) {
	t.Parallel()
	// Each is refused before its port is served.
	for flags, want := range map[string][]string{
		"--id 2 --peers 1=127.0.0.1:1 --peer-listen 127.0.0.1:0 --security sasl": {"past the users", "--certs DIR", "--insecure"},

		"--listen :0":                            {"Kafka address :0", "--certs DIR", "give --listen a loopback", "--insecure"},
		"--listener out=[::]:0,security=sasl":    {"--certs DIR", "--listener out", "--insecure"},
		"--http 0.0.0.0:0":                       {"HTTP address", "--certs DIR", "--insecure"},
		"--id 1 --peers 1=203.0.113.254:1":       {"peer address", "--certs DIR", "--insecure"},
		"--listen :0 --security none --certs .":  {"leave out --security", "--insecure"},
		"--security tls":                         {"is to have TLS", "--certs DIR"},
		"--security SSL":                         {"--security", "tls-sasl"},
		"--listener 127.0.0.1:0":                 {"is not NAME=HOST:PORT"},
		"--listener a=127.0.0.1:0,b=127.0.0.1:0": {"repeat the flag"},
		"--listener a=[::1]:0;a=[::1]:0":         {`already has a listener named "a"`},
		"--admin-password-file missing":          {"--admin-password-file", "no such file"},
	} {
		args := strings.Fields("serve --listen 127.0.0.1:0 " + flags)
		if last := len(args) - 1; args[last] == "." {
			args[last] = securetest.Dir(t, 1)
		}
		invoke(t.Context(), t, nil, append(args, "--data", t.TempDir())...).fails(want...)
	}
}

func TestAForgottenFlagDoesNotOpenASecuredNode(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	// serve stops the node once it has answered or refused a client, by when any administrator is appointed.
	serve := func(flags ...string) outcome {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var stderr bytes.Buffer
		args := append([]string{"serve", "--listen", "127.0.0.1:0", "--log-level", "error", "--data", data}, flags...)
		status := run(ctx, args, nil, writerFunc(func(ready []byte) {
			invoke(ctx, t, nil, "topic", "list", "--brokers", strings.TrimSuffix(strings.Fields(string(ready))[6], ","))
			stop()
		}), &stderr)
		return outcome{t: t, status: status, stderr: stderr.String()}
	}
	serve().succeeds()
	serve("--certs", securetest.Dir(t, 1)).succeeds()
	serve().fails("has been secured", "--certs", "--security none")
	serve("--security", "none").succeeds()
}

type writerFunc func([]byte)

func (f writerFunc) Write(b []byte) (int, error) {
	f(b)
	return len(b), nil
}
