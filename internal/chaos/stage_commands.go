//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/pause"
	"github.com/twmb/franz-go/pkg/kgo"
)

// quorlog runs a command as an operator would, and notes what it prints.
func (s *stage) quorlog(ctx context.Context, args ...string) (stdout []byte, _ *os.ProcessState, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd, stderr, began := s.Program.Command(ctx, args...), new(strings.Builder), time.Now()
	cmd.Env, cmd.Stderr = append(cmd.Env, "QUORLOG_BROKERS="+strings.Join(s.running(), ",")), stderr
	stdout, err = cmd.Output()
	s.note("quorlog %s took %v\n%s", strings.Join(args, " "), time.Since(began).Round(time.Millisecond), strings.TrimSpace(stderr.String()+string(stdout)))
	if err != nil {
		err = fmt.Errorf("quorlog %s: %w: %s", strings.Join(args, " "), err, stderr)
	}
	return stdout, cmd.ProcessState, err
}

func (s *stage) command(args ...string) step {
	return func(ctx context.Context) error {
		_, _, err := s.quorlog(ctx, args...)
		return err
	}
}

// asking runs a command that prints JSON until its answer is as wanted.
func asking[T any](s *stage, what string, args []string, wanted func(answer T, succeeded bool) bool) step {
	return s.awaiting(what, func(ctx context.Context, _ *kgo.Client) error {
		cmd := s.Program.Command(ctx, append(args, "--json")...)
		for _, address := range s.running() {
			cmd.Args = append(cmd.Args, "--brokers", address)
		}
		var answer T
		printed, err := cmd.Output()
		if json.Unmarshal(printed, &answer) != nil || !wanted(answer, err == nil) {
			return errors.Join(fmt.Errorf("quorlog %v printed %s", args, printed), err, pause.For(ctx, 5*retryInterval))
		}
		return nil
	})
}

func (s *stage) explaining(cause diagnose.Cause, nodes ...int32) step {
	return asking(s, fmt.Sprintf("explaining %s of %v", cause, nodes), []string{"explain"}, func(x diagnose.Explanation, _ bool) bool {
		return slices.ContainsFunc(x.Incidents, func(in diagnose.Incident) bool { return in.Cause == cause && slices.Equal(in.Nodes, nodes) })
	})
}

func (s *stage) checking(verdict diagnose.Verdict, flags ...string) step {
	return asking(s, "the verdict "+string(verdict), append([]string{"check"}, flags...), func(r diagnose.Report, succeeded bool) bool {
		return r.Verdict == verdict && succeeded == (verdict == diagnose.Intact)
	})
}

func (s *stage) losing(name string, from, through int64) step {
	return asking(s, "the loss of "+name, []string{"check"}, func(r diagnose.Report, succeeded bool) bool {
		return r.Verdict == diagnose.Lost && !succeeded && slices.ContainsFunc(r.Findings[0].Partitions, func(p diagnose.Affected) bool {
			return p.Name == name && *p.From == from && *p.Through == through
		})
	})
}
