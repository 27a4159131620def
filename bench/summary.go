package main

import (
	"encoding/json"
	"slices"
	"time"
)

// sample is what one system did in one turn.
type sample struct {
	// score is what the cell compares, in the cell's unit.
	score     float64
	latencies []time.Duration
	// figures are reported beside the score. Every sample of one system in one cell has the same ones, in the same order.
	figures []figure
	// steps, if any system has them, are reported in place of the whole.
	steps []step
	// absent says that the system sat this cell out.
	absent bool
}

// step is a named part of a turn.
type step struct {
	name string
	sample
}

// stepNames returns the names of the samples' steps, in the order in which they first come.
func stepNames(samples []sample) (names []string) {
	for _, s := range samples {
		for _, step := range s.steps {
			if !slices.Contains(names, step.name) {
				names = append(names, step.name)
			}
		}
	}
	return names
}

// ofStep returns the samples of one step, or the whole ones if name is empty.
func ofStep(samples []sample, name string) (found []sample) {
	if name == "" {
		return samples
	}
	for _, s := range samples {
		for _, step := range s.steps {
			if step.name == name {
				found = append(found, step.sample)
			}
		}
	}
	return found
}

type figure struct {
	name  string
	value float64
}

// scoreFigure is the name of the scores' median in a summary.
const scoreFigure = "median"

// summary is what one system did in one cell, over all its turns.
type summary []figure

func summarize(samples []sample) summary {
	var scores []float64
	var latencies []time.Duration
	for _, s := range samples {
		scores = append(scores, s.score)
		latencies = append(latencies, s.latencies...)
	}
	sum := summary{{scoreFigure, median(scores)}, {"min", slices.Min(scores)}, {"max", slices.Max(scores)}}
	if len(latencies) > 0 {
		slices.Sort(latencies)
		sum = append(sum,
			figure{"p50_ms", quantileMillis(latencies, 500)},
			figure{"p99_ms", quantileMillis(latencies, 990)},
			figure{"p999_ms", quantileMillis(latencies, 999)})
	}
	for i, f := range samples[0].figures {
		var values []float64
		for _, s := range samples {
			values = append(values, s.figures[i].value)
		}
		sum = append(sum, figure{f.name, median(values)})
	}
	return sum
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// quantileMillis returns the least latency that the given thousandths of them do not exceed.
func quantileMillis(sorted []time.Duration, thousandths int) float64 {
	rank := (len(sorted)*thousandths + 999) / 1000
	return float64(sorted[rank-1]) / float64(time.Millisecond)
}

// find returns a figure's value, or nil if there is none.
func (s summary) find(name string) *float64 {
	if i := slices.IndexFunc(s, func(f figure) bool { return f.name == name }); i >= 0 {
		return &s[i].value
	}
	return nil
}

// MarshalJSON writes the figures as one object.
func (s summary) MarshalJSON() ([]byte, error) {
	byName := map[string]float64{}
	for _, f := range s {
		byName[f.name] = f.value
	}
	return json.Marshal(byName)
}
