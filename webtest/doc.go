// Package webtest tests the HTTP port with the programs that use it: the console in headless Chromium,
// and the files in deploy with Prometheus. It is a module of its own, since it needs chromium,
// prometheus and promtool on the PATH.
//
// With -args -pictures DIR, the browser's test saves each page there, in light and in dark.
package webtest
