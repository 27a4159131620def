package quorlog

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/raft"
)

// Barrier waits until this member's state machine reflects every write that
// had been acknowledged, on any member, when it was called. A read of the
// machine after that is linearizable. It writes nothing and relies on no clock,
// and concurrent calls share one round of messages.
func (g *Group) Barrier(ctx context.Context) error {
	b, err := g.bound(ctx)
	if err != nil {
		return err
	}
	return g.node.host.Call(ctx, func(done func(error)) { b.replica.Barrier(g.node.patience(ctx), done) })
}

// Entries yields the commands that this member has applied, starting at index
// from, and then each new one. If from is zero, it starts at the oldest that is
// still in the log. Indexes have gaps, where Raft's own entries and repeats of
// a key are left out.
//
// It ends only with an error: the context's, why the member stopped, or
// [ErrTrimmed] if a snapshot has replaced the next entry. A slow reader delays nothing.
func (g *Group) Entries(ctx context.Context, from uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for next := raft.Index(from); ; {
			page, err := g.page(ctx, next)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for c, err := range page.Commands() {
				if !yield(Entry{Index: uint64(c.Index), Command: c.Data}, err) || err != nil {
					return
				}
			}
			next = page.Last() + 1
		}
	}
}

func (g *Group) page(ctx context.Context, from raft.Index) (command.Page, error) {
	for {
		var start raft.Index
		err := g.until(ctx, func(r *command.Replica) bool {
			if start = from; from == 0 {
				start = r.First()
			}
			// A retained log may arrive after the snapshot that covers it.
			return start < r.First() || start <= min(r.Applied(), r.Raft().Commit())
		})
		if err != nil {
			return command.Page{}, err
		}
		page, err := withReplica(ctx, g, func(r *command.Replica, answer func(command.Page, error)) {
			r.ReadPage(start, func(page command.Page, err error) {
				if errors.Is(err, ErrTrimmed) {
					err = fmt.Errorf("index %d: %w, which now starts at %d", start, err, r.First())
				}
				answer(page, err)
			})
		})
		if from != 0 || !errors.Is(err, ErrTrimmed) {
			return page, err
		}
	}
}
