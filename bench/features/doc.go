// Package features times each feature through the interface that its users call.
//
// A [Story] sets something up at a given size, and then takes one step after another with it. Each step is timed
// by itself, and checks its answer. One goroutine owns a [Watch] and a [Stage].
package features
