package partition

// Settings say what a partition keeps. Times are in milliseconds, and -1 means
// no limit. The zero value keeps everything.
type Settings struct {
	// Delete and Compact are cleanup.policy.
	Delete, Compact             bool
	RetentionMs, RetentionBytes int64
	// SegmentMs and SegmentBytes say how old or large the records that have
	// never been compacted must be before they are.
	SegmentMs, SegmentBytes                                   int64
	DeleteRetentionMs, MinCompactionLagMs, MaxCompactionLagMs int64
	MinDirtyRatio                                             float64
	LogAppendTime                                             bool
}

// Configure is due on every replica when it opens, and as the directory applies
// any change. Only a leader acts on the settings, by committed orders.
func (p *Partition) Configure(settings Settings) {
	if settings != p.settings {
		p.settings = settings
		p.replica.Touch()
	}
}
