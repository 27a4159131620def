package kafkaconnect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/quorlog/quorlog/bench/cluster"
)

// nobody is the user and group that PostgreSQL runs as in place of root, which it refuses.
const nobody = 65534

// postgres is a PostgreSQL server on loopback, whose user "postgres" needs no password.
type postgres struct {
	binDir, dataDir string
	host, port      string
	server          *cluster.Server
}

func findPostgres(ctx context.Context) (binDir string, err error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	binDir, err = cluster.Output(exec.CommandContext(ctx, "pg_config", "--bindir"))
	if err != nil {
		return "", fmt.Errorf("this needs PostgreSQL's server, with initdb or pg_config on the PATH: %w", err)
	}
	return strings.TrimSpace(binDir), nil
}

func startPostgres(ctx context.Context, s *stage) (db *postgres, err error) {
	db = &postgres{}
	if db.binDir, err = findPostgres(ctx); err != nil {
		return nil, err
	}
	addresses, err := cluster.FreeAddresses(1)
	if err != nil {
		return nil, err
	}
	if db.host, db.port, err = net.SplitHostPort(addresses[0]); err != nil {
		return nil, err
	}
	// Not in the workspace, which another user could not reach.
	if db.dataDir, err = os.MkdirTemp("", "quorlog-postgres-"); err != nil {
		return nil, err
	}
	if err := db.launch(ctx, s); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func (db *postgres) launch(ctx context.Context, s *stage) (err error) {
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(db.dataDir, nobody, nobody); err != nil {
			return err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(db.binDir, program), append(args, "-D", db.dataDir)...)
		cmd.Dir, cmd.SysProcAttr = db.dataDir, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	if _, err := cluster.Output(command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")); err != nil {
		return err
	}
	db.server, err = s.start("postgres", command("postgres", "-h", db.host, "-p", db.port, "-c", "unix_socket_directories=", "-c", "wal_level=logical", "-c", "fsync=off"))
	if err != nil {
		return err
	}
	return s.await(ctx, "PostgreSQL", func(ctx context.Context) error {
		_, err := db.run(ctx, "SELECT 1")
		return err
	})
}

// run executes statements, each in a transaction of its own, and returns the bare rows.
func (db *postgres) run(ctx context.Context, sql string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(db.binDir, "psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
		"--set=ON_ERROR_STOP=1", "--host", db.host, "--port", db.port, "--username=postgres", "--dbname=postgres")
	cmd.Stdin = strings.NewReader(sql)
	return cluster.Output(cmd)
}

func (db *postgres) close() error {
	if db.server != nil {
		db.server.Stop(syscall.SIGQUIT) // A kill would leave its children and its shared memory.
	}
	return os.RemoveAll(db.dataDir)
}
