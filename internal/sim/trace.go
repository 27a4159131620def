package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// traceLines is how many of the latest happenings a violation shows.
const traceLines = 200

// A happening is a note, or else a packet. It is put into words only if it is shown.
type happening struct {
	at       time.Duration
	format   string
	args     []any
	from, to raft.NodeID
	packet   []byte
}

type trace struct {
	ring   [traceLines]happening
	count  int
	digest uint64
	// live, if set, is given every line as it happens.
	live func(string)
}

func (t *trace) add(h happening) {
	t.ring[t.count%traceLines] = h
	t.count++
	if t.live != nil {
		t.live(h.String())
	}
}

func (t *trace) mix(value uint64) { t.digest = (t.digest ^ value) * 0x100000001b3 }

// Digest sums up the run so far: every packet that was sent, and when.
func (w *World) Digest() uint64 { return w.trace.digest }

func (w *World) note(format string, args ...any) {
	w.trace.add(happening{at: w.now, format: format, args: args})
}

func (w *World) digestPacket(packet []byte) {
	w.trace.mix(uint64(w.now))
	w.trace.mix(uint64(binary.LittleEndian.Uint32(packet[len(packet)-crc32.Size:])))
}

func (h happening) String() string {
	var s strings.Builder
	if h.packet == nil {
		fmt.Fprintf(&s, "%12.6f  %s\n", h.at.Seconds(), fmt.Sprintf(h.format, h.args...))
	}
	engine.InspectPacket(h.packet, func(group raft.GroupID, kind string, m raft.Message) {
		if m.From.Node, m.To.Node = h.from, h.to; m.Type != 0 {
			fmt.Fprintf(&s, "%12.6f  group %d: %v\n", h.at.Seconds(), group, m)
		} else {
			fmt.Fprintf(&s, "%12.6f  group %d: %d->%d %s\n", h.at.Seconds(), group, h.from, h.to, kind)
		}
	})
	return s.String()
}

func (w *World) describe() string {
	var s strings.Builder
	for i := max(w.trace.count-traceLines, 0); i < w.trace.count; i++ {
		s.WriteString(w.trace.ring[i%traceLines].String())
	}
	for _, n := range w.nodes {
		if n.process == nil {
			fmt.Fprintf(&s, "node %d is down\n", n.ID)
			continue
		}
		fmt.Fprintf(&s, "node %v:\n", n.process.engine.Self())
		for _, watched := range n.process.watched {
			r, protocol := watched.replica, watched.replica.Raft()
			fmt.Fprintf(&s, "  group %d: %v term=%d log=%v..%v durable=%d commit=%d applied=%d quiet=%t err=%v; %v\n",
				r.ID(), protocol.Role(), protocol.Term(), protocol.Log().Base.Position, protocol.Log().End(),
				protocol.Durable(), protocol.Commit(), r.Applied(), protocol.IsQuiet(), r.Err(), protocol.Config())
			if p := watched.partition; p != nil {
				fmt.Fprintf(&s, "    offsets=%d..%d snapshot=%d cleaning=%t ordered=%+v damage=%v\n",
					p.Start(), p.End(), r.LatestSnapshot().Index, p.Cleaning(), watched.removedHere(), r.Damage())
			}
		}
	}
	return s.String()
}

var countedLines = map[string]string{
	"damage is repaired": "damage repaired",
	"set aside":          "damaged directory set aside",
	"nearly full":        "disk found nearly full",
}

// logHandler puts a node's log in the trace.
type logHandler struct{ node *Node }

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h logHandler) WithGroup(string) slog.Handler          { return h }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	w, line := h.node.world, fmt.Sprintf("node %d logs %q", h.node.ID, record.Message)
	record.Attrs(func(attr slog.Attr) bool {
		line += " " + attr.String()
		return true
	})
	for phrase, path := range countedLines {
		if strings.Contains(record.Message, phrase) {
			w.Reached[path]++
		}
	}
	if w.note("%s", line); record.Level >= slog.LevelWarn {
		w.Warnings = append(w.Warnings, line)
	}
	return nil
}
