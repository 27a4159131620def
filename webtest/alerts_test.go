package webtest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// An alertCase is a course of events in which an alert fires once, among series that come close and must not set it off.
type alertCase struct {
	// series have a value for each minute, in promtool's notation.
	series           map[string]string
	quietAt, firesAt string
	// labels are NAME=VALUE, with spaces between. The job is always quorlog.
	labels, summary string
}

var alertCases = map[string]alertCase{
	"QuorlogNodeDown": {map[string]string{
		`up{job="quorlog",instance="a"}`: "1 1 0x9",
		`up{job="quorlog",instance="b"}`: "1 1 0 1x9",
		`up{job="another",instance="c"}`: "0x9",
	}, "2m30s", "3m", "severity=warning instance=a", "a cannot be scraped"},

	"QuorlogNodeCutOff": {map[string]string{
		`quorlog_controller_has_leader{job="quorlog",node="1"}`:   "1 1 0x9",
		`quorlog_controller_has_leader{job="quorlog",node="2"}`:   "1x9",
		`quorlog_controller_has_leader{job="quorlog-b",node="1"}`: "0x9",
	}, "2m30s", "3m", "severity=warning node=1", "Node 1 runs, and cannot reach the controller"},

	"QuorlogControllerHasNoLeader": {map[string]string{
		`quorlog_controller_has_leader{job="quorlog",node="1"}`:   "0x9",
		`quorlog_controller_has_leader{job="quorlog",node="2"}`:   "1 1 0x9",
		`quorlog_controller_has_leader{job="quorlog-b",node="1"}`: "1x9",
	}, "2m", "2m30s", "severity=critical", "The controller has no leader"},

	"QuorlogPartitionsHaveNoLeader": {map[string]string{
		`quorlog_partitions_leaderless{job="quorlog",node="1"}`: "9x9",
		`quorlog_partitions_leaderless{job="quorlog",node="2"}`: "0 0 4x9",
	}, "2m", "2m30s", "severity=critical", "Partitions with no leader: 4"},

	"QuorlogPartitionsUnderReplicated": {map[string]string{
		`quorlog_partitions_under_replicated{job="quorlog",node="1"}`: "0x9",
		`quorlog_partitions_under_replicated{job="quorlog",node="2"}`: "0 0 3x9",
	}, "6m30s", "7m", "severity=warning", "Partitions with too few replicas in sync: 3"},

	"QuorlogDataDamaged": {map[string]string{
		`quorlog_replicas_damaged{job="quorlog",node="1"}`: "0 0 1x9",
		`quorlog_replicas_damaged{job="quorlog",node="2"}`: "0 1 1 0x9",
	}, "6m30s", "7m", "severity=critical node=1", "Node 1 has damaged replicas that it could not repair"},

	"QuorlogDataRepaired": {map[string]string{
		`quorlog_repairs_total{job="quorlog",instance="a",node="1"}`: "0 0 1x9",
		`quorlog_repairs_total{job="quorlog",instance="b",node="2"}`: "3 0x9",
	}, "1m30s", "2m", "severity=warning instance=a node=1", "Node 1 has repaired damaged data from other replicas"},

	"QuorlogDataRepaired/before the first scrape": {map[string]string{
		`quorlog_repairs_total{job="quorlog",instance="a",node="1"}`: "_ _ 1x9",
		`process_start_time_seconds{job="quorlog",instance="a"}`:     "_ _ 110x9",
		`quorlog_repairs_total{job="quorlog",instance="b",node="2"}`: "1x9",
		`process_start_time_seconds{job="quorlog",instance="b"}`:     "-7200x9",
	}, "1m30s", "2m", "severity=warning instance=a node=1", "Node 1 has repaired damaged data from other replicas"},

	"QuorlogDiskFull": {map[string]string{
		`quorlog_disk_full{job="quorlog",node="1"}`: "0 0 1x9",
		`quorlog_disk_full{job="quorlog",node="2"}`: "0x9",
	}, "2m", "2m30s", "severity=critical node=1", "Node 1's disk is too full to take records"},

	"QuorlogDiskFilling": {map[string]string{
		`quorlog_disk_free_bytes{job="quorlog",node="1"}`: "260-1x30",
		`quorlog_disk_free_bytes{job="quorlog",node="2"}`: "100x30",
		`quorlog_disk_free_bytes{job="quorlog",node="3"}`: "900-5x30",
		`quorlog_disk_size_bytes{job="quorlog",node="1"}`: "1000x30",
		`quorlog_disk_size_bytes{job="quorlog",node="2"}`: "1000x30",
		`quorlog_disk_size_bytes{job="quorlog",node="3"}`: "1000x30",
	}, "25m30s", "26m", "severity=warning node=1", "Node 1's disk will be full within six hours"},

	"QuorlogElectionsGoOn": {map[string]string{
		`quorlog_elections_won_total{job="quorlog",node="1"}`:   "0+1x15 15x20",
		`quorlog_elections_won_total{job="quorlog",node="2"}`:   "0x15 1+1x20",
		`quorlog_elections_won_total{job="quorlog-b",node="1"}`: "0 500x35",
	}, "30m30s", "31m", "severity=warning", "Leaders have kept changing for half an hour"},

	"QuorlogProducesAreSlow": {map[string]string{
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="1",api="Produce",le="1.024"}`: "0+980x15",
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="1",api="Produce",le="+Inf"}`:  "0+1000x15",
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="2",api="Produce",le="0.512"}`: "0+995x15",
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="2",api="Produce",le="2.048"}`: "0+1000x15",
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="2",api="Produce",le="+Inf"}`:  "0+1000x15",
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="2",api="Fetch",le="2.048"}`:   "0x15",
		`quorlog_request_duration_seconds_bucket{job="quorlog",node="2",api="Fetch",le="+Inf"}`:    "0+1000x15",
	}, "10m30s", "11m", "severity=warning node=1", "One produce in a hundred takes over a second on node 1"},

	"QuorlogConsumerFallsBehind": {map[string]string{
		`quorlog_consumer_lag_records{job="quorlog",node="1",group="billing",topic="orders"}`: "20000+1000x20",
		`quorlog_consumer_lag_records{job="quorlog",node="1",group="gaining",topic="orders"}`: "90000-1000x20",
		`quorlog_consumer_lag_records{job="quorlog",node="1",group="close",topic="orders"}`:   "0+10x20",
		`quorlog_consumer_lag_records{job="quorlog",node="1"}`:                                "20000+1000x20",
	}, "15m30s", "16m", "severity=warning group=billing topic=orders", "Group billing is 36k records behind on orders, and losing ground"},

	"QuorlogCertificateEndsSoon": {map[string]string{
		`quorlog_certificate_expiry_timestamp_seconds{job="quorlog",node="1"}`: "1209750x9", // 14 days and 150 s
		`quorlog_certificate_expiry_timestamp_seconds{job="quorlog",node="2"}`: "31536000x9",
	}, "2m30s", "3m", "severity=warning node=1", "Node 1's certificate ends in 13d 23h 59m 30s"},
}

