package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

type options struct {
	// rows holds the chosen rows, each with only its chosen cells and systems.
	rows      []row
	json, tls bool
	dir       string

	turns                int
	turn, leadIn, warmUp time.Duration

	batchBytes, windowBytes int
	linger                  time.Duration
	rate                    float64

	quorlogBinary string
	quorlogFlags  []string
	kafkaSettings []string
	profileDir    string
}

// parseOptions reads the command line. It writes only the usage text to help.
func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	only := flags.String("only", "", "run only these rows: `NAME[,NAME]` of "+strings.Join(rowNames(), ", "))
	cellPart := flags.String("cell", "", "run only the cells whose name holds this `SUBSTRING`, such as 1KiB/16p/; ^ stands for the name's start")
	systems := flags.String("systems", "", "run only these systems: `NAME[,NAME]` of "+strings.Join(systemNames(), ", "))
	flags.BoolVar(&o.json, "json", false, "print one JSON object for each cell")
	flags.BoolVar(&o.tls, "tls", false, "use mutual TLS between Quorlog's and Kafka's nodes, and with their clients")
	flags.StringVar(&o.dir, "dir", "", "keep the data under `DIR`, on the disk to measure (default bench/target)")
	flags.IntVar(&o.turns, "turns", 3, "turns for each system in each cell")
	flags.DurationVar(&o.turn, "turn", 5*time.Second, "measured time in a turn")
	flags.DurationVar(&o.leadIn, "lead-in", time.Second, "load before the measured time of each turn")
	flags.DurationVar(&o.warmUp, "warmup", time.Minute, "load on Kafka's JVMs before the first row that uses them; Quorlog gets at most one turn of it")
	flags.IntVar(&o.batchBytes, "batch", 128<<10, "the client's batch size, in `BYTES`")
	flags.IntVar(&o.windowBytes, "window", 32<<20, "unacknowledged `BYTES`, over all connections")
	flags.DurationVar(&o.linger, "linger", 10*time.Millisecond, "how long a batch that is not full waits")
	flags.Float64Var(&o.rate, "rate", 0, "`RECORDS` a second in kafka-latency (default half of Kafka's peak)")
	flags.StringVar(&o.quorlogBinary, "quorlog", "", "run the binary at `PATH` instead of building one")
	quorlogFlags := flags.String("quorlog-flags", "", "more `FLAGS` for quorlog serve, separated by spaces")
	flags.StringVar(&o.profileDir, "profile", "", "write CPU and heap profiles of each Quorlog node in each turn to `DIR`")
	flags.Func("kafka-config", "set `KEY=VALUE` on Kafka's brokers; may be repeated", func(setting string) error {
		if !strings.Contains(setting, "=") {
			return errors.New("want KEY=VALUE")
		}
		o.kafkaSettings = append(o.kafkaSettings, setting)
		return nil
	})

	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(help)
		flags.Usage()
	}
	switch {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose rows with -only", flags.Arg(0))
	case o.turns < 1 || o.turn <= 0:
		return o, errors.New("-turns and -turn must be positive")
	}
	o.quorlogFlags = strings.Fields(*quorlogFlags)
	if o.rows, err = selectRows(*only, *cellPart); err == nil && *systems != "" {
		o.rows, err = selectSystems(o.rows, strings.Split(*systems, ","))
	}
	if err == nil && o.tls {
		o.rows, err = rowsWithTLS(o.rows, *only != "")
	}
	return o, err
}

// rowsWithTLS leaves out those that have none, or refuses one that was named.
func rowsWithTLS(chosen []row, named bool) ([]row, error) {
	lacksTLS := func(r row) bool {
		return strings.HasPrefix(r.name, "lib-") || strings.HasPrefix(r.name, "features-") || r.name == "nats" || r.name == "growth"
	}
	if i := slices.IndexFunc(chosen, lacksTLS); i >= 0 && named {
		return nil, fmt.Errorf("%s has no TLS: leave out that row or -tls", chosen[i].name)
	}
	return slices.DeleteFunc(chosen, lacksTLS), nil
}

func systemNames() []string {
	var names []string
	for _, r := range rows {
		for _, s := range r.systems {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func selectSystems(chosen []row, names []string) ([]row, error) {
	for _, name := range names {
		if !slices.Contains(systemNames(), name) {
			return nil, fmt.Errorf("no system is called %q: choose from %s", name, strings.Join(systemNames(), ", "))
		}
	}
	for i, r := range chosen {
		chosen[i].systems = slices.DeleteFunc(slices.Clone(r.systems), func(s system) bool { return !slices.Contains(names, s.name) })
	}
	if chosen = slices.DeleteFunc(chosen, func(r row) bool { return len(r.systems) == 0 }); len(chosen) == 0 {
		return nil, fmt.Errorf("the chosen rows do not run %s", strings.Join(names, " or "))
	}
	return chosen, nil
}

func rowNames() []string {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

func selectRows(only, cellPart string) ([]row, error) {
	names := rowNames()
	if only != "" {
		names = strings.Split(only, ",")
	}
	var selected []row
	var example string
	for _, name := range names {
		i := slices.Index(rowNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("no row is called %q: choose from %s", name, strings.Join(rowNames(), ", "))
		}
		r := rows[i]
		if r.onRequest && only == "" {
			continue
		}
		example = r.cells[0].name
		r.cells = slices.DeleteFunc(slices.Clone(r.cells), func(c cell) bool { return !strings.Contains("^"+c.name, cellPart) })
		if len(r.cells) > 0 {
			selected = append(selected, r)
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("no cell's name holds %q: they look like %s", cellPart, example)
	}
	return selected, nil
}
