package engine

// Bytes returns the space that the replica's log and snapshot take.
func (r *Replica) Bytes() int64 { return r.engine.store.LogBytes(r.id) + r.snapshot.Bytes }
