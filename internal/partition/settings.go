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

// Limits bound what a partition remembers. They must be the same on every replica.
type Limits struct {
	// Producers is how many are remembered. Half as many may have a transaction open.
	Producers int
	// ProducerExpiryMs is how long an idle one is remembered.
	ProducerExpiryMs int64
	// PageItems is the size of a page of the aborted transactions. It is at least 2.
	PageItems int
}

// DefaultLimits are a broker's.
var DefaultLimits = Limits{Producers: 20_000, ProducerExpiryMs: 24 * 60 * 60 * 1000, PageItems: 128}

// Limit replaces DefaultLimits, before anything is applied.
func (p *Partition) Limit(limits Limits) { p.limits = limits }
