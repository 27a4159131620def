package differential

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func traceOf(responses ...kmsg.Response) []exchange {
	s := &session{recording: &recording{standIns: standIns{prefix: "play0001-", seen: map[string][]any{}}}}
	for _, response := range responses {
		s.record("step", response.RequestKind(), response)
	}
	return s.trace
}

func playOf(kafka, quorlog kmsg.Response) []*play {
	return []*play{{script: script{name: "case"}, kafka: traceOf(kafka), quorlog: traceOf(quorlog)}}
}

func offsets(partitions ...kmsg.ListOffsetsResponseTopicPartition) kmsg.Response {
	return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Topic: "play0001-t", Partitions: partitions}}}
}

func wantFaults(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnyFieldThatDiffersIsAFaultUnlessItIsAllowed(t *testing.T) {
	type partition = kmsg.ListOffsetsResponseTopicPartition
	same := playOf(offsets(partition{LeaderEpoch: 0}, partition{Partition: 1}), offsets(partition{Partition: 1, LeaderEpoch: 4}, partition{LeaderEpoch: 4}))
	wantFaults(t, unexcused(same, nil))
	wantFaults(t, unexcused(same, map[string][]string{"Offsets": {`\.Offset:`}}), `"Offsets" no longer occurs`)

	other := playOf(offsets(partition{Offset: 1}), offsets(partition{Offset: 2, LeaderEpoch: -1}))
	wantFaults(t, unexcused(other, nil), "LeaderEpoch: Kafka leader epoch #1, Quorlog -1", "ListOffsets, case, step: .Topics[t].Partitions[0].Offset: Kafka 1, Quorlog 2")
	wantFaults(t, unexcused(other, map[string][]string{"Offsets": {`.*\.Offset: Kafka 1, Quorlog 2`}}), "LeaderEpoch")
	wantFaults(t, unexcused(other, map[string][]string{"Step": {`ListOffsets, case, step:`}}), `"Step" no longer occurs`, "LeaderEpoch", "Offset")
}

func TestAnErrorMayBeWordedOtherwiseButNotLeftUnexplained(t *testing.T) {
	refusal := func(message *string) kmsg.Response {
		return &kmsg.DescribeACLsResponse{ErrorCode: 42, ErrorMessage: message}
	}
	wantFaults(t, unexcused(playOf(refusal(new("no")), refusal(new("never"))), nil))
	wantFaults(t, unexcused(playOf(refusal(nil), refusal(new("never"))), nil))
	wantFaults(t, unexcused(playOf(refusal(new("no")), refusal(nil)), nil), "Kafka some text, Quorlog no text")
}

func TestAClosedConnectionIsComparedWithAnErrorAtAnyDepth(t *testing.T) {
	for code, want := range map[int16]string{0: "Quorlog present", 42: "Quorlog INVALID_REQUEST"} {
		plays := playOf(offsets(), offsets(kmsg.ListOffsetsResponseTopicPartition{ErrorCode: code}))
		plays[0].kafka[0].answer = &field{value: "closes the connection"}
		wantFaults(t, unexcused(plays, nil), "answer: Kafka closes the connection, "+want)
	}
}

func TestEachVersionNeedsARequestThatIsAcceptedAndOneThatIsRefused(t *testing.T) {
	plays := []*play{{kafka: traceOf(&kmsg.HeartbeatResponse{}, &kmsg.HeartbeatResponse{ErrorCode: 25}, &kmsg.HeartbeatResponse{Version: 1})}}
	wantFaults(t, unexercised(plays, versions{kmsg.Heartbeat: {MaxVersion: 2}}), "refuses in version 1", "accepts in version 2", "refuses in version 2")
}

func TestTheDocsListJustTheAllowedDifferences(t *testing.T) {
	wantFaults(t, undocumented(map[string][]string{"New": {"."}}, docsHeading+"| **Old** | |\n"), `"Old", which the test does not know`, `"New" is not in the docs`)
	docs, err := os.ReadFile("../../docs/kafka.md")
	if err != nil {
		t.Fatal(err)
	}
	wantFaults(t, undocumented(allowances, string(docs)))
}
