package webtest

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

func deployed(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("..", "deploy", name))
	must(t, err)
	return string(content)
}

func TestPromtoolAcceptsTheConfigAndTheRules(t *testing.T) {
	if output, err := exec.Command("promtool", "check", "config", "--lint-fatal", "../deploy/prometheus.yml").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

type prometheus struct {
	t       *testing.T
	address string
}

// startPrometheus uses the files in deploy, but that it scrapes each second and no alert waits.
func startPrometheus(t *testing.T, s shop) prometheus {
	dir := t.TempDir()
	targets, _ := json.Marshal(s.HTTPAddrs())
	config := regexp.MustCompile(`targets: .*`).ReplaceAllString(strings.ReplaceAll(deployed(t, "prometheus.yml"), "15s", "1s"), "targets: "+string(targets))
	config += fmt.Sprintf("    scheme: https\n    tls_config: {ca_file: %q, cert_file: %[2]q, key_file: %[2]q}\n",
		filepath.Join(s.certs, "ca.crt"), filepath.Join(s.certs, "client-admin.pem"))
	rules := regexp.MustCompile(`(?m)^ +for: .*\n`).ReplaceAllString(deployed(t, "alerts.yml"), "")
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(rules), 0o600))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := prometheus{t, listener.Addr().String()}
	must(t, listener.Close())
	server := exec.CommandContext(t.Context(), "prometheus", "--config.file", filepath.Join(dir, "prometheus.yml"),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", p.address, "--log.level", "error")
	server.Stderr = t.Output()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it has been killed
	return p
}

func (p prometheus) get(path string, data any) error {
	response, err := http.Get("http://" + p.address + "/api/v1/" + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == "" {
		return err
	}
	return fmt.Errorf("%s: %s", path, answer.Error)
}

// await waits until a query gives a number.
func (p prometheus) await(query string) {
	p.t.Helper()
	eventually(p.t, func() error {
		var data struct{ Result []struct{ Value [2]any } }
		err := p.get("query?query="+url.QueryEscape(query), &data)
		for _, series := range data.Result {
			if series.Value[1] != "NaN" {
				return nil
			}
		}
		return fmt.Errorf("%s gives nothing: %w", query, err)
	})
}

// awaitAlerts waits until every rule has been evaluated with no error, and these fire, in the file's order.
// Those that look back for minutes are left out: here, with no wait, the cluster's start sets them off.
func (p prometheus) awaitAlerts(want string) {
	p.t.Helper()
	eventually(p.t, func() error {
		var data struct {
			Groups []struct {
				Rules []struct{ Name, Query, State, Health, LastError string }
			}
		}
		if err := p.get("rules", &data); err != nil || len(data.Groups) != 1 {
			return fmt.Errorf("there are no rules: %w", err)
		}
		var firing []string
		for _, rule := range data.Groups[0].Rules {
			if rule.Health != "ok" {
				return fmt.Errorf("%+v", rule)
			} else if rule.State == "firing" && !strings.Contains(rule.Query, "m]") && !strings.Contains(rule.Query, "h]") {
				firing = append(firing, strings.TrimPrefix(rule.Name, "Quorlog"))
			}
		}
		if got := strings.Join(firing, " "); got != want {
			return fmt.Errorf("the alerts are %q, want %q", got, want)
		}
		return nil
	})
}

func TestTheDashboardAndTheAlertsOnASecuredCluster(t *testing.T) {
	t.Parallel()
	s := openShop(t, broker.ClusterConfig{
		Certs: securetest.Dir(t, 3, "admin"), Topics: []broker.Topic{{Name: "keyed", Configs: map[string]string{"cleanup.policy": "compact"}}},
	})
	if s.connect().ProduceSync(t.Context(), &kgo.Record{Topic: "keyed"}).FirstErr() == nil {
		t.Fatal("there is no error for the dashboard to show")
	}
	p := startPrometheus(t, s)
	p.await("sum(up) == 3")

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(deployed(t, "dashboard.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			p.await(strings.NewReplacer("$job", "quorlog", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	// A rule with a misspelt metric or label would be healthy, pass a case with the same slip, and never fire.
	for _, selector := range append(regexp.MustCompile(`quorlog_\w+`).FindAllString(deployed(t, "alerts.yml"), -1), alertInputs()...) {
		p.await(selector)
	}

	p.awaitAlerts("CertificateEndsSoon") // a test's lasts a day
	s.Isolate(3)
	p.awaitAlerts("NodeCutOff PartitionsUnderReplicated CertificateEndsSoon")
	must(t, s.Stop(3))
	p.awaitAlerts("NodeDown PartitionsUnderReplicated CertificateEndsSoon")
	must(t, s.Stop(2))
	p.awaitAlerts("NodeDown ControllerHasNoLeader PartitionsHaveNoLeader CertificateEndsSoon")
}
