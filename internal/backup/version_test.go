package backup

import (
	"bytes"
	"errors"
	"testing"

	"github.com/quorlog/quorlog/internal/wire"
)

func TestUnknownFrameOrFieldIsNotPassedOver(t *testing.T) {
	for old, later := range map[string]string{`"start"`: `"begin"`, "O\x00\x00\x00": "X\x00\x00\x00"} {
		content := bytes.Replace(sampleBackup(t), []byte(old), []byte(later), 1)
		reseal(content)
		if _, err := scanFrom(t.Context(), "it", bytes.NewReader(content), visitor{}); !errors.Is(err, wire.ErrNewerFormat) {
			t.Errorf("with %q: %v", later, err)
		}
	}
}
