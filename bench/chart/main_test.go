package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestEachComparedCellIsABar(t *testing.T) {
	const results = `{"name":"a","cell":"<1>","ratio":4,"target":2,"met":true}
{"name":"alone","cell":"2","ratio":null,"target":2,"met":null}
{"name":"b","cell":"3","ratio":0.5,"target":1,"met":false}`
	var out strings.Builder
	if err := draw(strings.NewReader(results), &out); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal([]byte(out.String()), &svg); err != nil || !slices.Equal(svg.Texts, []string{"a <1>", "4.00×", "b 3", "0.50×"}) {
		t.Errorf("the bars say %q, %v", svg.Texts, err)
	}
	for _, want := range []string{`M375 8H480" stroke="` + metColor, `M375 8H322" stroke="` + shortColor} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in\n%s", want, out.String())
		}
	}
}
