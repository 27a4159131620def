package golden

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog"
)

// A text is a state machine that appends each command, and answers with its new length.
type text struct{ content []byte }

func (m *text) Apply(_ uint64, command []byte) ([]byte, error) {
	m.content = append(m.content, command...)
	return fmt.Append(nil, len(m.content)), nil
}

func (m *text) Snapshot() (func(io.Writer) error, error) {
	captured := slices.Clone(m.content)
	return func(w io.Writer) error {
		_, err := w.Write(captured)
		return err
	}, nil
}

func (m *text) Restore(_ uint64, snapshot io.Reader) (err error) {
	m.content, err = io.ReadAll(snapshot)
	return err
}

func openLibrary(t *testing.T, dir string) (*quorlog.Node, context.Context) {
	node := must(quorlog.Open(quorlog.Config{ID: 1, Dir: dir}))(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(func() {
		cancel()
		check(t, node.Close())
	})
	return node, ctx
}

func writeLibrary(t *testing.T, dir string) {
	node, ctx := openLibrary(t, dir)
	for name, options := range map[string][]quorlog.GroupOption{"plain": nil, "retained": {quorlog.RetainLog()}, "deleted": nil} {
		g := must(node.Group(name, new(text), options...))(t)
		for _, round := range rounds {
			must(g.Propose(ctx, []byte("+")))(t)
			must(g.ProposeOnce(ctx, round, []byte(round)))(t)
			must(g.ProposeOnce(ctx, round, []byte("repeat")))(t)
			if round == saved {
				check(t, g.Snapshot(ctx))
			}
		}
	}
	check(t, node.DeleteGroup(ctx, "deleted"))
	check(t, node.Import(ctx, "imported", strings.NewReader(strings.Repeat("0123456789", 15_000)))) // a snapshot of three blocks
	check(t, node.Close())
}

func TestLibraryOpens(t *testing.T) {
	eachVersion(t, "library", func(t *testing.T, dir string) {
		wantSound(t, dir)
		node, ctx := openLibrary(t, dir)
		want(t, "groups", must(node.Groups(ctx))(t), []string{"imported", "plain", "retained"})
		open := func(name, content string, options ...quorlog.GroupOption) *quorlog.Group {
			machine := new(text)
			g := must(node.Group(name, machine, options...))(t)
			must(g.Propose(ctx, []byte("+more")))(t)
			want(t, name, string(machine.content), content+"+more")
			return g
		}
		open("imported", strings.Repeat("0123456789", 15_000))
		plain, retained := open("plain", "+saved+logged"), open("retained", "+saved+logged", quorlog.RetainLog())
		for key, result := range map[string]string{saved: "6", logged: "13"} {
			want(t, "the result of key "+key, string(must(plain.ProposeOnce(ctx, key, []byte("again")))(t)), result)
		}
		var commands []string
		for entry, err := range retained.Entries(ctx, 1) {
			check(t, err)
			if commands = append(commands, string(entry.Command)); string(entry.Command) == "+more" {
				break
			}
		}
		want(t, "the retained log", commands, []string{"+", "saved", "+", "logged", "+more"})
	})
}
