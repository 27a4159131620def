package main

// A driver is a program that makes one client's calls, with its default settings. Its last argument is BROKERS. It reads
// a command from each line of its input, and prints one line in answer:
//
//	ok WORD...
//	error CODE TEXT    CODE is Kafka's number for the error, or -1
//
// These are the commands, and the words that answer them. Their order matters only among records.
//
//	produce TOPIC CODEC RECORD...      (CODEC may be "default"; the client chooses the partitions)
//	send TOPIC VALUE                   (with an idempotent producer that lasts as long as the driver)
//	consume TOPIC GROUP COUNT          RECORD...  (from the group's commit or the start; it then commits and leaves)
//	create TOPIC PARTITIONS KEY VALUE  (with three replicas and that config)
//	topics                             TOPIC...
//	describe TOPIC                     PARTITION:REPLICAS:IN_SYNC...  (the last two are counts)
//	config TOPIC KEY                   VALUE
//	alter TOPIC KEY VALUE
//	grow TOPIC PARTITIONS
//	delete TOPIC
//	groups                             GROUP...
//	group GROUP                        STATE CLIENT_ID:PARTITION...  (the state in lower case)
//	offsets GROUP                      TOPIC:PARTITION:OFFSET...
//	delete-group GROUP
//
// A RECORD is TIMESTAMP,KEY,VALUE and then ,NAME,VALUE for each header. Keys and values are in hexadecimal, or - for null.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/bench/cluster"
)

// driver is a running driver. One goroutine may use it at a time.
type driver struct {
	cmd      *exec.Cmd
	commands io.Writer
	answers  *bufio.Reader
	// log is the file that takes its standard error.
	log *os.File
	// patience is how long an answer may stay out of date.
	patience time.Duration
}

// startDriver starts a program, which is killed when ctx ends.
func startDriver(ctx context.Context, command []string, brokers *cluster.Cluster, logDir string) (d *driver, err error) {
	d = &driver{cmd: exec.CommandContext(ctx, command[0], slices.Concat(command[1:], []string{strings.Join(brokers.Brokers, ",")})...)}
	if brokers.Name == "kafka" {
		d.patience = 10 * time.Second // Its brokers learn of a change some time after it is acknowledged.
	}
	if d.log, err = os.CreateTemp(logDir, "driver"); err != nil {
		return nil, err
	}
	d.cmd.Stderr = d.log
	commands, inErr := d.cmd.StdinPipe()
	answers, outErr := d.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, d.cmd.Start()); err != nil {
		return nil, errors.Join(err, d.log.Close())
	}
	d.commands, d.answers = commands, bufio.NewReader(answers)
	return d, nil
}

// stop kills the program. If err is not nil, it returns it with the program's last words.
func (d *driver) stop(err error) error {
	_ = d.cmd.Process.Kill() // Fails only if the process has ended.
	_ = d.cmd.Wait()         // It has been killed.
	d.log.Close()
	if err == nil {
		return nil
	}
	log, readErr := os.ReadFile(d.log.Name())
	return errors.Join(fmt.Errorf("%w\n%s", err, log[max(0, len(log)-3000):]), readErr)
}

// call returns the words after "ok". An error that has a code wraps kerr's.
func (d *driver) call(command string) ([]string, error) {
	if _, err := fmt.Fprintln(d.commands, command); err != nil {
		return nil, fmt.Errorf("%.60s: %w", command, err)
	}
	answer, err := d.answers.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("%.60s: no answer: %w", command, err)
	}
	if words := strings.Fields(answer); len(words) > 0 && words[0] == "ok" {
		return words[1:], nil
	}
	var code int16
	if _, err := fmt.Sscanf(answer, "error %d", &code); err != nil || code <= 0 {
		return nil, fmt.Errorf("%.60s: %.500s", command, strings.TrimSpace(answer))
	}
	return nil, fmt.Errorf("%.60s: %.500s (%w)", command, strings.TrimSpace(answer), kerr.ErrorForCode(code))
}

// expect makes a call that must be answered with these words, in any order.
func (d *driver) expect(command string, want ...string) error {
	slices.Sort(want)
	for deadline := time.Now().Add(d.patience); ; time.Sleep(100 * time.Millisecond) {
		got, err := d.call(command)
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%s: got %s, want %s", command, got, want)
		}
		if err == nil || len(want) == 0 || time.Now().After(deadline) {
			return err
		}
	}
}

// expectError makes a call that must be refused.
func (d *driver) expectError(command string, want *kerr.Error) error {
	got, err := d.call(command)
	switch {
	case errors.Is(err, want):
		return nil
	case err == nil:
		return fmt.Errorf("%s: got %s, want %s", command, got, want.Message)
	}
	return fmt.Errorf("%w; want %s", err, want.Message)
}
