package service

import (
	"testing"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/operator"
)

func TestALossKeepsItsNameWhenItIsAcknowledgedByOneWhoMayNotSeeIt(t *testing.T) {
	n, name := startNode(t, 1), testTopic.Name+"/0"
	loss := controller.Loss{Name: operator.HiddenName, From: 2, End: 5}
	n.inTurn(func() {
		record, _ := n.engine.Directory().Group(name)
		loss.Group = record.ID
	})
	if _, err := n.AcknowledgeLosses(t.Context(), operator.Losses{Losses: []controller.Loss{loss}}); err != nil {
		t.Fatal(err)
	}
	testimony, err := n.Testify(t.Context(), operator.Inquiry{Replicas: true})
	if err != nil || len(testimony.Losses) != 1 || testimony.Losses[0].Name != name {
		t.Errorf("the losses are %+v (%v), want one of %s", testimony.Losses, err, name)
	}
}
