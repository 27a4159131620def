package raft

import (
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/wire"
)

// A Base is the entry just before a log's first, and the membership there.
type Base struct {
	Position
	Config Config
}

// AppendBase appends the encoding of base.
func AppendBase(b []byte, base Base) []byte {
	return AppendConfig(AppendPosition(b, base.Position), base.Config)
}

// ReadBase reads what AppendBase wrote.
func ReadBase(r *wire.Reader) Base { return Base{Position: ReadPosition(r), Config: ReadConfig(r)} }

// A ConfigEntry is a membership change in the log.
type ConfigEntry struct {
	Index  Index
	Config Config
}

// An Outline is a log without its payloads: where it starts and ends, where
// each term begins and where membership changes. It is small enough to keep in
// memory, so the protocol never reads a disk to decide anything.
type Outline struct {
	Base    Base
	Last    Index
	Terms   []Position    // the first entry of each term after the base's
	Configs []ConfigEntry // the changes after the base
}

// NewOutline returns the outline of an empty log that starts after base.
func NewOutline(base Base) Outline { return Outline{Base: base, Last: base.Index} }

// Clone returns a copy that changes independently.
func (o *Outline) Clone() Outline {
	return Outline{Base: o.Base, Last: o.Last, Terms: slices.Clone(o.Terms), Configs: slices.Clone(o.Configs)}
}

// End returns the position of the last entry, or of the base if there is none.
func (o *Outline) End() Position { return Position{Term: o.TermAt(o.Last), Index: o.Last} }

// TermAt returns the term at index, which must lie between the base and the end.
func (o *Outline) TermAt(index Index) Term {
	if index < o.Base.Index || index > o.Last {
		panic("raft: term asked of an index outside the log")
	}
	if n := o.termsThrough(index); n > 0 {
		return o.Terms[n-1].Term
	}
	return o.Base.Term
}

// Holds reports whether the entry at p is in the log or is its base.
func (o *Outline) Holds(p Position) bool {
	return p.Index >= o.Base.Index && p.Index <= o.Last && o.TermAt(p.Index) == p.Term
}

// lastAtMost returns the last entry whose index and term are both at most
// p's, or the base if there is none. Two logs cannot agree past it.
func (o *Outline) lastAtMost(p Position) Position {
	if p.Term < o.Base.Term {
		return o.Base.Position
	}
	index := max(min(p.Index, o.Last), o.Base.Index)
	if n := sort.Search(len(o.Terms), func(i int) bool { return o.Terms[i].Term > p.Term }); n < len(o.Terms) {
		index = min(index, o.Terms[n].Index-1)
	}
	return Position{Term: o.TermAt(index), Index: index}
}

// ConfigAt returns the membership in force at index, and the entry that set it.
func (o *Outline) ConfigAt(index Index) ConfigEntry {
	if n := o.configsThrough(index); n > 0 {
		return o.Configs[n-1]
	}
	return ConfigEntry{Index: o.Base.Index, Config: o.Base.Config}
}

// BaseAt returns the base that the log would have if trimmed through index.
func (o *Outline) BaseAt(index Index) Base {
	return Base{Position: Position{Term: o.TermAt(index), Index: index}, Config: o.ConfigAt(index).Config}
}

// Append adds entries, truncating the log first if they start inside it.
func (o *Outline) Append(entries Entries) {
	if len(entries) == 0 {
		return
	}
	first := entries.First().Index()
	if first <= o.Base.Index || first > o.Last+1 {
		panic("raft: entries do not continue the log")
	}
	o.Truncate(first - 1)
	term := o.TermAt(o.Last)
	for entry := range entries.All() {
		o.Last = entry.Index()
		if entry.Term() != term {
			term = entry.Term()
			o.Terms = append(o.Terms, entry.Position())
		}
		if entry.Kind() == KindConfig {
			o.Configs = append(o.Configs, ConfigEntry{Index: o.Last, Config: ReadConfig(wire.NewReader(entry.Payload()))})
		}
	}
}

// Truncate discards the entries after last.
func (o *Outline) Truncate(last Index) {
	if last < o.Last {
		o.Terms, o.Configs, o.Last = o.Terms[:o.termsThrough(last)], o.Configs[:o.configsThrough(last)], last
	}
}

// Trim discards the entries up to and including index.
func (o *Outline) Trim(index Index) {
	if index > o.Base.Index {
		o.Base = o.BaseAt(index)
		o.Terms, o.Configs = o.Terms[o.termsThrough(index):], o.Configs[o.configsThrough(index):]
	}
}

func (o *Outline) termsThrough(index Index) int {
	return sort.Search(len(o.Terms), func(i int) bool { return o.Terms[i].Index > index })
}

func (o *Outline) configsThrough(index Index) int {
	return sort.Search(len(o.Configs), func(i int) bool { return o.Configs[i].Index > index })
}

// AppendOutline appends the encoding of o.
func AppendOutline(b []byte, o Outline) []byte {
	b = wire.AppendInt(AppendBase(b, o.Base), o.Last)
	b = wire.AppendList(b, o.Terms, AppendPosition)
	return wire.AppendList(b, o.Configs, func(b []byte, e ConfigEntry) []byte {
		return AppendConfig(wire.AppendInt(b, e.Index), e.Config)
	})
}

// ReadOutline reads what AppendOutline wrote.
func ReadOutline(r *wire.Reader) Outline {
	return Outline{
		Base:  ReadBase(r),
		Last:  wire.Int[Index](r),
		Terms: wire.List(r, ReadPosition),
		Configs: wire.List(r, func(r *wire.Reader) ConfigEntry {
			return ConfigEntry{Index: wire.Int[Index](r), Config: ReadConfig(r)}
		}),
	}
}
