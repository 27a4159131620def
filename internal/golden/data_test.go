package golden

import (
	"archive/zip"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/partition"
)

// The broker's data is written in two like rounds, and each name begins with its
// round. A start finds the first round's state in snapshots, and replays the second.
const saved, logged = "saved", "logged"

var rounds = []string{saved, logged}

func TestMain(m *testing.M) {
	partition.DefaultLimits.ProducerExpiryMs = math.MaxInt64 / 4 // The stored producers have been idle since their release.
	m.Run()
}

// A version is a directory of testdata.
type version int

func (v version) path(name string) string {
	return filepath.Join("testdata", strconv.Itoa(int(v)), name)
}

func latest() (v version) {
	for exists((v + 1).path("")) {
		v++
	}
	return v
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// unpack returns a new copy of one of a version's directories.
func (v version) unpack(t *testing.T, name string) string {
	archive := must(zip.OpenReader(v.path("data.zip")))(t)
	defer archive.Close()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, must(fs.Sub(archive, name))(t)))
	return dir
}

func eachVersion(t *testing.T, name string, test func(t *testing.T, dir string)) {
	t.Parallel()
	for v := range max(latest(), 1) {
		t.Run(strconv.Itoa(int(v+1)), func(t *testing.T) { test(t, (v+1).unpack(t, name)) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, wanted)
	}
}

const patience = 40 * time.Second

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
