package store

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

func TestAScratchNoticesDamageAndLeavesNothing(t *testing.T) {
	n := startNode(t, tiny)
	scratch := n.NewScratch(1)
	tape := scratch.NewTape(5)
	for _, item := range []string{"ab", "cd", "ef", "longer than a chunk", "g"} {
		tape.Append([]byte(item))
	}
	read := func() string { return string(bytes.Join(slices.Collect(tape.Chunks()), []byte("|"))) }
	if got := read(); got != "abcd|ef|longer than a chunk|g" || scratch.Err() != nil {
		t.Errorf("read %q, %v", got, scratch.Err())
	}
	if err := scratch.file.Sync(); err != nil || !n.fs.FlipBit(scratch.id.String(), 3) {
		t.Fatal("cannot damage the file", err)
	}
	if got := read(); got != "" || !errors.Is(scratch.Err(), errChecksum) {
		t.Errorf("read %q, %v from a damaged file", got, scratch.Err())
	}
	scratch.Remove()
	if names, _ := n.fs.List(); slices.Contains(names, scratch.id.String()) {
		t.Errorf("the directory still holds %v", names)
	}
}
