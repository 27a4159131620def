package engine

import (
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

func TestASnapshotThatCannotBeReadIsNoNewerFormat(t *testing.T) {
	const whole = `{"version":1,"groups":{}}`
	for _, readable := range []string{"", whole[:10], whole} {
		d := newDirectoryMachine(&Engine{options: Options{Version: LatestVersion}})
		_, err := d.Restore(raft.Position{}, io.MultiReader(strings.NewReader(readable), iotest.ErrReader(syscall.EMFILE)))
		if !errors.Is(err, syscall.EMFILE) || errors.Is(err, wire.ErrNewerFormat) {
			t.Errorf("after %q: %v", readable, err)
		}
	}
}
