package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

// sample is what one system did in one turn.
type sample struct {
	// score is what the row compares, in the row's unit.
	score     float64
	latencies []time.Duration
	// figures are reported beside the score. Every sample of a row has the same ones, in the same order.
	figures []figure
}

type figure struct {
	name  string
	value float64
}

// summary is what one system did in one cell: the score's median first, and then the rest. It is nil if the system did not run.
type summary []figure

func summarize(samples []sample) summary {
	if len(samples) == 0 {
		return nil
	}
	var scores []float64
	var latencies []time.Duration
	for _, s := range samples {
		scores = append(scores, s.score)
		latencies = append(latencies, s.latencies...)
	}
	sum := summary{{"median", median(scores)}, {"min", slices.Min(scores)}, {"max", slices.Max(scores)}}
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

func (s summary) score() *float64 {
	if s == nil {
		return nil
	}
	return &s[0].value
}

// MarshalJSON writes the figures as one object.
func (s summary) MarshalJSON() ([]byte, error) {
	byName := map[string]float64{}
	for _, f := range s {
		byName[f.name] = f.value
	}
	return json.Marshal(byName)
}

// result is one cell's outcome. What a missing system leaves unknown is nil.
type result struct {
	Name       string   `json:"name"`
	Cell       string   `json:"cell"`
	Ours       *float64 `json:"ours"`
	Peer       *float64 `json:"peer"`
	Ratio      *float64 `json:"ratio"`
	Target     float64  `json:"target"`
	Met        *bool    `json:"met"`
	Unit       string   `json:"unit"`
	OursDetail summary  `json:"ours_detail,omitempty"`
	PeerDetail summary  `json:"peer_detail,omitempty"`
}

func compare(r row, cell string, ours, peer []sample) result {
	res := result{Name: r.name, Cell: cell, Target: r.target, Unit: r.unit, OursDetail: summarize(ours), PeerDetail: summarize(peer)}
	res.Ours, res.Peer = res.OursDetail.score(), res.PeerDetail.score()
	if res.Ours != nil && res.Peer != nil {
		res.Ratio = new(*res.Ours / *res.Peer)
		res.Met = new(*res.Ratio >= r.target)
	}
	return res
}

func (r result) writeJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }

func (r result) writeText(w io.Writer) error {
	heading := fmt.Sprintf("%s %s, in %s", r.Name, r.Cell, r.Unit)
	if r.Ratio != nil {
		verdict := "short of"
		if *r.Met {
			verdict = "meets"
		}
		heading += fmt.Sprintf(": %.2fx %s the target of %gx", *r.Ratio, verdict, r.Target)
	}
	var names, lines string
	for _, side := range []struct {
		label   string
		figures summary
	}{{"ours", r.OursDetail}, {"peer", r.PeerDetail}} {
		if side.figures == nil {
			continue
		}
		names, lines = "\t", lines+side.label+"\t"
		for _, f := range side.figures {
			names += f.name + "\t"
			lines += formatFigure(f.value) + "\t"
		}
		lines += "\n"
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	if _, err := fmt.Fprintf(table, "%s\n%s\n%s\n", heading, names, lines); err != nil {
		return err
	}
	return table.Flush()
}

func formatFigure(value float64) string {
	decimals := 2
	if math.Abs(value) >= 100 {
		decimals = 0
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
