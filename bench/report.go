package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// measured is what one system did in a cell.
type measured struct {
	Name      string  `json:"name"`
	Figures   summary `json:"figures"`
	reference bool
}

// result is one cell's outcome: its headline comparison, whose Met stands for the whole target, and then the details.
type result struct {
	Name string `json:"name"`
	Cell string `json:"cell"`
	Step string `json:"step,omitempty"`
	comparison
	Unit    string         `json:"unit"`
	Goals   [][]comparison `json:"goals"`
	Systems []measured     `json:"systems"`
}

func compare(row string, c cell, systems []measured) result {
	res := result{Name: row, Cell: c.name, Unit: c.unit, Systems: systems}
	ways, met := c.target.judge(systems)
	if len(ways) > 0 {
		res.comparison = ways[0][0]
	} else {
		res.comparison = goal{}.judge(systems)
	}
	res.Goals, res.Met = ways, met
	return res
}

func (r result) writeJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }

func (r result) writeText(w io.Writer) error {
	if r.Step != "" {
		_, err := fmt.Fprintln(w, r.line())
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	if _, err := fmt.Fprintf(table, "%s\n%s\n", r.heading(), r.figures()); err != nil {
		return err
	}
	return table.Flush()
}

// line is a step's row in a table that grows as the run goes on.
func (r result) line() string {
	line := fmt.Sprintf("%-24s %-26s", r.Cell, r.Step)
	for _, s := range r.Systems {
		line += fmt.Sprintf(" %s %8s %s (CPU %7s + %7s) ", s.Name, formatFigure(*s.Figures.find(scoreFigure)), r.Unit,
			formatFigure(*s.Figures.find("cpu_ms")), formatFigure(*s.Figures.find("client_cpu_ms")))
	}
	if r.Ratio != nil {
		line += fmt.Sprintf(" %.2fx%s", *r.Ratio, map[bool]string{false: " short"}[*r.Met])
	}
	return line
}

func (r result) heading() string {
	heading := fmt.Sprintf("%s %s, in %s", r.Name, r.Cell, r.Unit)
	if r.Met != nil {
		heading += map[bool]string{true: ": met", false: ": short"}[*r.Met]
	}
	for i, way := range r.Goals {
		var known []string
		for _, c := range way {
			if c.Ratio != nil {
				known = append(known, fmt.Sprintf("%s %.2fx against %s (target %gx)", c.Figure, *c.Ratio, c.Against, c.Target))
			}
		}
		if len(known) > 0 {
			heading += "\n  " + strings.Repeat("or ", min(i, 1)) + strings.Join(known, " and ")
		}
	}
	return heading
}

// figures returns a line for each system, with a column for each figure that any of them has.
func (r result) figures() string {
	var names []string
	for _, s := range r.Systems {
		for _, f := range s.Figures {
			if !slices.Contains(names, f.name) {
				names = append(names, f.name)
			}
		}
	}
	text := "\t" + strings.Join(names, "\t") + "\t\n"
	for _, s := range r.Systems {
		text += s.Name + "\t"
		for _, name := range names {
			if value := s.Figures.find(name); value != nil {
				text += formatFigure(*value)
			}
			text += "\t"
		}
		text += "\n"
	}
	return text
}

func formatFigure(value float64) string {
	decimals := 2
	if math.Abs(value) >= 100 {
		decimals = 0
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
