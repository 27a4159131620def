package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/compat/golang"
)

var (
	scenarioNames = flag.String("scenarios", "", "the scenarios to run (default all, which doc.go describes)")
	quick         = flag.Bool("quick", false, "run only the scenarios "+strings.Join(quickScenarios, " and ")+", with their checks at once")
	clientNames   = flag.String("clients", "", "the clients to run them with (default all that each has)")
	filePath      = flag.String("file", "", "in the round trip, write the text file at `PATH`, less its empty lines (default Go's own source tree)")
	brokerName    = flag.String("broker", "quorlog", "the broker to run: quorlog or kafka")
	parallel      = flag.Int("parallel", 1, "how many checks to run at once, each on a cluster of its own")
	programName   = flag.String("program", "", "be the program of this `name` in golang/, as a scenario asks")
)

// scenario is something to do with each of some clients.
type scenario struct {
	name    string
	clients []string
	checks  func(ctx context.Context, p *programs, client string) ([]check, error)
}

var scenarios = []scenario{
	{"differential", []string{"kmsg"}, differentialChecks},
	{"basics", basicsClients, basicsChecks},
	{"roundtrip", []string{"kcat", "franz-go", "java"}, roundTripChecks},
	{"group", memberClients, groupChecks},
	{"transactions", []string{"franz-go", "streams", "java", "librdkafka"}, transactionChecks},
	{"kgo", []string{"franz-go"}, kgoChecks},
	{"tools", []string{"java"}, toolChecks},
	{"security", []string{"java", "kcat", "franz-go"}, securityChecks},
	{"connect", []string{"java"}, connectChecks},
	{"mirror", []string{"java"}, mirrorChecks},
}

// quickScenarios are those that CI runs.
var quickScenarios = []string{"basics", "differential"}

func main() {
	flag.Parse()
	cluster.Main("compat", run)
}

func run(ctx context.Context) (err error) {
	switch {
	case *programName != "":
		return golang.Run(ctx, *programName, flag.Args())
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	case *parallel < 1:
		return errors.New("-parallel must be at least 1")
	case *quick && *scenarioNames != "":
		return errors.New("-quick chooses the scenarios: leave out one of -quick and -scenarios")
	case *quick:
		*parallel = max(*parallel, 8) // The checks mostly wait for clients' timers.
		for _, s := range scenarios {
			if slices.Contains(quickScenarios, s.name) {
				*scenarioNames += s.name + ","
			}
		}
	}
	chosen, err := choose(*scenarioNames, *clientNames)
	if err != nil {
		return err
	}
	workspace, err := cluster.NewWorkspace(ctx, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, workspace.Close()) }()
	start, err := starter(ctx, workspace)
	if err != nil {
		return err
	}
	checks, err := prepare(ctx, workspace, chosen)
	if err != nil {
		return err
	}
	return runChecks(ctx, checks, start)
}

// choose narrows the scenarios and their clients to those in two lists. An empty list names all.
func choose(scenarioList, clientList string) ([]scenario, error) {
	names := func(list string) []string {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	}
	named := func(list, name string) bool { return len(names(list)) == 0 || slices.Contains(names(list), name) }
	var chosen []scenario
	var used, menu []string
	for _, s := range scenarios {
		menu = append(menu, fmt.Sprintf("%s (%s)", s.name, strings.Join(s.clients, ", ")))
		s.clients = slices.DeleteFunc(slices.Clone(s.clients), func(client string) bool { return !named(clientList, client) })
		if named(scenarioList, s.name) && len(s.clients) > 0 {
			chosen = append(chosen, s)
			used = append(append(used, s.name), s.clients...)
		}
	}
	for _, name := range names(scenarioList + "," + clientList) {
		if !slices.Contains(used, name) {
			return nil, fmt.Errorf("nothing to run for %q: the scenarios and their clients are %s", name, strings.Join(menu, ", "))
		}
	}
	return chosen, nil
}

func prepare(ctx context.Context, workspace *cluster.Workspace, chosen []scenario) ([]check, error) {
	p, err := newPrograms(workspace)
	if err != nil {
		return nil, err
	}
	var all []check
	for _, s := range chosen {
		for _, client := range s.clients {
			checks, err := s.checks(ctx, p, client)
			if err != nil {
				return nil, err
			}
			for _, c := range checks {
				c.name = s.name + " " + c.name
				all = append(all, c)
			}
		}
	}
	return all, nil
}
