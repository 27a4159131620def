package golang

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// member speaks the line protocol of ../member.go.
type member struct {
	name, group, topic string
	brokers            []string
	session, heartbeat time.Duration
}

// asMember makes a program of a function that takes part in a group until its context ends.
func asMember(run func(member, context.Context) error) program {
	return func(ctx context.Context, args []string) (err error) {
		if len(args) != 6 {
			return fmt.Errorf("a member takes NAME BROKERS GROUP TOPIC SESSION_MS HEARTBEAT_MS, not %q", args)
		}
		m := member{name: args[0], brokers: strings.Split(args[1], ","), group: args[2], topic: args[3]}
		if m.session, err = time.ParseDuration(args[4] + "ms"); err != nil {
			return err
		}
		if m.heartbeat, err = time.ParseDuration(args[5] + "ms"); err != nil {
			return err
		}
		ctx, leave := context.WithCancel(ctx)
		go func() {
			defer leave()
			_, _ = io.Copy(io.Discard, os.Stdin) // An error ends the input too.
		}()
		return run(m, ctx)
	}
}

func (m member) say(words ...any) { fmt.Println(append([]any{m.name}, words...)...) }

func (m member) sayPartitions(event string, byTopic map[string][]int32) {
	words := []any{event}
	for _, partition := range byTopic[m.topic] {
		words = append(words, partition)
	}
	m.say(words...)
}
