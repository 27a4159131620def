// Command chart reads the benchmark's JSON lines and draws each cell's ratio beside its target, as SVG.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"math"
	"os"
	"strings"
)

// The chart's measures, in pixels. The axis is logarithmic, so that half and twice lie equally far from level.
const (
	width, labelWidth, margin = 760, 270, 70
	top, lineHeight           = 62, 17
	leastRatio, greatestRatio = 0.25, 64.0
	metColor, shortColor      = "#2b6cb0", "#dd6b20"
)

type result struct {
	Name, Cell, Step, Against string
	Ratio                     *float64
	Target                    float64
	Met                       *bool
}

func main() {
	if err := draw(os.Stdin, os.Stdout); err != nil {
		log.Fatal("chart: ", err)
	}
}

func draw(in io.Reader, out io.Writer) error {
	var bars []string
	for lines := json.NewDecoder(in); ; {
		var r result
		if err := lines.Decode(&r); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("want the output of bench -json: %w", err)
		}
		if r.Ratio != nil && r.Met != nil && r.Against != "limit" && r.Step == "" {
			bars = append(bars, bar(r, top+len(bars)*lineHeight))
		}
	}
	if len(bars) == 0 {
		return errors.New("no cell has both a peer and a target")
	}
	bottom := top + len(bars)*lineHeight
	_, err := fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="20" font-size="14">How many times better Quorlog does than its peer</text>
<text x="12" y="37" fill="#555">A black mark is the ratio aimed at. Blue meets the cell's whole target, and orange falls short.</text>
%s%s</svg>
`, width, bottom+10, axis(bottom), strings.Join(bars, ""))
	return err
}

func place(ratio float64) float64 {
	share := math.Log(min(max(ratio, leastRatio), greatestRatio)/leastRatio) / math.Log(greatestRatio/leastRatio)
	return labelWidth + share*(width-labelWidth-margin)
}

func axis(bottom int) (svg string) {
	for ratio := leastRatio; ratio <= greatestRatio; ratio *= 2 {
		svg += fmt.Sprintf(`<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%g×</text>`+"\n",
			place(ratio), top, bottom, top-5, ratio)
	}
	return svg
}

func bar(r result, y int) string {
	label := r.Name + " " + r.Cell
	if r.Against == "pipeline" {
		label += ", to the pipeline"
	}
	color := shortColor
	if *r.Met {
		color = metColor
	}
	return fmt.Sprintf(`<g transform="translate(0 %d)"><text x="%d" y="12" text-anchor="end">%s</text>`+
		`<path d="M%.0f 8H%.0f" stroke="%s" stroke-width="11"/><path d="M%.0f 1V15" stroke="black" stroke-width="2"/>`+
		`<text x="%d" y="12" text-anchor="end">%.2f×</text></g>`+"\n",
		y, labelWidth-8, html.EscapeString(label), place(1), place(*r.Ratio), color, place(r.Target), width-12, *r.Ratio)
}
