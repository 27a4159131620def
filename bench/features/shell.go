package features

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quorlog/quorlog/bench/cluster"
)

// A command is a step at a shell. Arguments have spaces between them.
type command struct {
	name, quorlog string
	// kafka begins with the tool's class. It is empty if there is no such tool.
	kafka string
	input []byte
	check func(output string) error
}

func (s *Stage) run(commands ...command) {
	for _, c := range commands {
		if s.isKafka() && c.kafka == "" {
			continue
		}
		// A file takes the output, since to gather much of it in memory would take as long as to print it.
		path := filepath.Join(s.Workspace.Dir, "output")
		var cmd *exec.Cmd
		var file *os.File
		s.Do(c.name, func() (err error) {
			if cmd, err = s.prepare(c); err == nil {
				file, err = os.Create(path)
				cmd.Stdout = file
			}
			return err
		})
		s.Once(c.name, func() (err error) {
			if _, err = cluster.Output(cmd); err == nil {
				s.commandsCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			return errors.Join(err, file.Close())
		})
		s.Do(c.name, func() error {
			output, err := os.ReadFile(path)
			if err = errors.Join(err, os.Remove(path)); err != nil || c.check == nil {
				return err
			}
			return c.check(string(output))
		})
	}
}

func (s *Stage) prepare(c command) (*exec.Cmd, error) {
	brokers := strings.Join(s.Brokers, ",")
	cmd := exec.CommandContext(s.ctx, s.Binary, strings.Fields(c.quorlog)...)
	if s.isKafka() {
		classpath, err := s.Workspace.KafkaClasspath(s.ctx)
		if err != nil {
			return nil, err
		}
		cmd = exec.CommandContext(s.ctx, "java", slices.Concat([]string{"-Xmx512m", "-Dfile.encoding=UTF-8", "-Dlog4j2.level=OFF", "-cp", classpath},
			strings.Fields(c.kafka), []string{"--bootstrap-server", brokers})...)
	}
	cmd.Dir, cmd.Stdin, cmd.Env = s.Workspace.Dir, bytes.NewReader(c.input), append(os.Environ(), "QUORLOG_BROKERS="+brokers)
	return cmd, nil
}

// mentions checks that some text comes at least n times.
func mentions(text string, n int) func(string) error {
	return func(output string) error {
		if found := strings.Count(output, text); found < n {
			return fmt.Errorf("%q is there %d times, not %d: %.300s", text, found, n, output)
		}
		return nil
	}
}

func (s *Stage) expectOutput(arguments string, check func(string) error) error {
	cmd, err := s.prepare(command{quorlog: arguments})
	if err != nil {
		return err
	}
	output, err := cluster.Output(cmd)
	return errors.Join(err, check(output))
}
