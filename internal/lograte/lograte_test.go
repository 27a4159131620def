package lograte

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatsAndFloodsAreCountedAndHideNoOtherMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		log := New(slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		}})), 2)
		for _, user := range []string{"ann", "ann", "ann", "bob", "eve"} {
			log.Info("refused", "user", user)
		}
		log.Warn("full")
		time.Sleep(time.Minute)
		log.Info("refused", "user", "ann")
		want := "level=INFO msg=refused user=ann\nlevel=INFO msg=refused user=bob\nlevel=WARN msg=full\nlevel=INFO msg=refused user=ann omitted_before=3\n"
		if text.String() != want {
			t.Errorf("the log is:\n%s", &text)
		}
	})
}
