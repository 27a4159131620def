package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/broker"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "QUORLOG_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

// A user runs commands against one cluster.
type user struct {
	t       *testing.T
	cluster *broker.Cluster
	brokers string
}

func newUser(t *testing.T, nodes int, topics ...broker.Topic) user {
	t.Helper()
	t.Parallel()
	cluster, err := broker.Start(broker.ClusterConfig{Nodes: nodes, Topics: topics})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return user{t, cluster, strings.Join(cluster.Addrs(), ",")}
}

type outcome struct {
	t              *testing.T
	status         int
	stdout, stderr string
}

func invoke(ctx context.Context, t *testing.T, stdin io.Reader, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	status := run(ctx, args, stdin, &stdout, &stderr)
	return outcome{t, status, stdout.String(), stderr.String()}
}

func (u user) args(command string, more ...string) []string {
	return append(append(strings.Fields(command), "--brokers", u.brokers), more...)
}

func (u user) run(command string, more ...string) outcome { return u.pipe("", command, more...) }

func (u user) pipe(stdin, command string, more ...string) outcome {
	return invoke(u.t.Context(), u.t, strings.NewReader(stdin), u.args(command, more...)...)
}

func (o outcome) succeeds() outcome {
	o.t.Helper()
	if o.status != 0 {
		o.t.Fatalf("status %d: %s", o.status, o.stderr)
	}
	return o
}

func (o outcome) prints(want string) outcome {
	o.t.Helper()
	if o.succeeds(); o.stdout != want {
		o.t.Errorf("printed %d bytes, want %d:\n%.300q\n%.300q", len(o.stdout), len(want), o.stdout, want)
	}
	return o
}

// notes checks that standard error has one line, with each of the phrases.
func (o outcome) notes(phrases ...string) {
	o.t.Helper()
	for _, phrase := range phrases {
		if strings.Count(o.stderr, "\n") != 1 || !strings.Contains(o.stderr, phrase) {
			o.t.Errorf("want one line with %q, got %q", phrase, o.stderr)
		}
	}
}

func (o outcome) fails(phrases ...string) {
	o.t.Helper()
	if o.status == 0 {
		o.t.Errorf("succeeded, and printed %.300q", o.stdout)
	}
	o.notes(phrases...)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMistakesGetOneLine(t *testing.T) {
	// No cluster is needed to see these; were one missed, this server is dialled.
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	t.Setenv("QUORLOG_BROKERS", web.Listener.Addr().String())
	for command, want := range map[string]string{
		"prodce t":                         "produce",
		"topic remove t":                   "use one of alter, create",
		"topic create":                     "use 'quorlog topic create TOPIC",
		"topic create t --partitions 0":    "--partitions must be at least 1",
		"topic create t --replicas 0":      "--replicas must be at least 1",
		"topic list --brokers host":        `--brokers: "host" is not HOST:PORT`,
		"topic list --timeout 0":           "--timeout must be at least 1s",
		"consume a b":                      `unexpected argument "b"`,
		"consume t --from-beginning":       "see 'quorlog consume --help'",
		"consume t --offset first":         "is not start, end",
		"consume t --json --format raw":    "choose one",
		"consume t --json -k =":            "--key-separator is for lines",
		"consume t --count 0":              "--count must be at least 1",
		"produce t --compression rar":      "is not none, gzip",
		`produce t --key-separator \`:      `a backslash as \\`,
		"produce t missing\x1b[2J.txt":     `cannot read missing\u001b[2J.txt`,
		"produce t --format csv":           "is not lines, json or raw",
		"produce t --format raw -k =":      "--key-separator is for lines",
		"produce t -H trace":               `"trace" is not NAME=VALUE`,
		"produce t --compressin gzip":      "try --compression",
		"produce --topic t":                "use 'quorlog produce TOPIC",
		"topic list --bootstrap-server x":  "try --brokers",
		"topic list --password=hunter2":    "--password: others on this machine can read a command line",
		"topic list --timeout 5":           `"5" is not a time with its unit`,
		"topic create t -c retention.ms":   "is not NAME=VALUE, nor a file",
		"topic list --config missing.toml": "cannot read the config file missing.toml",
		"topic list --config=":             "--config is empty",
		"help nonsense":                    `unknown command "nonsense"`,
		"help topic remove":                "use one of alter, create",
		"completion csh":                   "use one of bash, fish",
		"backup verify missing":            "cannot open missing",
		"acl load missing":                 "cannot open missing",
		"inspect missing":                  "given as --data",
		"inspect .":                        "holds no node's data",
		"inspect doc.go":                   "is a file",
		"produce t .":                      "is a directory",
	} {
		t.Run(command, func(t *testing.T) { invoke(t.Context(), t, nil, strings.Fields(command)...).fails(want) })
	}
}

func TestNothingListeningIsExplained(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	u := user{t: t, brokers: l.Addr().String()}
	for _, command := range []string{"topic list", "topic create t", "produce t", "consume t --follow"} {
		u.run(command).fails("nothing answers at "+u.brokers, "quorlog dev")
	}
}

func TestPortThatStaysSilentIsExplainedOrPassedOver(t *testing.T) {
	u := newUser(t, 1)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	user{t: t, brokers: silent.Addr().String() + ", " + u.brokers}.run("topic list --json").prints("[]\n")
	user{t: t, brokers: silent.Addr().String()}.run("topic list --timeout 1s").fails("not a peer or HTTP port")
}

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("QUORLOG_JSON", "true")
	t.Setenv("QUORLOG_HELP", "not a flag of ours")
	var got build
	if err := json.Unmarshal([]byte(invoke(t.Context(), t, nil, "version").succeeds().stdout), &got); err != nil || got != currentBuild() {
		t.Errorf("got %+v, %v", got, err)
	}
	if got := invoke(t.Context(), t, nil, "version", "--json=false").succeeds().stdout; !strings.HasPrefix(got, "quorlog ") {
		t.Errorf("the variable won over the flag: %q", got)
	}
	t.Setenv("QUORLOG_JSON", "perhaps")
	invoke(t.Context(), t, nil, "version").fails("QUORLOG_JSON", "perhaps")
}

func TestManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	groups, _ := os.ReadFile("../../docs/groups.md")
	manual = append(manual, groups...)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		names := []string{cmd.CommandPath()}
		for word := range strings.FieldsSeq(cmd.LocalFlags().FlagUsages()) {
			if strings.HasPrefix(word, "--") {
				names = append(names, strings.TrimRight(word, ".,;)"))
			}
		}
		for _, name := range names {
			if !bytes.Contains(manual, []byte(name)) {
				t.Errorf("the manual lacks %s of %s", name, cmd.CommandPath())
			}
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				check(sub)
			}
		}
	}
	check(newRoot())
}

func TestTheNullDeviceIsNoTerminal(t *testing.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if isTerminal(null) {
		t.Error("records would be escaped for it")
	}
}
