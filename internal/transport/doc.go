// Package transport carries framed one-way messages between nodes. The engine
// is its only caller, and does its own sequencing, heartbeats and replies.
//
// A pair of nodes has one connection for each direction, so there is never a
// tie to break: a node sends on the connection that it dialled. After a
// handshake (see hello), the dialler writes
//
//	frame:   | length u32 | length bytes |
//	notice:  | 0xFFFFFFFF | cluster id u64 |   when its cluster id has changed
//
// and the other end writes back only a pulse, one byte a second while data
// arrives. Without the pulse a sender could not tell a dead path from a live
// one until its kernel's buffer had filled, which heartbeats take hours to do.
//
// Frames arrive in order and at most once, but any may be dropped.
//
// Each peer has three goroutines: one dials and then writes, one watches for
// the pulse, and one reads. Send writes a small frame itself when it can.
package transport
