package cli

import (
	"strings"
	"testing"

	"github.com/quorlog/quorlog/broker"
)

func (u user) wantConfigs(topic, want string) {
	u.t.Helper()
	if _, got, _ := strings.Cut(u.run("topic describe", topic).succeeds().stdout, "SOURCE\n"); strings.Join(strings.Fields(got), " ") != want {
		u.t.Errorf("got configs\n%swant %s", got, want)
	}
}

func TestConfigsAreSetShownAndReset(t *testing.T) {
	u := newUser(t, 1)
	u.run("topic create t -c cleanup.policy=compact,delete --config segment.ms=5").succeeds()
	u.wantConfigs("t", "cleanup.policy compact,delete topic retention.ms 604800000 default segment.ms 5 topic")
	u.run("topic defaults -c log.retention.ms=-1 -c num.partitions=3 --json").
		prints(`[{"name":"log.retention.ms","value":"-1","source":"cluster"},{"name":"num.partitions","value":"3","source":"cluster"}]` + "\n")
	u.run("topic alter t --reset segment.ms -c cleanup.policy=compact --partitions 2").
		prints("altered topic t, which has 2 partitions and 1 replica\n").notes("another partition")
	const altered = "cleanup.policy compact topic retention.ms -1 cluster"
	u.wantConfigs("t", altered)
	u.run("topic alter t --partitions 2").succeeds()

	for command, want := range map[string]string{
		"topic alter t":                                    "nothing to change",
		"topic alter t -c segment.ms":                      "is not NAME=VALUE",
		"topic alter t -c segment.ms=1 --reset segment.ms": "given twice",
		"topic alter t --reset retention":                  `no config "retention"`,
		"topic alter t --partitions 1 -c segment.ms=1":     "can only grow",
		"topic alter t --partitions 3 -c segment.ms=1d":    "whole number",
		"topic alter missing -c segment.ms=1":              "does not exist",
		"topic create u -c remote.storage.enable=true":     "no tiered storage",
		"topic defaults -c retention.ms=1":                 "called log.retention.ms",
		"topic defaults --reset retention.ms":              `no config "retention.ms"`,
	} {
		u.run(command).fails(want)
	}
	u.wantConfigs("t", altered)
	u.run("topic create u").prints("created topic u with 3 partitions and 1 replica\n")
	u.run("topic list --json").prints(`[{"topic":"t","partitions":2,"replicas":1},{"topic":"u","partitions":3,"replicas":1}]` + "\n")
	u.run("topic defaults --reset log.retention.ms --reset num.partitions").prints("CONFIG  VALUE  SOURCE\n")
	if all := u.run("topic describe t --all-configs --json").succeeds().stdout; !strings.Contains(all, `{"name":"segment.ms","value":"604800000","source":"default"}`) {
		t.Errorf("got %s", all)
	}
}

func TestTrimKeepsWhatConsumeWouldPrint(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 2}, broker.Topic{Name: "keyed", Configs: map[string]string{"cleanup.policy": "compact"}})
	u.pipe("a\nb\nc\nd\n", "produce t -p 0").succeeds()
	u.pipe("x\ny\n", "produce t -p 1").succeeds()
	for command, want := range map[string]string{
		"topic trim t":                    "--before",
		"topic trim t --before soon":      "is not start, end",
		"topic trim t --before 1":         "choose one with --partition",
		"topic trim t --before 3 -p 1":    "past the end",
		"topic trim t --before end -p 2":  "no partition 2",
		"topic trim keyed --before end":   "only compact",
		"topic trim missing --before end": "does not exist",
	} {
		u.run(command).fails(want)
	}
	u.run("topic trim t --before 1h").prints("PARTITION  START\n0          0\n1          0\n")
	u.run("topic trim t --before 1 -p 0 --json").prints(`[{"partition":0,"start_offset":1}]` + "\n")
	u.run("consume t -p 0").prints("b\nc\nd\n")
	u.run("topic trim t --before -2").prints("PARTITION  START\n0          2\n1          0\n")
	u.run("topic trim t --before end").prints("PARTITION  START\n0          4\n1          2\n")
	u.run("consume t").prints("")
}
