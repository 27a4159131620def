package operator

import (
	"testing"

	"github.com/quorlog/quorlog/internal/event"
)

func TestAHiddenTopicIsNotNamedInTheCauseOfAStop(t *testing.T) {
	testimony := Testimony{Events: []event.Event{{Detail: `group "pay.roll/12" failed, after orders/0`}}}
	testimony.Hide(func(topic string) bool { return topic == "pay.roll" })
	if got, want := testimony.Events[0].Detail, `group "(hidden)" failed, after orders/0`; got != want {
		t.Errorf("the detail is %q, want %q", got, want)
	}
}
