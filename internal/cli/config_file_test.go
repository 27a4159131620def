package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

// settingsOf returns the flags that a command line ends up with, and does not run it.
func settingsOf(t *testing.T, line string) (map[string]string, error) {
	t.Helper()
	cmd, args, err := newRoot().Find(strings.Fields(line))
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	err = applySettings(cmd)
	set := map[string]string{}
	for _, f := range flagsOf(cmd) {
		set[f.Name] = f.Value.String()
	}
	return set, err
}

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	path := writeFile(t, "\ufeff"+strings.ReplaceAll(`# a node, and its clients
id = 2
rack = "file"
listen = "file:1"
memory = "1GiB"
data = "data2"
peers = ["1=a:1", "2=b:1"]
insecure = true
security = "TLS"
timeout = "5s"
password-file = "/secret"
admin-password-file = "/secret"
[consume]
group = "billing"
[topic]
timeout = "6s"
[topic.create]
timeout = "7s"
partitions = 6
[dev]
`, "\n", "\r\n"))
	t.Setenv("QUORLOG_RACK", "variable")
	t.Setenv("QUORLOG_LISTEN", "variable:1")
	t.Setenv("QUORLOG_PASSWORD", "variable")
	t.Setenv("QUORLOG_CONFIG", path)
	for line, want := range map[string]map[string]string{
		"serve --listen flag:1": {
			"listen": "flag:1", "rack": "variable", "id": "2", "peers": "[1=a:1,2=b:1]", "insecure": "true", "security": "tls",
			"data": filepath.Join(filepath.Dir(path), "data2"), "admin-password-file": "/secret",
		},
		"consume t":             {"group": "billing", "timeout": "5s", "password-file": ""},
		"acl allow u":           {"group": "[]"},
		"topic list":            {"timeout": "6s"},
		"topic create t -c a=1": {"timeout": "7s", "partitions": "6", "config": "[a=1]"},
		"topic alter t":         {"partitions": "0", "config": "[]"},
		"topic create t --config " + writeFile(t, "topic.create.partitions = 9"): {"partitions": "9", "timeout": "30s"},
	} {
		got, err := settingsOf(t, line)
		for name, value := range want {
			if err != nil || got[name] != value {
				t.Errorf("%s: --%s is %q, want %q; %v", line, name, got[name], value, err)
			}
		}
	}
}

func TestMistakesInTheFileAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		`peer_listen = "a:1"`:          `unknown key "peer_listen": the nearest is "peer-listen"`,
		"[consume]\ngruop = 'a'":       `unknown key "consume.gruop": the nearest is "consume.group"`,
		`compression = "zstd"`:         "under [produce]",
		"[produce]\nrack = 'a'":        `move "rack" to the top`,
		`admin-password = "hunter2"`:   "admin-password-file",
		"id = 1\ndata = /var/lib/data": "line 2 of",
		"id = 1\nid = 2":               "each key once",
		`id = "one"`:                   `key "id": --id: "one" is not a whole number`,
		`replace-after = 5`:            "a time with its unit",
		`rack = ["a", "b"]`:            "not a list",
		`rack = 1.10`:                  "text in quotes",
		`security = "tls."`:            `key "security": "tls." is not tls, tls-sasl`,
		`log-level = "loud"`:           "debug, info, warn or error",
	} {
		_, err := settingsOf(t, "serve --config "+writeFile(t, content))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", content, err, want)
		}
	}
}
