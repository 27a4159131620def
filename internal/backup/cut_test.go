package backup

import (
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/operator"
)

func TestATopicThatIsDeletedBeforeItIsPinnedHoldsUpNoOther(t *testing.T) {
	running, err := broker.Start(broker.ClusterConfig{Topics: []broker.Topic{{Name: "gone", Partitions: 1}, {Name: "kept", Partitions: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	defer running.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(running.Addrs()...), operator.Versions())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	c := &cluster{client: client, patience: time.Minute}
	catalog, err := ask(t.Context(), c, operator.ExportCatalog, operator.None{})
	if err == nil {
		err = client.ProduceSync(t.Context(), &kgo.Record{Topic: "kept"}).FirstErr()
	}
	if err == nil {
		_, err = kadm.NewClient(client).DeleteTopic(t.Context(), "gone")
	}
	if err != nil {
		t.Fatal(err)
	}
	got, err := c.pin(t.Context(), catalog.Topics)
	if want := (pins{{TopicID: catalog.Topics[1].ID}: {stable: 1, end: 1}}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
