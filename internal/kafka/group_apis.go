package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// A GroupBackend is the part of a Backend that serves consumer groups.
type GroupBackend interface{}

func groupAPIs() []api {
	return []api{
		newAPI(kmsg.FindCoordinator, 0, 4, maxRequestBytes, inTurn((*connection).findCoordinator)),
	}
}
