package console

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// number reads a parameter that may be absent, and is not negative.
func number(query url.Values, name string, absent int64) (int64, error) {
	text := strings.TrimSpace(query.Get(name))
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "the %s must be a whole number from 0, not %.40q", name, text)
	}
	return int64(n), nil
}

// searcher returns whether a name holds what was searched for, in any case.
func searcher(query url.Values) func(name string) bool {
	wanted := strings.ToLower(strings.TrimSpace(query.Get("search")))
	return func(name string) bool { return strings.Contains(strings.ToLower(name), wanted) }
}

// A page is some rows of a longer list. Pages count from 1.
type page[T any] struct {
	Rows  []T `json:"rows"`
	Total int `json:"total"`
	Page  int `json:"page"`
	Pages int `json:"pages"`
}

// pageOf gives the last page for any after it, since a list may shrink while it is watched.
func pageOf[T any](rows []T, query url.Values) (page[T], error) {
	asked, err := number(query, "page", 1)
	p := page[T]{Total: len(rows), Pages: max(1, (len(rows)+pageRows-1)/pageRows)}
	p.Page = int(min(max(asked, 1), int64(p.Pages)))
	p.Rows = append([]T{}, rows[(p.Page-1)*pageRows:min(p.Page*pageRows, len(rows))]...)
	return p, err
}
