//go:build unix

package chaos

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/secure"
)

// The nodes of a soak. A restart would hide a leak of memory, and a new disk one of files, so one node is spared both, and another the second.
const (
	survivor = 1 + iota
	restarted
	replaced
)

const (
	// shortestSoak lets retention and the caches reach their plateaus within the first third.
	shortestSoak = 2 * time.Minute
	// soakMemory keeps the caches and the journal small, so that they are soon full and cannot hide a leak.
	soakMemory = "256MiB"
	soakUser   = "soak"
	// calm is long enough for leaders to return to a node that has restarted.
	calm = 7 * time.Second
)

type soak struct {
	*stage
	load               *soakLoad
	certs, httpAddress string
}

// Soak uses every feature of a secured cluster of three at once, while nodes are killed and a disk is
// replaced. It fails if a client is told anything untrue, if the cluster is not intact in the end, or
// if a gauge is not flat. It needs Linux, and leaves no process behind.
func Soak(ctx context.Context, cfg Config) error {
	if cfg.Duration < shortestSoak {
		return fmt.Errorf("a soak takes at least %v", shortestSoak)
	}
	ports, err := localcluster.FreePorts(1)
	if err != nil {
		return err
	}
	certs, httpAddress := filepath.Join(cfg.Dir, "certs"), fmt.Sprint("127.0.0.1:", ports[0])
	cfg.Program.Env = append(slices.Clip(cfg.Program.Env), "QUORLOG_CERTS="+certs)
	layout := localcluster.Config{Flags: []string{"--memory", soakMemory}, FlagsOf: map[int][]string{survivor: {"--http", httpAddress}}}
	return onStage(cfg, 3, layout, func(stage *stage) error {
		s := &soak{stage: stage, certs: certs, httpAddress: httpAddress}
		return steps(ctx, s.command("certs"), s.starting(survivor, restarted, replaced), s.addUser, s.play)
	})
}

// addUser makes the user as whom every client logs in, by SCRAM over TLS.
func (s *soak) addUser(ctx context.Context) error {
	password, file := cryptorand.Text(), filepath.Join(s.Dir, "password")
	trust, err := secure.ClientConfig(filepath.Join(s.certs, secure.AuthorityFile), "", "")
	if err := errors.Join(err, os.WriteFile(file, []byte(password), 0o600)); err != nil {
		return err
	}
	s.login = []kgo.Opt{kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: soakUser, Pass: password}.AsSha256Mechanism())}
	return steps(ctx, s.command("user", "create", soakUser, "--new-password-file", file), s.command("acl", "allow", soakUser, "--everything"))
}

func (s *soak) play(ctx context.Context) error {
	asAdmin, err := secure.ClientConfig(filepath.Join(s.certs, secure.AuthorityFile), filepath.Join(s.certs, secure.ClientFile("admin")), "")
	if err != nil {
		return err
	}
	w := s.newWatch(&http.Client{Transport: &http.Transport{TLSClientConfig: asAdmin}, Timeout: patience})
	defer w.client.CloseIdleConnections()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s.load = &soakLoad{addrs: s.cluster.Addrs(), login: s.login, seed: s.Seed, note: s.note, fail: fail}
	if err := s.load.start(ctx, max(shortestSoak/4, s.Duration/15)); err != nil {
		return err
	}
	var watching sync.WaitGroup
	watching.Go(func() { w.run(ctx) })
	// The verdict must be intact at the first asking.
	err = steps(ctx, s.load.progress, s.torment, s.load.finish, s.replicating(3), s.command("check", "--deep"))
	err = cmp.Or(context.Cause(ctx), err)
	fail(err)
	s.load.writers.stop()
	s.load.readers.stop()
	watching.Wait()
	if err != nil {
		return err
	}
	return errors.Join(w.judge(), s.stop(context.WithoutCancel(ctx), s.cluster.IDs()))
}

// torment repeats one cycle of faults, so that each third of the soak has the same mix.
func (s *soak) torment(ctx context.Context) error {
	cycle := []step{
		s.killing(restarted), s.emptying(replaced), s.killing(restarted, replaced), s.killing(replaced), s.stopping(restarted),
	}
	down := func(ctx context.Context) error { return s.wait(ctx, longestHold) }
	round := 0
	for end := time.Now().Add(s.Duration); time.Now().Before(end); round++ {
		if err := steps(ctx, cycle[round%len(cycle)], down, s.heal, waiting(calm), s.load.progress, s.replicating(3), s.checking(diagnose.Intact)); err != nil {
			return fmt.Errorf("round %d: %w", round+1, err)
		}
	}
	if round < len(cycle) {
		return fmt.Errorf("there was time for only %d of the %d kinds of fault", round, len(cycle))
	}
	s.note("%d rounds of faults, of which %d replaced a disk", round, (round+len(cycle)-2)/len(cycle))
	return nil
}
