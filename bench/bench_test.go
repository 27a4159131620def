package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog/bench/features"
)

// scripted is a system that scores what it is told to, and notes what is asked of it.
type scripted struct {
	name   string
	scores []float64
	events *[]string
}

func (s *scripted) start(context.Context, *environment, []string) (contender, error) { return s, nil }

func (s *scripted) turn(_ context.Context, cell string) (sample, error) {
	*s.events = append(*s.events, s.name+":"+cell)
	if len(s.scores) == 0 {
		return sample{}, errors.New("out of scores")
	}
	score := s.scores[0]
	s.scores = s.scores[1:]
	return sample{score: score}, nil
}

func (s *scripted) cpu() (time.Duration, error) { return 0, nil }

func (s *scripted) close() error {
	*s.events = append(*s.events, s.name+":close")
	return nil
}

func runScripted(t *testing.T, args string, ourScores, peerScores []float64) (output, events string, err error) {
	t.Helper()
	o, err := parseOptions(strings.Fields(args), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var log []string
	r := row{
		name: "row", cells: []cell{{"c", "x/s", target{{{times: 2}}}}},
		systems: []system{
			{name: ours, start: (&scripted{"A", ourScores, &log}).start},
			{name: "peer", start: (&scripted{"B", peerScores, &log}).start},
		},
	}
	var out strings.Builder
	err = runRow(t.Context(), &environment{options: o}, r, func(r result) error { return r.writeJSON(&out) })
	return out.String(), strings.Join(log, " "), err
}

func TestSystemsTakeTurnsAndAreClosed(t *testing.T) {
	_, events, err := runScripted(t, "", []float64{1, 1, 1}, []float64{1, 1, 1})
	if want := "A:c B:c A:c B:c A:c B:c B:close A:close"; err != nil || events != want {
		t.Errorf("got %q, %v; want %q", events, err, want)
	}
}

func TestAFailedTurnReportsNothingAndClosesBoth(t *testing.T) {
	output, events, err := runScripted(t, "", []float64{1, 1, 1}, nil)
	if want := "A:c B:c B:close A:close"; err == nil || output != "" || events != want {
		t.Errorf("got %q, %q, %v; want no output, %q and an error", output, events, err, want)
	}
}

func TestTheRatioIsOfMedians(t *testing.T) {
	for _, test := range []struct {
		args       string
		ours, peer []float64
		want       string
	}{
		{"", []float64{900, 10, 40}, []float64{20, 1, 21}, `"ours":40,"peer":20,"ratio":2,"target":2,"met":true`},
		{"-turns 2", []float64{10, 20}, []float64{10, 10}, `"ours":15,"peer":10,"ratio":1.5,"target":2,"met":false`},
	} {
		output, _, err := runScripted(t, test.args, test.ours, test.peer)
		if want := `{"name":"row","cell":"c",` + test.want; err != nil || !strings.HasPrefix(output, want) {
			t.Errorf("%q: got %s, %v; want it to start with %s", test.args, output, err, want)
		}
	}
}

func TestLatenciesArePooledOverTurns(t *testing.T) {
	samples := make([]sample, 2)
	for millis := 1000; millis > 0; millis-- {
		s := &samples[millis/501]
		s.latencies = append(s.latencies, time.Duration(millis)*time.Millisecond)
	}
	want := summary{{"p50_ms", 500}, {"p99_ms", 990}, {"p999_ms", 999}}
	if got := summarize(samples)[3:]; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChoosingRowsAndCells(t *testing.T) {
	o, err := parseOptions(strings.Fields("-only kafka-default -cell 1KiB/16p/ -systems kafka-shipped"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if len(o.rows) != 1 || o.rows[0].name != "kafka-default" || !slices.Equal(o.rows[0].cellNames(), []string{"1KiB/16p/1c", "1KiB/16p/32c"}) ||
		len(o.rows[0].systems) != 1 || o.rows[0].systems[0].name != kafkaShipped {
		t.Errorf("chose %+v", o.rows)
	}
}

func TestABadCommandLineNamesItsFault(t *testing.T) {
	for args, want := range map[string]string{
		"-only kafka":       `no row is called "kafka"`,
		"-cell 2KiB":        `no cell's name holds "2KiB"`,
		"-systems redpanda": `no system is called "redpanda"`,
		"-turns 0":          "must be positive",
		"-kafka-config x":   "KEY=VALUE",
		"kafka-synced":      "choose rows with -only",
	} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestRowsOfTheSameWorkShareTurnsAndReportApart(t *testing.T) {
	var events, reports []string
	against := func(name, peer string, score, times float64) row {
		return row{name: name, work: "w", cells: []cell{{"c", "x/s", target{{{times: times}}}}}, systems: []system{
			{name: ours, start: (&scripted{"A", []float64{6}, &events}).start},
			{name: peer, start: (&scripted{peer, []float64{score}, &events}).start},
		}}
	}
	for _, r := range joinRows([]row{against("first", "B", 2, 2), against("second", "C", 12, 1)}) {
		err := runRow(t.Context(), &environment{options: options{turns: 1}}, r, func(r result) error {
			reports = append(reports, fmt.Sprintf("%s: %gx %s of %g", r.Name, *r.Ratio, r.Against, r.Target))
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"A:c", "B:c", "C:c", "C:close", "B:close", "A:close"}; !slices.Equal(events, want) {
		t.Errorf("did %q, want %q", events, want)
	}
	if want := []string{"first: 3x B of 2", "second: 0.5x C of 1"}; !slices.Equal(reports, want) {
		t.Errorf("reported %q, want %q", reports, want)
	}
}

func TestEachStepIsReportedWithTheSystemsThatTookIt(t *testing.T) {
	took := func(name string, millis int) features.Step {
		return features.Step{Name: name, Times: []time.Duration{time.Hour, time.Duration(millis) * time.Millisecond, 0}}
	}
	r := row{name: "row", cells: storyCells([]features.Story{{Name: "things", Sizes: []int{7}}}), systems: []system{{name: ours}, {name: "peer"}}}
	results := r.results(0, [][]sample{
		{stepsSample([]features.Step{took("make", 2), took("check", 5)})},
		{stepsSample([]features.Step{took("make", 3)})},
	})
	if len(results) != 2 || results[0].Step != "make" || *results[0].Ratio != 1.5 || *results[0].Met || *results[1].Ours != 5 || results[1].Ratio != nil {
		t.Fatalf("got %+v", results)
	}
	if line := results[0].line(); !strings.HasPrefix(line, "things/7") || !strings.HasSuffix(line, "1.50x short") {
		t.Errorf("got %q", line)
	}
}

func TestAWrongAnswerEndsAStory(t *testing.T) {
	watch := features.Watch{CPU: func() (nodes, client time.Duration, err error) { return 0, 0, nil }}
	answer := 0
	watch.Repeat("count", func() error { answer++; return features.Expect(answer, 0) })
	watch.Once("later", func() error { answer++; return nil })
	if answer != 1 || watch.Err == nil || watch.Err.Error() != "count: got 1, want 0" {
		t.Errorf("took %d steps, and ended with %v", answer, watch.Err)
	}
}
