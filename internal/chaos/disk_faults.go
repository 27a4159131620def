//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/operator"
)

// segmentsOf finds the start of the paths of a group's segments on a node.
func (s *stage) segmentsOf(node int, name string, prefix *string) step {
	return s.awaiting("finding the group of "+name, func(ctx context.Context, client *kgo.Client) error {
		t, err := operator.Testify.Ask(ctx, client, operator.Inquiry{Groups: true})
		i := slices.IndexFunc(t.Groups, func(g operator.Group) bool { return g.Name == name })
		if i < 0 {
			return errors.Join(errors.New("there is no such group"), err)
		}
		*prefix = filepath.Join(s.cluster.DataDir(node), fmt.Sprint(t.Groups[i].ID, "-"))
		return nil
	})
}

// stallingDisk takes some steps while a node's kernel holds up the opening of a group's first segment, and with it every later write.
func (s *stage) stallingDisk(node int, name string, during ...step) step {
	const fileNumbers = 64
	return func(ctx context.Context) error {
		var prefix string
		if err := s.segmentsOf(node, name, &prefix)(ctx); err != nil {
			return err
		}
		for number := range fileNumbers {
			file, err := os.Create(fmt.Sprint(prefix, number, ".segment"))
			if err != nil {
				return err
			}
			defer file.Close()
			if err := lease(file); err != nil {
				return err
			}
		}
		return steps(ctx, during...)
	}
}

// damaging overwrites a byte in the first record of a group, on a node that is stopped.
func (s *stage) damaging(node int, name string) step {
	return func(ctx context.Context) error {
		var prefix string
		if err := s.segmentsOf(node, name, &prefix)(ctx); err != nil {
			return err
		}
		paths, _ := filepath.Glob(prefix + "*.segment")
		if len(paths) == 0 {
			return fmt.Errorf("node %d has no segment of %s", node, name)
		}
		file, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteAt([]byte{1}, 100<<10)
		return errors.Join(err, file.Close())
	}
}

// fillingWith leaves half of a small disk's reserve free.
func fillingWith(path string) step {
	return func(context.Context) error {
		var disk syscall.Statfs_t
		if err := syscall.Statfs(filepath.Dir(path), &disk); err != nil {
			return err
		}
		return os.WriteFile(path, make([]byte, int(disk.Bavail)*int(disk.Bsize)-smallDiskBytes/16), 0o600)
	}
}
