package main

import (
	"strings"
	"testing"
)

func TestJudgingATarget(t *testing.T) {
	did := func(name string, score, p99 float64) measured {
		return measured{Name: name, Figures: summary{{scoreFigure, score}, {"p99_ms", p99}}, reference: name == "pipeline"}
	}
	all := []measured{did(ours, 90, 1), did("steady", 30, 2), did("fast", 60, 8), did("pipeline", 100, 0.5)}
	twice, nearCeiling := goal{times: 2}, goal{against: "pipeline", times: 0.8}
	quarterP99 := goal{figure: "p99_ms", less: true, times: 4}

	for name, test := range map[string]struct {
		target  target
		systems []measured
		want    string
	}{
		"the best peer, not the reference": {target{{twice}}, all, `"ours":90,"peer":60,"ratio":1.5,"target":2,"met":false`},
		"the best peer by that figure":     {target{{quarterP99}}, all, `"ours":1,"peer":2,"ratio":2,"target":4,"met":false`},
		"any way is enough":                {target{{twice}, {nearCeiling}}, all, `"ratio":1.5,"target":2,"met":true`},
		"a way needs all its goals":        {target{{nearCeiling, quarterP99}}, all, `"ratio":0.9,"target":0.8,"met":false`},
		"a limit":                          {target{{{less: true, limit: 45, times: 1}}}, all, `"peer":45,"ratio":0.5,"target":1,"met":false`},
		"alone":                            {target{{twice}}, all[:1], `"ours":90,"peer":null,"ratio":null,"target":2,"met":null`},
		"a way left untried":               {target{{twice}, {nearCeiling}}, all[:3], `"ratio":1.5,"target":2,"met":null`},
		"for reference":                    {nil, all, `"ratio":1.5,"target":0,"met":null`},
	} {
		var out strings.Builder
		if err := compare("row", cell{target: test.target}, test.systems).writeJSON(&out); err != nil {
			t.Fatal(err)
		}
		if headline, _, _ := strings.Cut(out.String(), `,"figure"`); !strings.HasSuffix(headline, test.want) {
			t.Errorf("%s: got %s, want it to end with %s", name, headline, test.want)
		}
	}
}
