package store

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Visitor is shown a group's snapshot, and then its log in order: what is sound, and what is not.
type Visitor interface {
	// Snapshot may read as little as it likes. A read fails at damage, which Fault is then told of.
	Snapshot(at raft.Position, content io.Reader)
	Entries(raft.Entries)
	Fault(Fault)
}

// Verify checks every checksum of one of the Groups, a transfer at a time. Like the
// scrub, it goes by what it reads, and not by the damage that is on record.
func (in *Inspection) Verify(ctx context.Context, id raft.GroupID, visitor Visitor) error {
	v := verifier{store: in.store, group: in.store.groups[id], visitor: visitor}
	err := v.snapshot(ctx)
	if err == nil {
		err = v.log(ctx)
	}
	return in.store.describe(err)
}

type verifier struct {
	store   *Store
	group   *group
	visitor Visitor
	// bad is the last bad entries, held back while the next ones may be bad too.
	bad Fault
}

func (v *verifier) snapshot(ctx context.Context) error {
	snapshot := v.group.stored.Snapshot
	if snapshot.File == 0 {
		return nil
	}
	r := &SnapshotReader{store: v.store, id: fileID{v.group.id, snapshot.File, snapshotFile}, snapshot: snapshot, aheadBlocks: blocksPerTransfer}
	v.visitor.Snapshot(snapshot.Position, io.NewSectionReader(r, 0, snapshot.Bytes))
	content := make([]byte, min(snapshot.Bytes, blocksPerTransfer*blockContentBytes))
	for at := int64(0); at < snapshot.Bytes && ctx.Err() == nil; {
		n, err := r.transfer(content, at)
		if at += int64(n); err != nil {
			block := at / blockContentBytes
			fault := Fault{File: r.id.String(), Problem: problemOf(err), Cost: CostsSnapshot}
			switch fault.Problem {
			case "":
				return err
			case problemChecksum:
				fault.FromByte = block * blockBytes
				fault.ToByte = fault.FromByte + blockHeaderBytes + min(blockContentBytes, snapshot.Bytes-block*blockContentBytes)
			}
			v.visitor.Fault(fault)
			break
		}
	}
	return ctx.Err()
}

func (v *verifier) log(ctx context.Context) error {
	g := v.group
	for at := range g.log.places(Span{g.stored.Log.Base.Index + 1, g.stored.Log.Last}) {
		switch {
		case at.nowhere:
			v.badEntries(Fault{File: journalNames[v.store.journal.generation%2], Problem: "it has lost entries", Entries: at.Span})
		case at.segment == nil:
			for at.From <= at.Through {
				at.From = v.soundEntries(g.log.tail.read(at.From, at.Through, transferBytes))
			}
		default:
			if err := v.segment(ctx, at); err != nil {
				return err
			}
		}
	}
	v.reportBad()
	for _, seg := range g.log.files() {
		v.frame(*seg)
	}
	return nil
}

func (v *verifier) segment(ctx context.Context, at place) error {
	for spans := at.segment.spans; at.From <= at.Through && ctx.Err() == nil; {
		read := v.group.planRead(at)
		read.segment.spans, read.maxBytes = spans, transferBytes
		entries, err := read.run(v.store.disk)
		if spans = read.segment.spans; err == nil {
			at.From = v.soundEntries(entries)
			continue
		}
		damage, ok := errors.AsType[*DamageError](err)
		if !ok {
			return err
		}
		fault := Fault{File: damage.File, Problem: damage.Problem, Entries: Span{at.From, at.From}}
		if damage.From <= at.From {
			fault.Entries.Through = max(at.From, min(damage.Through, at.Through))
		}
		if spans != nil && damage.Problem != problemMissing {
			fault.FromByte, fault.ToByte = int64(spans[spanAt(spans, at.From)].offset), spans[spanAt(spans, fault.Entries.Through)].end()
		}
		v.badEntries(fault)
		at.From = fault.Entries.Through + 1
	}
	return ctx.Err()
}

// soundEntries returns the index that follows them.
func (v *verifier) soundEntries(entries raft.Entries) raft.Index {
	v.reportBad()
	v.visitor.Entries(entries)
	return entries.Last().Index() + 1
}

func (v *verifier) badEntries(f Fault) {
	if v.bad.File == f.File && v.bad.Problem == f.Problem {
		v.bad.Entries.Through, v.bad.ToByte = f.Entries.Through, f.ToByte
		return
	}
	v.reportBad()
	v.bad, v.bad.Cost = f, CostsEntries
}

func (v *verifier) reportBad() {
	if v.bad.File != "" {
		v.visitor.Fault(v.bad)
		v.bad = Fault{}
	}
}

// frame checks what no read depends on: a segment's header, and either copy of its index while the other is sound.
func (v *verifier) frame(seg segment) {
	d, id := v.store.disk, fileID{v.group.id, seg.file, segmentFile}
	report := func(problem string, from, bytes int64) {
		v.visitor.Fault(Fault{File: id.String(), Problem: problem, FromByte: from, ToByte: from + bytes, Cost: CostsNothing})
	}
	if b, err := d.read(id, 0, segmentHeaderBytes); err == nil && !bytes.Equal(b, segmentHeader(id.group, id.number, formatVersion)) {
		report("its header is bad", 0, segmentHeaderBytes)
	}
	if !seg.closed() {
		return
	}
	size := d.indexBytes(seg)
	var bad []int64
	for _, offset := range []int64{seg.indexAt, seg.bytes - size} {
		if _, err := d.readIndexCopy(id, seg, offset, size); problemOf(err) != "" {
			bad = append(bad, offset)
		}
	}
	if len(bad) == 1 {
		report("one of the two copies of its index is bad", bad[0], size)
	}
}
