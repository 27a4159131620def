package store

// garbage holds the files that no durable state refers to any more, until
// nobody is using them and they can be removed.
type garbage struct {
	pins     map[fileID]pin
	ready    []fileID
	removing bool
	spares   []spare
}

type pin struct {
	users     int
	discarded bool
}

// pin keeps a file on the disk until unpin.
func (s *Store) pin(id fileID) {
	p := s.garbage.pins[id]
	p.users++
	s.garbage.pins[id] = p
}

func (s *Store) unpin(id fileID) {
	p := s.garbage.pins[id]
	if p.users--; p.users > 0 {
		s.garbage.pins[id] = p
		return
	}
	delete(s.garbage.pins, id)
	if p.discarded {
		s.discard(id)
	}
}

// discard has the files removed or kept as spares, each as soon as it is not pinned.
func (s *Store) discard(ids ...fileID) {
	for _, id := range ids {
		if p, pinned := s.garbage.pins[id]; pinned {
			s.garbage.pins[id] = pin{users: p.users, discarded: true}
		} else if s.wantsSpare(id) {
			s.garbage.spares = append(s.garbage.spares, spare{id, s.ticks})
		} else {
			s.garbage.ready = append(s.garbage.ready, id)
		}
	}
	if s.garbage.removing || len(s.garbage.ready) == 0 || s.err != nil {
		return
	}
	ready := s.garbage.ready
	s.garbage.ready, s.garbage.removing = nil, true
	s.runAll([]job{func() error { return s.disk.remove(ready...) }}, func() {
		s.garbage.removing = false
		s.discard()
	})
}
