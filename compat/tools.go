package main

import (
	"bufio"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

//go:embed transcripts/*.txt transcripts/secured/*.txt
var transcripts embed.FS

const transcriptTimeout = 3 * time.Minute

// firstTimestamp is that of offset 0 of a partition that a transcript writes. Each later record is a minute younger.
var firstTimestamp = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func toolChecks(ctx context.Context, p *programs, _ string) ([]check, error) {
	return transcriptChecks(ctx, p, "transcripts", nil)
}

// transcriptChecks plays each transcript in a directory. It starts with the given files, by name.
func transcriptChecks(ctx context.Context, p *programs, from string, given map[string]string) ([]check, error) {
	command, err := p.java(ctx, "Tools", slices.Concat(briefJVM, []string{"-Dlog4j2.level=OFF"})...)
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(transcripts, from+"/*.txt")
	if err != nil {
		return nil, err
	}
	var checks []check
	for _, file := range files {
		text, err := transcripts.ReadFile(file)
		if err != nil {
			return nil, err
		}
		exchanges, err := parseTranscript(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		checks = append(checks, check{name: path.Base(file), run: func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
			dir, err := os.MkdirTemp(p.sourceDir, "transcript")
			if err != nil {
				return "", err
			}
			for name, content := range given {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
					return "", err
				}
			}
			session := toolSession{programs: p, brokers: brokers, dir: dir, written: map[string][]int64{}, producers: map[string]*kgo.Client{}}
			return fmt.Sprintf("%d commands", len(exchanges)), session.run(ctx, command, exchanges)
		}})
	}
	return checks, nil
}

// toolSession plays one transcript.
type toolSession struct {
	programs *programs
	brokers  *cluster.Cluster
	// dir holds the transcript's files.
	dir string
	// written counts the records in each partition of each topic.
	written map[string][]int64
	// group is the one that has a member, if any.
	group *group
	// producers have transactions open, by transactional id.
	producers map[string]*kgo.Client
}

func (s *toolSession) run(ctx context.Context, command []string, exchanges []exchange) error {
	ctx, cancel := context.WithTimeout(ctx, transcriptTimeout)
	defer cancel()
	jvm := exec.CommandContext(ctx, command[0], command[1:]...)
	jvm.Stderr = os.Stderr
	commands, err := jvm.StdinPipe()
	if err != nil {
		return err
	}
	output, err := jvm.StdoutPipe()
	if err != nil {
		return err
	}
	if err := jvm.Start(); err != nil {
		return err
	}
	defer func() {
		cancel()
		_ = jvm.Wait() // It has been killed.
		if s.group != nil {
			s.group.close()
		}
		for _, producer := range s.producers {
			producer.Close()
		}
	}()

	answers := bufio.NewReader(output)
	var faults []error
	for _, e := range exchanges {
		var printed string
		if e.isTool {
			printed, err = s.callTool(commands, answers, e.command)
		} else {
			err = s.act(ctx, e.command[0], e.command[1:])
		}
		if err != nil {
			return errors.Join(append(faults, fmt.Errorf("line %d: %w", e.line, err), ctx.Err())...)
		}
		faults = append(faults, e.check(printed))
	}
	return errors.Join(faults...)
}

func (s *toolSession) callTool(commands io.Writer, answers *bufio.Reader, words []string) (string, error) {
	words = slices.Concat(words[:1], []string{"--bootstrap-server", strings.Join(s.brokers.Brokers, ",")}, words[1:])
	for i, word := range words {
		if name, isFile := strings.CutPrefix(word, "@"); isFile {
			words[i] = filepath.Join(s.dir, name)
		}
	}
	if _, err := fmt.Fprintln(commands, strings.Join(words, "\t")); err != nil {
		return "", err
	}
	answer, err := answers.ReadString(0)
	return strings.TrimSuffix(answer, "\x00"), err
}
