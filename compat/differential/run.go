package differential

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
)

// playsAtOnce hides the time that scripts spend waiting.
const playsAtOnce = 12

// A script is one case. It may look at its own broker's answers, but must take the same steps with both.
type script struct {
	subject kmsg.Key
	name    string
	// since is the first version that the script suits.
	since int16
	play  func(*session)
}

// manyAPIs is the subject of a script that is played once, and chooses its own versions.
const manyAPIs kmsg.Key = -1

// A play is one script at one version, and what each broker said.
type play struct {
	script
	version        int16
	kafka, quorlog []exchange
}

// A stage is the scripts that share a pair of clusters.
type stage struct {
	nodes   int
	scripts []script
}

func stages() []stage {
	return []stage{
		{1, slices.Concat(connectionCases, clusterCases, topicCases, configCases, produceCases, fetchCases,
			classicGroupCases, consumerGroupCases, offsetCases, transactionCases, accessCases)},
		{3, replicaCases},
	}
}

// Run returns a line on what it has compared. binary is the quorlog command, and docsPath leads to docs/kafka.md.
func Run(ctx context.Context, workspace *cluster.Workspace, binary, docsPath string) (string, error) {
	docs, err := os.ReadFile(docsPath)
	if err != nil {
		return "", err
	}
	var plays []*play
	var advertised versions
	cases := 0
	for _, stage := range stages() {
		kafka, quorlog, err := startBrokers(ctx, workspace, binary, stage.nodes)
		if err != nil {
			return "", err
		}
		advertised, cases = quorlog.versions, cases+len(stage.scripts)
		played := playAll(ctx, stage.scripts, kafka, quorlog)
		if err := errors.Join(ctx.Err(), kafka.close(), quorlog.close()); err != nil {
			return "", err
		}
		plays = append(plays, played...)
	}
	faults := slices.Concat(unexcused(plays, allowances), undocumented(allowances, string(docs)), unexercised(plays, advertised))
	requests := 0
	for _, p := range plays {
		requests += len(p.quorlog)
	}
	summary := fmt.Sprintf("%d cases, %d versions of %d APIs, %d requests, %d deliberate differences",
		cases, advertised.count(), len(advertised), requests, len(allowances))
	if len(faults) > 0 {
		return "", fmt.Errorf("%d faults in %s:\n%s", len(faults), summary, strings.Join(faults, "\n"))
	}
	return summary, nil
}

func playAll(ctx context.Context, scripts []script, kafka, quorlog *broker) (plays []*play) {
	var playing errgroup.Group
	playing.SetLimit(2 * playsAtOnce)
	for _, s := range scripts {
		served := quorlog.versions[s.subject]
		for version := max(served.MinVersion, s.since); version <= served.MaxVersion; version++ {
			p := &play{script: s, version: version}
			prefix := fmt.Sprintf(prefixFormat, len(plays))
			plays = append(plays, p)
			for b, trace := range map[*broker]*[]exchange{kafka: &p.kafka, quorlog: &p.quorlog} {
				playing.Go(func() error {
					*trace = newSession(ctx, b, prefix, s.subject, version).run(s.play)
					return nil
				})
			}
		}
	}
	_ = playing.Wait() // A failure is the last step of its trace.
	return plays
}
