package store

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// A file that was set aside is called aside-N.NAME. N counts the times that this happened.
	asidePrefix = "aside-"
	// The store looks this often whether such files are still there.
	asideCheckTicks = 50
)

// SetAside reports that the directory holds files that Open once set aside.
// It turns false within seconds of their removal.
func (s *Store) SetAside() bool { return s.aside }

func isAside(name string) bool { return strings.HasPrefix(name, asidePrefix) }

// isLost reports whether an error of recovery proves that state is gone. A disk
// that cannot be read proves nothing: it may only have come loose.
func isLost(err error) bool {
	damage, ok := errors.AsType[*DamageError](err)
	return ok && damage.Problem != problemUnreadable
}

// setAside renames all of the store's files. The identity goes first, so that
// what a crash leaves is still a lost store, and the next Open goes on from there.
func (s *Store) setAside(names []string) error {
	var identities, others []string
	for _, name := range names {
		if _, isData := parseFileID(name); isData || slices.Contains(journalNames[:], name) {
			others = append(others, name)
		} else if name == identityName || name == unfinishedName || name == replacementName {
			identities = append(identities, name)
		}
	}
	number := 1
	for _, name := range names {
		stem, _, _ := strings.Cut(strings.TrimPrefix(name, asidePrefix), ".")
		if n, err := strconv.Atoi(stem); err == nil && isAside(name) {
			number = max(number, n)
		}
	}
	target := func(name string) string { return fmt.Sprintf("%s%d.%s", asidePrefix, number, name) }
	if slices.ContainsFunc(slices.Concat(identities, others), func(name string) bool {
		_, taken := slices.BinarySearch(names, target(name))
		return taken
	}) {
		number++
	}
	for _, step := range [][]string{identities, others} {
		for _, name := range step {
			if err := s.disk.dir.Rename(name, target(name)); err != nil {
				return err
			}
		}
		if err := s.disk.dir.Sync(); err != nil {
			return err
		}
	}
	s.aside = true
	return nil
}

func (s *Store) tickAside() {
	if !s.aside || s.checkingAside || s.ticks%asideCheckTicks != 0 {
		return
	}
	gone := false
	s.checkingAside = true
	s.run(func() {
		names, err := s.options.FS.List()
		gone = err == nil && !slices.ContainsFunc(names, isAside)
	}, func() { s.aside, s.checkingAside = !gone, false })
}
