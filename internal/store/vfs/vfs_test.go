package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// sectors returns a sector for each letter of text, filled with it.
func sectors(fsys FS, text string) []byte {
	size := fsys.SectorBytes()
	b := Buffer(len(text) * size)
	for i := range b {
		b[i] = text[i/size]
	}
	return b
}

// letters returns the first byte of each sector of a file, with "0" for zeros, or "absent".
func letters(m *Memory, name string) string {
	dir := must(m.Clone().Lock())
	file, err := dir.Open(name)
	if err != nil {
		return "absent"
	}
	b := Buffer(int(must(file.Size())))
	must(file.ReadAt(b, 0))
	var text strings.Builder
	for sector := range slices.Chunk(b, memorySectorBytes) {
		text.WriteByte(max(sector[0], '0'))
	}
	return text.String()
}

// syncedFile returns a Memory whose file "f" durably holds text.
func syncedFile(text string) (*Memory, Dir, File) {
	m := NewMemory()
	dir := must(m.Lock())
	file := must(dir.Create("f"))
	must(file.WriteAt(sectors(m, text), 0))
	check(errors.Join(file.Sync(), dir.Sync()))
	return m, dir, file
}

func outcomes(m *Memory, describe func(*Memory) string) []string {
	seen, rng := map[string]bool{}, rand.New(rand.NewPCG(1, 1))
	for range 500 {
		clone := m.Clone()
		clone.Crash(rng)
		seen[describe(clone)] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestBothFileSystemsBehaveAlike(t *testing.T) {
	for _, fsys := range []FS{NewMemory(), OS(filepath.Join(t.TempDir(), "new", "data"))} {
		dir := must(fsys.Lock())
		if _, err := fsys.Lock(); !errors.Is(err, ErrLocked) {
			t.Errorf("%s: second lock: %v", fsys, err)
		}
		file := must(dir.Create("a"))
		must(file.WriteAt(sectors(fsys, "x"), int64(fsys.SectorBytes())))
		check(errors.Join(file.Sync(), file.Close(), dir.Rename("a", "b"), dir.Sync()))

		file = must(dir.Open("b"))
		b := sectors(fsys, "???")
		if n, err := file.ReadAt(b, 0); !errors.Is(err, io.EOF) || !bytes.Equal(b[:n], sectors(fsys, "\x00x")) || must(file.Size()) != int64(n) {
			t.Errorf("%s: read %d bytes and %v", fsys, n, err)
		}
		check(errors.Join(file.Close(), dir.Remove("b")))
		for _, name := range []string{"a", "b"} {
			if _, err := dir.Open(name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: opening %s: %v", fsys, name, err)
			}
		}
		check(dir.Close())
		check(must(fsys.Lock()).Close())
	}
}

func TestOnlyTheOwnerCanReadTheData(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	dir := must(OS(path).Lock())
	check(errors.Join(must(dir.Create("f")).Close(), dir.Close()))
	for _, name := range []string{".", "f", LockName} {
		if mode := must(os.Stat(filepath.Join(path, name))).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
}

func TestCrashKeepsAnySubsetOfUnsyncedSectors(t *testing.T) {
	m, _, file := syncedFile("ab")
	must(file.WriteAt(sectors(m, "XY"), memorySectorBytes))
	got := outcomes(m, func(m *Memory) string { return letters(m, "f") })
	if want := []string{"aX", "aX0", "aXY", "ab", "ab0", "abY"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	m.Crash(nil)
	if _, err := file.Size(); letters(m, "f") != "ab" || !errors.Is(err, ErrCrashed) {
		t.Fatalf("got %s, and %v from the old handle", letters(m, "f"), err)
	}
}

func TestCrashKeepsAnySubsetOfUnsyncedNames(t *testing.T) {
	m, dir, _ := syncedFile("a")
	must(dir.Create("new"))
	check(dir.Rename("f", "g"))
	got := outcomes(m, func(m *Memory) string { return strings.Join(must(m.List()), " ") })
	if want := []string{"f", "f new", "g", "g new"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestKillKeepsTheCacheAndMakesNothingDurable(t *testing.T) {
	m, dir, file := syncedFile("a")
	must(file.WriteAt(sectors(m, "X"), 0))
	m.Kill()
	must(m.Lock())
	if err := dir.Remove("f"); letters(m, "f") != "X" || !errors.Is(err, ErrCrashed) {
		t.Fatalf("got %s, and %v from the old handle", letters(m, "f"), err)
	}
	if m.Crash(nil); letters(m, "f") != "a" {
		t.Fatalf("got %s", letters(m, "f"))
	}
}

func TestFailedSyncForgetsDirtyPages(t *testing.T) {
	m, _, file := syncedFile("a")
	must(file.WriteAt(sectors(m, "XY"), 0))
	m.SetHook(func(Op) error { return syscall.EIO })
	err := file.Sync()
	m.SetHook(nil)
	if check(file.Sync()); !errors.Is(err, syscall.EIO) || letters(m, "f") != "a" {
		t.Fatalf("got %v and %s", err, letters(m, "f"))
	}
}

func TestWriteStopsAtTheCapacity(t *testing.T) {
	m, _, file := syncedFile("ab")
	m.SetCapacity(3 * memorySectorBytes)
	if _, err := file.WriteAt(sectors(m, "WXYZ"), 0); !errors.Is(err, syscall.ENOSPC) || letters(m, "f") != "WXY" {
		t.Fatalf("got %v and %s", err, letters(m, "f"))
	}
}

func TestFlippedBitLastsAndStaysOutOfClones(t *testing.T) {
	m, _, _ := syncedFile("bb")
	clone := m.Clone()
	flipped := m.FlipBit("f", 8*memorySectorBytes)
	if m.Crash(nil); !flipped || letters(m, "f") != "bc" || letters(clone, "f") != "bb" || m.FlipBit("f", 16*memorySectorBytes) {
		t.Fatalf("got %s, and %s in the clone", letters(m, "f"), letters(clone, "f"))
	}
}
