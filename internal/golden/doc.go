// Package golden has only tests. They hold every release to the data that
// earlier ones stored, which is in testdata, a directory for each version of the
// format. docs/storage.md says how to change a format, and how to add a version.
//
// The write functions make a version's data, and the tests check it against
// values that they spell out themselves. Those values never change.
package golden
