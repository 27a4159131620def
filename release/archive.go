package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
)

// archive packs the program and its manual in one directory, named as the archive is.
func (b *build) archive() (artifact, error) {
	stem := fmt.Sprintf("quorlog_%s_%s_%s", b.version, b.os, b.arch)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipper)
	add := func(name, path string, mode int64) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := files.WriteHeader(&tar.Header{Name: stem + "/" + name, Size: int64(len(content)), Mode: mode, ModTime: b.time}); err != nil {
			return err
		}
		_, err = files.Write(content)
		return err
	}
	err := add("quorlog", b.program, 0o755)
	for _, d := range b.manual {
		err = errors.Join(err, add(d.name, d.path, 0o644))
	}
	err = errors.Join(err, files.Close(), zipper.Close())
	return artifact{stem + ".tar.gz", packed.Bytes()}, err
}