// unitTest returns the case in the form that "promtool test rules" reads.
func (c alertCase) unitTest(rules, alert, description string) any {
	type object = map[string]any
	var series []object
	for name, values := range c.series {
		series = append(series, object{"series": name, "values": values})
	}
	labels := object{"job": "quorlog"}
	for pair := range strings.FieldsSeq(c.labels) {
		name, value, _ := strings.Cut(pair, "=")
		labels[name] = value
	}
	fired := object{"exp_labels": labels, "exp_annotations": object{"summary": c.summary, "description": description}}
	return object{"rule_files": []string{rules}, "evaluation_interval": "30s", "tests": []object{{
		"interval": "1m", "input_series": series,
		"alert_rule_test": []object{
			{"alertname": alert, "eval_time": c.quietAt},
			{"alertname": alert, "eval_time": c.firesAt, "exp_alerts": []object{fired}},
		},
	}}}
}

func TestEachAlertFiresWhenItShouldAndNoSooner(t *testing.T) {
	t.Parallel()
	rules, err := filepath.Abs("../deploy/alerts.yml")
	must(t, err)
	descriptions := map[string]string{}
	for _, rule := range regexp.MustCompile(`(?s)- alert: (\w+).*?description: ([^\n]*)`).FindAllStringSubmatch(deployed(t, "alerts.yml"), -1) {
		if descriptions[rule[1]] = rule[2]; alertCases[rule[1]].series == nil {
			t.Errorf("%s has no case", rule[1])
		}
	}
	for name, c := range alertCases {
		t.Run(name, func(t *testing.T) {
			alert, _, _ := strings.Cut(name, "/")
			content, err := json.Marshal(c.unitTest(rules, alert, descriptions[alert])) // JSON is YAML too
			must(t, err)
			file := filepath.Join(t.TempDir(), "test.yml")
			must(t, os.WriteFile(file, content, 0o600))
			if output, err := exec.Command("promtool", "test", "rules", file).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}

// alertInputs returns, for each series of the cases, a selector for any with its name and its labels.
func alertInputs() (selectors []string) {
	labelValue := regexp.MustCompile(`="[^"]*"`)
	for _, c := range alertCases {
		for series := range c.series {
			selectors = append(selectors, labelValue.ReplaceAllString(series, `!=""`))
		}
	}
	return selectors
}
