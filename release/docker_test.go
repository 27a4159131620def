//go:build linux

package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// A dockerfile has a stage that builds in workdir, and one that copies from it to an empty image.
type dockerfile struct {
	workdir          string
	runs             []string
	copies           [][2]string
	env              map[string]string
	user             string
	entrypoint, args []string
}

// readDockerfile refuses what it would not carry out.
func readDockerfile(t *testing.T) dockerfile {
	d := dockerfile{env: map[string]string{}}
	var base string
	for line := range strings.SplitSeq(read(t, "../deploy/Dockerfile"), "\n") {
		instruction, rest, _ := strings.Cut(line, " ")
		words, last := strings.Fields(rest), base == "scratch"
		switch {
		case instruction == "", instruction == "#", line == "COPY . ." && !last, instruction == "EXPOSE", instruction == "VOLUME":
		case instruction == "FROM":
			base = words[0]
		case instruction == "WORKDIR" && !last:
			d.workdir = rest
		case instruction == "RUN" && !last:
			d.runs = append(d.runs, rest)
		case instruction == "COPY" && last && words[0] == "--from=build":
			d.copies = append(d.copies, [2]string(words[len(words)-2:]))
		case instruction == "ENV" && last:
			for _, word := range words {
				name, value, _ := strings.Cut(word, "=")
				d.env[name] = value
			}
		case instruction == "USER" && last:
			d.user = rest
		case instruction == "ENTRYPOINT" && last:
			must(t, json.Unmarshal([]byte(rest), &d.entrypoint))
		case instruction == "CMD" && last:
			must(t, json.Unmarshal([]byte(rest), &d.args))
		default:
			t.Fatalf("the test cannot follow this line of the Dockerfile: %s", line)
		}
	}
	return d
}

// build lets this machine stand in for the first stage's image, and copies none of its own files.
func (d dockerfile) build(t *testing.T, context, image string) {
	for _, command := range d.runs {
		run(t, context, "sh", "-c", command)
	}
	for _, c := range d.copies {
		if from, built := strings.CutPrefix(c[0], d.workdir); built {
			must(t, os.MkdirAll(filepath.Dir(image+c[1]), 0o755))
			run(t, "", "cp", "--archive", context+from, image+c[1])
		}
	}
}

// container takes the image's arguments if it is given none.
func (d dockerfile) container(hostname string, args []string) *container {
	if len(args) == 0 {
		args = d.args
	}
	return &container{
		hostname: hostname, image: imageDir(), user: d.user, env: maps.Clone(d.env),
		command: slices.Concat(d.entrypoint, args), volumes: map[string]string{},
	}
}

func hostProgram(t *testing.T) client { return onHost(t, imageDir()+"/usr/local/bin/quorlog") }

func TestTheBuildContextHasTheSourceAndNoKeysOrData(t *testing.T) {
	patterns, err := ignorefile.ReadAll(strings.NewReader(read(t, "../.dockerignore")))
	must(t, err)
	matcher, err := patternmatcher.New(patterns)
	must(t, err)
	private := []string{
		"quorlog-certs/ca.crt", "certs/ca.key", "deploy/certs/node-1.pem", "shop.password", "quorlog-data/identity", "monday.backup",
		"dist/old.tar.gz", "compat/kafkaconnect/target/lib/connect.jar", "compat/javascript/node_modules/kafkajs/index.js",
	}
	// A tracked file that was left out would mark the build as dirty.
	for _, name := range slices.Concat(private, []string{".git/HEAD"}, strings.Split(git(t, "..", "ls-files"), "\n")) {
		if ignored, err := matcher.MatchesOrParentMatches(name); err != nil || ignored != slices.Contains(private, name) {
			t.Errorf("%s: ignored is %v (%v)", name, ignored, err)
		}
	}
}

func TestTheImageRunsOneNodeButNotUnsecuredByDefault(t *testing.T) {
	sandboxed(t, func(src source, n *network) {
		d, words := readDockerfile(t), documented(t, "docker run")
		image := slices.Index(words, "quorlog:"+src.version)
		if image < 0 {
			t.Fatalf("%q does not run version %s", words, src.version)
		}
		node := d.container("f00d", words[image+1:])
		for i, word := range words[:image] {
			switch value := strings.Split(words[i+1], ":"); word {
			case "--volume":
				node.volumes[value[1]] = t.TempDir()
			case "--publish":
				n.forward(value[0]+":"+value[1], "node", value[2])
			case "--stop-timeout":
				node.grace = seconds(t, value[0])
			}
		}
		started := func() { n.publish(node, "node"); awaitReady(t, "127.0.0.1:9644") }
		node.start(n)
		started()
		mainJob(t, hostProgram(t), func() { node.restart(); started() })

		bare := d.container("bare", nil)
		bare.create(n)
		refusal, _ := bare.exec(bare.command...).CombinedOutput()
		contains(t, string(refusal), "--certs", "--insecure")
	})
}

func seconds(t *testing.T, number string) time.Duration {
	duration, err := time.ParseDuration(number + "s")
	must(t, err)
	return duration
}
