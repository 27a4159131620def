package memory

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestABrokersBoundsFitItsBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		total := rapid.Int64Range(MinBrokerBytes, 16<<30).Draw(t, "budget")
		p, err := ForBroker(total)
		sum := p.Replicas + int64(p.Cache+4*p.Backlog+p.Window+2*p.Inbox+p.Tails+2*p.Request+p.Arrivals+p.Requests+p.Responses) +
			int64(p.Connections) + int64(p.Inflaters+2*p.Rewrite+p.ReadAhead+p.Gathered+p.Sessions+p.Producers) + 6*int64(p.Groups+3*p.Transactions)
		if err != nil || sum+brokerFixedBytes > total-total/garbageShare {
			t.Fatalf("the bounds add up to %d: %v", sum, err)
		}
		if p.Request < 4*mib || p.Backlog < 2*mib {
			t.Fatalf("%+v has no room for the requests that clients send by default", p)
		}
	})
}

func TestALargeBudgetReachesEveryCeiling(t *testing.T) {
	for _, total := range []int64{8 << 30, math.MaxInt64} {
		p, _ := ForBroker(total)
		if p.TotalBytes, p.Proposals = Ample().TotalBytes, Ample().Proposals; p != Ample() {
			t.Errorf("with %d bytes, got %+v, want %+v", total, p, Ample())
		}
	}
}

func TestTooSmallABudgetIsRefusedButTheDefaultNever(t *testing.T) {
	for total, refused := range map[int64]bool{-1: true, 512: true, 0: false, MinBrokerBytes: false} {
		_, broker := ForBroker(total)
		_, library := ForLibrary(total)
		if (broker != nil) != refused || (library != nil) != refused {
			t.Errorf("%d bytes give %v and %v", total, broker, library)
		}
	}
	if p, _ := ForLibrary(MinLibraryBytes); p.Proposals < 16*mib+kib {
		t.Errorf("the largest command does not fit in %d bytes", p.Proposals)
	}
}
