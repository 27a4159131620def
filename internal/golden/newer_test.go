package golden

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
	"github.com/quorlog/quorlog/internal/wire"
)

// A later release raises the identity's version before it stores anything new, and
// the store then refuses the directory untouched. These plant data as one that forgot to.

// later begins with a version or type that no machine knows.
const later = "\x63 from a later release"

var plantings = map[string]func(*planter, raft.GroupID){
	"entry":    func(p *planter, id raft.GroupID) { p.entry(id, raft.KindData, later) },
	"kind":     func(p *planter, id raft.GroupID) { p.entry(id, 99, later) },
	"snapshot": func(p *planter, id raft.GroupID) { p.snapshot(id, later) },
}

func wantKept(t *testing.T, dir string, groups []raft.GroupID) {
	inspection := must(store.Inspect(vfs.ReadOnly(dir)))(t)
	defer inspection.Close()
	for _, id := range groups {
		var found contents
		if check(t, inspection.Verify(t.Context(), id, &found)); len(found.faults) > 0 || !strings.Contains(found.String(), later) {
			t.Errorf("group %d has lost what it could not read: %v", id, found.faults)
		}
	}
}

type lines struct {
	sync.Mutex
	all []string
}

func (l *lines) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.all = append(l.all, string(line))
	return len(line), nil
}

func (l *lines) count(parts ...string) (n int) {
	l.Lock()
	defer l.Unlock()
	for _, line := range l.all {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			n++
		}
	}
	return n
}

func TestReplicaStopsAtWhatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	for name, planting := range plantings {
		var groups []raft.GroupID
		inEvery := func(p *planter) {
			groups = slices.DeleteFunc(p.Groups(), func(id raft.GroupID) bool {
				stored, _ := p.Stored(id)
				return id == engine.DirectoryGroup || stored.Log.Last == 0
			})
			for _, id := range groups {
				planting(p, id)
			}
		}
		t.Run("broker/"+name, func(t *testing.T) {
			dir, log := plant(t, "broker", inEvery), new(lines)
			b, _ := openBroker(t, broker.Config{Dir: dir, Security: broker.SecuritySASL, Logger: slog.New(slog.NewTextHandler(log, nil))})
			await(t, "every replica to say why it stops", func() bool { return log.count("ERROR", "group=", wire.ErrNewerFormat.Error()) == len(groups) })
			for _, group := range []string{"saved-bulk/0", "@groups-", "@transactions-"} {
				want(t, "a line names "+group, log.count("ERROR", group) > 0, true)
			}
			check(t, b.Close())
			wantKept(t, dir, groups)
		})
		t.Run("library/"+name, func(t *testing.T) {
			dir := plant(t, "library", inEvery)
			node, ctx := openLibrary(t, dir)
			g := must(node.Group("plain", new(text)))(t)
			select {
			case <-g.Done():
			case <-ctx.Done():
			}
			if !errors.Is(g.Err(), wire.ErrNewerFormat) {
				t.Errorf("the group's error is %v", g.Err())
			}
			check(t, node.Close())
			wantKept(t, dir, groups)
		})
	}
}

// whyBrokerFails returns nil if it runs on.
func whyBrokerFails(t *testing.T, dir string) error {
	b, err := broker.Open(broker.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer b.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	select {
	case <-b.Done():
	case <-ctx.Done():
	}
	return b.Err()
}

func TestNodeStopsAtMetadataThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	entry := func(payload string) func(*planter) {
		return func(p *planter) { p.entry(engine.DirectoryGroup, raft.KindData, payload) }
	}
	for name, change := range map[string]func(*planter){
		"version":   entry(`{"version":99}`),
		"field":     entry(`{"version":1,"later":true}`),
		"extension": entry(`{"version":1,"extension":{"access":{"later":true}}}`),
		"sequel":    entry(`{"version":1}{}`),
		"snapshot":  func(p *planter) { p.snapshot(engine.DirectoryGroup, `{"version":1,"groups":{},"later":true}`) },
		"founding":  func(p *planter) { p.SaveFounding(append([]byte(`{"later":true,`), p.Founding()[1:]...), func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			err := whyBrokerFails(t, plant(t, "survivor", change))
			if err == nil || !strings.Contains(err.Error(), "directory") || !errors.Is(err, wire.ErrNewerFormat) && !strings.Contains(err.Error(), "upgrade this node") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestBrokerAndLibraryRefuseEachOthersData(t *testing.T) {
	t.Parallel()
	if err := whyBrokerFails(t, latest().unpack(t, "library")); err == nil || !strings.Contains(err.Error(), "a broker cannot open") {
		t.Errorf("a broker got %v", err)
	}
	if _, err := quorlog.Open(quorlog.Config{ID: 1, Dir: latest().unpack(t, "survivor")}); err == nil || !strings.Contains(err.Error(), "only a broker can open") {
		t.Errorf("the library got %v", err)
	}
}
