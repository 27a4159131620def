package golden

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

var write = flag.Bool("write", false, "write the data of this release's format, which must have none yet")

func currentVersion(t *testing.T) version {
	dir := t.TempDir()
	check(t, must(quorlog.Open(quorlog.Config{ID: 1, Dir: dir}))(t).Close())
	inspection := must(store.Inspect(vfs.ReadOnly(dir)))(t)
	defer inspection.Close()
	return version(inspection.Version)
}

// It is not parallel, so the other tests check what it writes.
func TestThisVersionHasData(t *testing.T) {
	v := currentVersion(t)
	switch {
	case *write && exists(v.path("")):
		t.Fatalf("%s exists, and released data is never replaced: raise the format's version. If no release has that version yet, remove the directory first", v.path(""))
	case *write:
		writeVersion(t, v)
	}
	if latest() != v {
		t.Fatalf("the format is at version %d, and the data at %d: run 'go test ./internal/golden -write'", v, latest())
	}
}

// writeVersion makes an archive, since a journal is mostly zeros, and git may change a file that looks like text.
func writeVersion(t *testing.T, v version) {
	dir := t.TempDir()
	writeBroker(t, filepath.Join(dir, "broker"), filepath.Join(dir, "backup"))
	writeSurvivor(t, filepath.Join(dir, "survivor"))
	writeLibrary(t, filepath.Join(dir, "library"))
	writeCrashed(t, filepath.Join(dir, "crashed"))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	names := strings.Join(currentNames(t), "\n") + "\n"
	check(t, os.MkdirAll(v.path(""), 0o750))
	check(t, os.WriteFile(v.path("data.zip"), packed.Bytes(), 0o600))
	check(t, os.WriteFile(v.path("names.txt"), []byte(names), 0o600))
}
