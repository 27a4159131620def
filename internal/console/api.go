package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	// viewLife is how old a page's figures may be.
	viewLife    = time.Second
	viewTimeout = 10 * time.Second
	// maxViews is how many answers are built at once.
	maxViews = 4
	pageRows = 50
)

//go:embed assets
var assets embed.FS

// views has what the pages draw, for the whole cluster and before any ACL is applied.
type views struct {
	node    *service.Service
	nodes   func(context.Context) (nodesView, error)
	topics  func(context.Context) ([]topicView, error)
	groups  func(context.Context) (groupsView, error)
	verdict func(context.Context) (diagnose.Report, error)
}

func handlePages(mux *http.ServeMux, node *service.Service) {
	v := &views{node: node}
	v.nodes, v.topics, v.groups = remember(viewLife, v.gatherNodes), remember(viewLife, v.gatherTopics), remember(viewLife, v.gatherGroups)
	v.verdict = remember(verdictLife, v.gatherVerdict)
	building := make(gate, maxViews)
	for name, view := range map[string]func(context.Context, viewer, url.Values) (any, error){
		"overview": v.overview, "topics": v.listTopics, "topic": v.showTopic, "records": v.browse,
		"groups": v.listGroups, "group": v.showGroup, "timeline": v.timeline,
	} {
		mux.HandleFunc("GET /api/"+name, func(w http.ResponseWriter, r *http.Request) {
			var answer any
			err := building.pass(r.Context(), func(ctx context.Context) (err error) {
				answer, err = view(ctx, viewerOf(r), r.URL.Query())
				return err
			})
			if err != nil {
				fail(w, err)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
		})
	}
	files, _ := fs.Sub(assets, "assets") // the name is valid
	mux.Handle("GET /", http.FileServerFS(files))
}

// A gate bounds how many callers work at once.
type gate chan struct{}

func (g gate) pass(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return work(ctx)
	case <-ctx.Done():
		return errors.New("the node is too busy to answer: try again")
	}
}

// A refusal is an error with a status of its own.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func fail(w http.ResponseWriter, err error) {
	r := refusal{status: http.StatusServiceUnavailable}
	errors.As(err, &r)
	http.Error(w, err.Error(), r.status)
}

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
