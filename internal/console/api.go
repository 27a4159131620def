package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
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
