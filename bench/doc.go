// Command bench measures Quorlog beside its peers, in turns, on one machine. README.md has the method.
package main
