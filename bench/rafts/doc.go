// Package rafts holds one program for each system of the library's rows. Each runs under package writers.
//
// It is a module of its own, so that the peers stay out of every other build.
package rafts
