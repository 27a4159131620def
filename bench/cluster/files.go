package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Files maps the paths of some files to their sizes.
type Files map[string]int64

// Files lists what the nodes keep on disk.
func (c *Cluster) Files() (Files, error) {
	files := Files{}
	err := filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && info.Mode().IsRegular() {
			files[path] = info.Size()
		}
		return unlessVanished(err)
	})
	return files, err
}

// Bytes adds up the sizes of the files whose names match a pattern of [filepath.Match].
func (f Files) Bytes(pattern string) (total int64) {
	for path, size := range f {
		if matched, _ := filepath.Match(pattern, filepath.Base(path)); matched {
			total += size
		}
	}
	return total
}

// Evict drops the files from the page cache. Dirty pages stay, so call Sync first.
func (f Files) Evict() error {
	for path := range f {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(evict(file), file.Close())
		}
		if unlessVanished(err) != nil {
			return err
		}
	}
	return nil
}

// unlessVanished forgives a file that a node has removed meanwhile.
func unlessVanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
