package quorlog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
)

// ask has the engine's goroutine call f, and waits for its answer.
func ask[T any](ctx context.Context, n *Node, f func(answer func(T, error))) (T, error) {
	var value, none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	err := n.host.Call(ctx, func(done func(error)) {
		f(func(v T, err error) {
			value = v
			done(err)
		})
	})
	if err != nil {
		return none, err
	}
	return value, nil
}

// inspect reads the directory once it is up to date.
func inspect[T any](ctx context.Context, n *Node, read func(*engine.Directory) T) (T, error) {
	return ask(ctx, n, func(answer func(T, error)) {
		n.engine.SyncDirectory(n.patience(ctx), func(err error) {
			if err != nil {
				err = cmp.Or(n.engine.Err(), ErrNoLeader) // it was no write, so it has no verdict
			}
			answer(read(n.engine.Directory()), err)
		})
	})
}

// order makes a change to the directory.
func (n *Node) order(ctx context.Context, f func(done func(error))) error {
	for _, err := range []error{ctx.Err(), n.Err()} {
		if err != nil {
			return notCommitted(err)
		}
	}
	return judged(n.host.Call(ctx, f))
}

// patience is how long the engine works for a caller. It outlasts the context,
// whose error is the one to report.
func (n *Node) patience(ctx context.Context) time.Duration {
	if deadline, set := ctx.Deadline(); set {
		return min(n.timeout, max(time.Until(deadline), 0)+time.Second)
	}
	return n.timeout
}

// A watcher waits on the engine's goroutine for a condition.
type watcher struct {
	condition func() (bool, error)
	// done is nil once it has been called, or the caller has left.
	done func(error)
}

type watchers []*watcher

func (w *watcher) over() bool {
	if w.done != nil {
		if met, err := w.condition(); met || err != nil {
			w.done(err)
			w.done = nil
		}
	}
	return w.done == nil
}

func (list *watchers) check() { *list = slices.DeleteFunc(*list, (*watcher).over) }

// until waits for a condition, which is tested whenever one of the lists is checked.
func (n *Node) until(ctx context.Context, condition func() (bool, error), lists ...*watchers) error {
	w := &watcher{condition: condition}
	err := n.host.Call(ctx, func(done func(error)) {
		if w.done = done; !w.over() {
			for _, list := range lists {
				*list = append(*list, w)
			}
		}
	})
	if err != nil || len(lists) > 1 {
		n.host.Post(func() {
			w.done = nil
			for _, list := range lists {
				list.check()
			}
		})
	}
	return err
}
