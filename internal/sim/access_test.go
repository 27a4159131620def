package sim_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
)

func TestNodeThatRestartsAloneHasEveryChangeOfAccessThatItActedOn(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.RunFor(time.Second)
		for _, n := range s.Nodes() {
			revision := n.Controller().Policy().Revision()
			request := access.Request{ID: [16]byte{byte(n.ID)}, Base: revision}
			s.Node(1).Do(func(e *engine.Engine) {
				e.Ask(controller.Request{Access: &request}, time.Minute, func(json.RawMessage, error) {})
			})
			s.Await("the change", time.Minute, func() bool { return n.Controller().Policy().Revision() > revision })
			for _, each := range s.Nodes() {
				each.CutPower()
			}
			n.Start()
			s.Await("the replay", time.Minute, n.Engine().Ready)
			s.want("the revision", n.Controller().Policy().Revision(), revision+1)
			s.StartAll()
			s.RunFor(5 * time.Second)
		}
	})
}
