package golang

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const replicas = 3

// driver has a method for each command in ../driver.go.
type driver interface {
	produce(ctx context.Context, topic, codec string, records []*kgo.Record) error
	send(topic, value string) error
	consume(ctx context.Context, topic, group string, count int) ([]*kgo.Record, error)
	create(ctx context.Context, topic string, partitions int, key, value string) error
	topics(ctx context.Context) ([]string, error)
	describe(ctx context.Context, topic string) ([]string, error)
	config(ctx context.Context, topic, key string) ([]string, error)
	alter(ctx context.Context, topic, key, value string) error
	grow(ctx context.Context, topic string, partitions int) error
	delete(ctx context.Context, topic string) error
	groups(ctx context.Context) ([]string, error)
	group(ctx context.Context, group string) ([]string, error)
	offsets(ctx context.Context, group string) ([]string, error)
	deleteGroup(ctx context.Context, group string) error

	// code returns Kafka's number for an error.
	code(error) int
}

// asDriver makes a program that answers commands until its input ends.
func asDriver(connect func(brokers []string) (driver, error)) program {
	return func(ctx context.Context, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("a driver takes BROKERS, not %q", args)
		}
		d, err := connect(strings.Split(args[0], ","))
		if err != nil {
			return err
		}
		for commands := bufio.NewReader(os.Stdin); ; {
			line, err := commands.ReadString('\n')
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if words, err := obey(ctx, d, strings.Fields(line)); err != nil {
				fmt.Printf("error %d %q\n", d.code(err), err)
			} else {
				fmt.Println("ok", strings.Join(words, " "))
			}
		}
	}
}

// obey trusts the words, which come from this same command.
func obey(ctx context.Context, d driver, words []string) ([]string, error) {
	number := func(i int) int {
		n, err := strconv.Atoi(words[i])
		if err != nil {
			panic(err)
		}
		return n
	}
	switch words[0] {
	case "produce":
		records, err := parseRecords(words[3:])
		if err != nil {
			return nil, err
		}
		return nil, d.produce(ctx, words[1], strings.Replace(words[2], "default", "none", 1), records)
	case "send":
		return nil, d.send(words[1], words[2])
	case "consume":
		records, err := d.consume(ctx, words[1], words[2], number(3))
		return FormatRecords(records), err
	case "create":
		return nil, d.create(ctx, words[1], number(2), words[3], words[4])
	case "topics":
		return d.topics(ctx)
	case "describe":
		return d.describe(ctx, words[1])
	case "config":
		return d.config(ctx, words[1], words[2])
	case "alter":
		return nil, d.alter(ctx, words[1], words[2], words[3])
	case "grow":
		return nil, d.grow(ctx, words[1], number(2))
	case "delete":
		return nil, d.delete(ctx, words[1])
	case "groups":
		return d.groups(ctx)
	case "group":
		return d.group(ctx, words[1])
	case "offsets":
		return d.offsets(ctx, words[1])
	case "delete-group":
		return nil, d.deleteGroup(ctx, words[1])
	}
	return nil, fmt.Errorf("no command is called %q", words[0])
}
