package service

import (
	"sync/atomic"

	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A lender bounds the store's buffers in which records wait for consumers. Past
// that they are copied to the heap, so a slow consumer holds nobody up.
type lender struct{ freeBytes atomic.Int64 }

// A loan is repaid when the last of the pieces and fetches that have batches in it lets go. Nil is no loan.
type loan struct {
	store.Loan
	lender  *lender
	holders atomic.Int32
}

// lend returns a loan with one holder, or nil. Only the engine's goroutine calls it.
func (l *lender) lend() *loan {
	if l.freeBytes.Load() < vfs.LargeBufferBytes {
		return nil
	}
	l.freeBytes.Add(-vfs.LargeBufferBytes)
	return (&loan{lender: l}).hold()
}

func (l *loan) hold() *loan {
	if l != nil {
		l.holders.Add(1)
	}
	return l
}

func (l *loan) release() {
	if l != nil && l.holders.Add(-1) == 0 {
		l.Repay()
		l.lender.freeBytes.Add(vfs.LargeBufferBytes)
	}
}

// Release lets the memory of the reads' batches be used again. It is due after
// each Service.Fetch, failed or not, once nothing will look at them any more.
func (f *Fetch) Release() { f.TakeLoans().Release() }

// Loans are the buffers that some batches are in.
type Loans []*loan

// TakeLoans passes the duty to Release to one who would not keep the whole fetch alive.
func (f *Fetch) TakeLoans() (taken Loans) {
	taken, f.loans = f.loans, nil
	return taken
}

// Release is due once.
func (l Loans) Release() {
	for _, held := range l {
		held.release()
	}
}
