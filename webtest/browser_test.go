package webtest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var pictures = flag.String("pictures", "", "save each page in this `directory`")

// A browser fails its test if a page throws, or breaks its Content-Security-Policy.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := browser{t, ctx}
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1240, 720)))
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err != nil {
				return
			} else if !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the page logged: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-heard
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b browser, script string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	must(b.t, err)
	return result
}

// follow clicks the link with this text.
func (b browser) follow(text string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.Search(fmt.Sprintf("//a[.='%s']", text))))
}

func (b browser) typeInto(selector, keys string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// await waits until the page shows all the texts, and returns what it shows. Any run of spaces counts as one.
func (b browser) await(texts ...string) (shown string) {
	b.t.Helper()
	eventually(b.t, func() error {
		shown = strings.Join(strings.Fields(evaluate[string](b, "document.body.innerText")), " ")
		if i := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(shown, text) }); i >= 0 {
			return fmt.Errorf("the page lacks %q: %.2000s", texts[i], shown)
		}
		return nil
	})
	return shown
}

// look checks that the page fits its window, and saves its picture if that was asked for.
func (b browser) look(name string) {
	b.t.Helper()
	if evaluate[bool](b, "document.documentElement.scrollWidth > innerWidth") {
		b.t.Errorf("the page %s is wider than its window", name)
	}
	if *pictures == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(*pictures, name+"-"+scheme+".png"), picture, 0o644))
	}
}
