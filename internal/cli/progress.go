package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// A progress notes how a long command is getting on, at most once a second and only when there is news.
type progress struct {
	cmd  *cobra.Command
	at   time.Time
	last string
}

func newProgress(cmd *cobra.Command) *progress { return &progress{cmd: cmd, at: time.Now()} }

func (p *progress) note(format string, args ...any) {
	if time.Since(p.at) < time.Second {
		return
	}
	if text := fmt.Sprintf(format, args...); text != p.last {
		p.at, p.last = time.Now(), text
		note(p.cmd, "%s", text)
	}
}
