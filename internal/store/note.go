package store

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strconv"
)

// The names of the notes.
const (
	EventsNote = "events"
	MarksNote  = "marks"
)

const (
	noteMagic       = "QUORNOTE"
	noteHeaderBytes = 24
	// A note's files grow in steps, so that most saves need no new space.
	noteStepBytes = 16 << 10
	maxNoteBytes  = 64 << 20
)

// A Note is a small document that no write waits for, and whose failures stop
// nothing. Each save overwrites the older of two files, NAME-0 and NAME-1.
//
//	0       8         12       20       24
//	+-------+---------+--------+--------+---------+--------+
//	| magic | version | number | length | content | CRC32C |
//	+-------+---------+--------+--------+---------+--------+
type Note struct {
	store *Store
	name  string
	// number is that of the latest save to have succeeded.
	number uint64
	busy   bool
}

func noteFile(name string, number uint64) string { return name + "-" + strconv.Itoa(int(number%2)) }

func isNote(file string) bool {
	return slices.ContainsFunc([]string{EventsNote, MarksNote}, func(name string) bool {
		return file == noteFile(name, 0) || file == noteFile(name, 1)
	})
}

// OpenNote returns a note and its latest sound content, which is nil if there is none. It blocks.
func (s *Store) OpenNote(name string) (_ *Note, content []byte) {
	n := &Note{store: s, name: name}
	for slot := range uint64(2) {
		if number, found := n.read(slot); number > n.number {
			n.number, content = number, found
		}
	}
	return n, content
}

func (n *Note) read(slot uint64) (number uint64, content []byte) {
	d := n.store.disk
	file, err := d.dir.Open(noteFile(n.name, slot))
	if err != nil {
		return 0, nil
	}
	defer closeSynced(file)
	header, err := d.sector.read(file, 0, noteHeaderBytes)
	if err != nil || !bytes.HasPrefix(header, []byte(noteMagic)) || le.Uint32(header[8:]) != formatVersion {
		return 0, nil
	}
	end := noteHeaderBytes + int64(le.Uint32(header[20:])) + checksumBytes
	if size, err := file.Size(); err != nil || end > min(size, maxNoteBytes) {
		return 0, nil
	}
	whole, err := d.sector.read(file, 0, end)
	if body, sound := cutChecksum(whole); err == nil && sound {
		return le.Uint64(body[12:]), body[noteHeaderBytes:]
	}
	return 0, nil
}

// Busy reports whether a save is under way. No other may begin meanwhile.
func (n *Note) Busy() bool { return n.busy }

// Save stores what encode returns on a worker, and tells done its size.
func (n *Note) Save(encode func() []byte, done func(bytes int, err error)) {
	var content []byte
	var err error
	n.busy = true
	n.store.run(func() {
		content = encode()
		err = n.write(content)
	}, func() {
		if n.busy = false; err == nil {
			n.number++
		}
		done(len(content), err)
	})
}

// SaveLast is for just before the store is closed. It blocks.
func (n *Note) SaveLast(content []byte) {
	if !n.busy && !errors.Is(n.store.err, errClosed) {
		_ = n.write(content) // the save before it stands
	}
}

// write leaves the directory unsynced: were that to fail here, the store's own next sync could falsely succeed.
func (n *Note) write(content []byte) error {
	d, name := n.store.disk, noteFile(n.name, n.number+1)
	file, err := d.dir.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = d.create(name)
	}
	if err != nil {
		return err
	}
	defer closeSynced(file)
	header := le.AppendUint32(le.AppendUint64(le.AppendUint32([]byte(noteMagic), formatVersion), n.number+1), uint32(len(content)))
	parts := [][]byte{header, content, le.AppendUint32(nil, checksum(header, content))}
	used := len(header) + len(content) + checksumBytes
	if size, err := file.Size(); err == nil && size < int64(used) {
		parts = append(parts, zeros[:-used&(noteStepBytes-1)])
	}
	return d.sector.writeAndSync(file, 0, parts...)
}
