package main

import "slices"

// target lists the ways to meet a cell. One is enough, if all of its goals hold. The very first goal is the headline.
type target [][]goal

// goal compares one of our figures with another system's, or with a limit.
type goal struct {
	// figure is the score if empty.
	figure string
	// less says that less is better.
	less bool
	// against names the other system. If empty, it is whichever peer did best by this figure.
	against string
	// limit stands in for another system, if it is not zero.
	limit float64
	// times is how many times better we must be.
	times float64
}

// comparison is how a goal came out. What a missing system leaves unknown is nil.
type comparison struct {
	Ours *float64 `json:"ours"`
	Peer *float64 `json:"peer"`
	// Ratio is above 1 when we did better, whichever way the figure runs.
	Ratio   *float64 `json:"ratio"`
	Target  float64  `json:"target"`
	Met     *bool    `json:"met"`
	Figure  string   `json:"figure"`
	Against string   `json:"against"`
}

func (g goal) judge(systems []measured) comparison {
	c := comparison{Figure: g.figure, Against: g.against, Target: g.times}
	if c.Figure == "" {
		c.Figure = scoreFigure
	}
	if g.limit != 0 {
		c.Peer, c.Against = &g.limit, "limit"
	}
	for _, s := range systems {
		value := s.Figures.find(c.Figure)
		candidate := s.Name == g.against || g.against == "" && !s.reference
		switch {
		case value == nil:
		case s.Name == ours:
			c.Ours = value
		case g.limit == 0 && candidate && (c.Peer == nil || g.ratio(*value, *c.Peer) > 1):
			c.Peer, c.Against = value, s.Name
		}
	}
	if c.Ours != nil && c.Peer != nil {
		c.Ratio = new(g.ratio(*c.Ours, *c.Peer))
		c.Met = new(*c.Ratio >= g.times)
	}
	return c
}

// ratio returns how many times better a is than b. It is finite, so that JSON can hold it.
func (g goal) ratio(a, b float64) float64 {
	const nearZero = 1e-9
	if g.less {
		a, b = b, a
	}
	return max(a, nearZero) / max(b, nearZero)
}

// judge returns every goal's outcome, and whether the target is met: nil if that hangs on a system that did not run.
func (t target) judge(systems []measured) (ways [][]comparison, met *bool) {
	var held, open bool
	for _, goals := range t {
		var way []comparison
		for _, g := range goals {
			way = append(way, g.judge(systems))
		}
		failed := slices.ContainsFunc(way, func(c comparison) bool { return c.Met != nil && !*c.Met })
		unknown := slices.ContainsFunc(way, func(c comparison) bool { return c.Met == nil })
		held = held || !failed && !unknown
		open = open || !failed && unknown
		ways = append(ways, way)
	}
	if len(t) == 0 || open && !held {
		return ways, nil
	}
	return ways, &held
}
