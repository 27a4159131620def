package store

import "github.com/quorlog/quorlog/internal/store/vfs"

// A Loan lets one large read leave its entries in the buffer that the disk filled,
// which saves a copy and its garbage. They last until Repay. The zero value is ready for use.
type Loan struct{ buffer []byte }

// Drawn reports whether a read has taken a buffer. No read may be under way.
func (l *Loan) Drawn() bool { return l.buffer != nil }

// Repay gives the buffer back, on any goroutine.
func (l *Loan) Repay() {
	if l.Drawn() {
		vfs.LargeBuffers.Put(l.buffer)
		l.buffer = nil
	}
}

// covers reports whether a transfer of so many bytes is to draw the loan, which may be nil.
func (l *Loan) covers(bytes int64) bool {
	return l != nil && !l.Drawn() && vfs.MediumBufferBytes < bytes && bytes <= vfs.LargeBufferBytes
}

// read is disk.view into the loan's buffer.
func (l *Loan) read(d *disk, id fileID, start, end int64) (b []byte, err error) {
	l.buffer = vfs.LargeBuffers.Get()
	err = d.with(id, d.dir.Open, func(file vfs.File) error {
		b, err = d.sector.readInto(l.buffer, file, start, end)
		return err
	})
	return b, err
}
