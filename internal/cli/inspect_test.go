package cli

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/broker"
)

func filesIn(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	files := map[string][]byte{}
	for _, entry := range entries {
		if err == nil {
			files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// inspectCopy inspects a read-only copy of some files, which must stay as they are.
func inspectCopy(t *testing.T, files map[string][]byte) (report directoryReport, text outcome) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o400); err != nil {
			t.Fatal(err)
		}
	}
	if err := json.Unmarshal([]byte(invoke(t.Context(), t, nil, "inspect", dir, "--json").stdout), &report); err != nil {
		t.Fatal(err)
	}
	text = invoke(t.Context(), t, nil, "inspect", dir)
	if !maps.EqualFunc(files, filesIn(t, dir), bytes.Equal) {
		t.Error("the directory has changed")
	}
	return report, text
}

func (o outcome) shows(phrases ...string) outcome {
	o.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.stdout, phrase) {
			o.t.Errorf("want %q in\n%s", phrase, o.stdout)
		}
	}
	return o
}

func TestInspectNamesWhatANodeHoldsAndHasLost(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	cluster, err := broker.Start(broker.ClusterConfig{Nodes: 1, Dir: top, Topics: []broker.Topic{{Name: "orders", Partitions: 2}}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	u, dir := user{t, cluster, cluster.Addrs()[0]}, filepath.Join(top, "node-1")
	for _, letter := range []string{"a", "b", "c", "d"} { // each is a batch, and large enough for a segment
		u.run("produce orders -p 1 --format raw", writeFile(t, strings.Repeat(letter, 70_000))).succeeds()
	}
	u.run("topic trim orders -p 1 --before 1").succeeds()
	invoke(t.Context(), t, nil, "inspect", dir).fails("in use by a running node")
	invoke(t.Context(), t, nil, "inspect", top).fails("such as " + dir)
	if err := cluster.Close(); err != nil {
		t.Fatal(err)
	}

	files := filesIn(t, dir)
	delete(files, "lock")
	report, text := inspectCopy(t, files)
	text.succeeds().shows("orders/1", "Sound: every checksum is right")
	g := report.Groups[slices.IndexFunc(report.Groups, func(g groupReport) bool { return g.Name == "orders/1" })]
	if report.Verdict != verdictSound || report.Node != 1 || report.Cluster == "" || report.Torn != nil ||
		g.Topic != "orders" || *g.Partition != 1 || *g.StartOffset != 1 || *g.EndOffset != 4 || g.Term == 0 || g.LogBytes < 210_000 {
		t.Errorf("got %+v, with %+v", report, g)
	}

	for letter, want := range map[string]string{"c": "Offsets 2 to 2 of orders/1", "d": "Offsets from 3 on of orders/1"} {
		damaged, name := maps.Clone(files), ""
		for file, content := range files {
			if at := bytes.Index(content, bytes.Repeat([]byte(letter), 1000)); at >= 0 {
				damaged[file], name = slices.Concat(content[:at+9], []byte{0}, content[at+10:]), file
			}
		}
		report, text = inspectCopy(t, damaged)
		text.shows("Damage in "+name, want, "no other replica").fails("is damaged in 1 place")
		if d := report.Damage[0]; report.Verdict != verdictDamaged || d.File != name || d.Topic != "orders" || d.Offsets.From != int64(letter[0]-'a') {
			t.Errorf("got %+v", d)
		}
		if g := report.Groups[slices.IndexFunc(report.Groups, func(g groupReport) bool { return g.Damaged })]; (g.EndOffset == nil) != (letter == "d") {
			t.Errorf("with damage to %s the end is %v", letter, orDash(g.EndOffset))
		}
	}

	delete(files, "journal-0")
	_, text = inspectCopy(t, files)
	text.shows("Damage in journal-0: it is missing", "sets these files aside").fails("is damaged")
}
