package raft

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/quorlog/quorlog/internal/wire"
)

// plainLog is what an Outline abbreviates: a base for each index, its own first.
type plainLog []Base

func (l plainLog) draw(t *rapid.T) int { return rapid.IntRange(0, len(l)-1).Draw(t, "place") }

func (l plainLog) extend(entries Entries) plainLog {
	for entry := range entries.All() {
		next := Base{Position: entry.Position(), Config: l[len(l)-1].Config}
		if entry.Kind() == KindConfig {
			next.Config = ReadConfig(wire.NewReader(entry.Payload()))
		}
		l = append(l, next)
	}
	return l
}

func (l plainLog) compare(t *rapid.T, o Outline) {
	if o.End() != l[len(l)-1].Position || !reflect.DeepEqual(o.Base, l[0]) {
		t.Fatalf("the outline runs from %v to %v", o.Base, o.End())
	}
	for _, want := range l {
		if got := o.BaseAt(want.Index); !reflect.DeepEqual(got, want) {
			t.Fatalf("the outline has %v for %v", got, want)
		}
	}
	for index := range o.Last + 2 {
		for term := range o.End().Term + 2 {
			p, holds, atMost := Position{Term: term, Index: index}, false, l[0].Position
			for _, entry := range l {
				if holds = holds || entry.Position == p; entry.Term <= term && entry.Index <= index {
					atMost = entry.Position
				}
			}
			if o.Holds(p) != holds || o.lastAtMost(p) != atMost {
				t.Fatalf("for %v: holds %v, last at most %v; want %v, %v", p, o.Holds(p), o.lastAtMost(p), holds, atMost)
			}
		}
	}
}

func TestOutlineAgreesWithAPlainLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := plainLog{{Position: Position{Term: 2, Index: 2}, Config: drawConfig(t)}}
		o := NewOutline(plain[0])
		for range 8 {
			before, plainBefore := o.Clone(), slices.Clone(plain)
			switch i := plain.draw(t); rapid.IntRange(0, 4).Draw(t, "change") {
			case 0:
				o.Truncate(plain[i].Index)
				plain = plain[:i+1]
			case 1:
				o.Trim(plain[i].Index)
				plain = plain[i:]
			default:
				entries := slices.Concat(drawEntries(t, plain[i].Position)...)
				o.Append(entries)
				plain = plain[:i+1].extend(entries)
			}
			plain.compare(t, o)
			plain.compare(t, ReadOutline(wire.NewReader(AppendOutline(nil, o))))
			plainBefore.compare(t, before)
		}
	})
}
