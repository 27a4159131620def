//go:build !linux && !darwin

package vfs

func (*osDir) Space() (Space, error) { return Space{}, nil }
