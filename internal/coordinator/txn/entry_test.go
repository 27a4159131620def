package txn

import (
	"bytes"
	"runtime"
	"strconv"
	"testing"
	"time"
)

func newAccount(id string) *account {
	return &account{id: id, head: head{producer: Producer{7, 3}, previous: nobody, outcome: committed, serial: 2, timeout: time.Minute, started: 5, updated: 6}}
}

func TestSnapshotKeepsEveryStageAndTheOrderOfExpiry(t *testing.T) {
	entry := appendHead(appendHead([]byte{formatVersion}, newAccount("z")), newAccount("a"))
	entry = appendAdds(appendHead(entry, newAccount("busy")), []participant{{partition: 9}, {group: "readers"}})
	entry = appendAdds(appendMarker(append(entry, recordEnd), marker{Producer{7, 3}, 2, true, true}), []participant{{partition: 4}})
	s, err := readState(bytes.NewReader(entry))
	if err != nil {
		t.Fatal(err)
	}
	restored, err := readState(bytes.NewReader(s.encode()))
	busy := restored.accounts["busy"]
	if err != nil || restored.oldest.id != "z" || restored.oldest.head != newAccount("").head || restored.busyBytes != busy.size() ||
		len(busy.ending) != 2 || len(busy.open) != 1 || busy.marker != s.accounts["busy"].marker || !busy.marker.raised {
		t.Fatalf("got %+v with %+v, %v", restored, busy, err)
	}
	for _, bad := range [][]byte{{formatVersion + 1}, {formatVersion, recordAdd}, entry[:len(entry)-1], append(entry, 99)} {
		if _, err := readState(bytes.NewReader(bad)); err == nil {
			t.Errorf("%x was accepted", bad)
		}
	}
}

func TestAMillionIDsStayWithinTheBound(t *testing.T) {
	const maxBytes, count = 16 << 20, 1_000_000
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, s, a := heap(), state{accounts: map[string]*listed{}}, newAccount("")
	var entry []byte
	for i := range count {
		a.id = "job-" + strconv.Itoa(i)
		entry = appendTrim(appendHead(append(entry[:0], formatVersion), a), maxBytes, 0)
		if err := s.apply(entry); err != nil {
			t.Fatal(err)
		}
	}
	if used := heap() - before; used > maxBytes*9/8 || len(s.accounts) < 50_000 || s.oldest.id != "job-"+strconv.Itoa(count-len(s.accounts)) {
		t.Fatalf("%d ids from %s take %d bytes", len(s.accounts), s.oldest.id, used)
	}
}
