package diagnose

// A problem is a kind of Finding.
type problem struct {
	verdict      Verdict
	what, remedy string
}

const (
	afterALoss = "Produce the records again or restore a backup, and reset consumer groups that are past them: their offsets are used again. "
	thenAccept = "Then run 'quorlog check --acknowledge'."
)

var (
	lostInRecovery = problem{Lost, "Acknowledged data was lost with the disks that a recovery gave up. More may have followed it.", afterALoss + thenAccept}
	lostFromDisks  = problem{Lost, "Acknowledged data is on no replica's disk: the disks were emptied, damaged or put back from older copies.",
		"If a disk that had it still exists, put it back. Otherwise: " + afterALoss + thenAccept}
	disagreement = problem{Lost, "Replicas hold different data at the same committed place.",
		"Stop writing, and copy every data directory. Then empty the directory of the node that is wrong, or delete the topic."}
	perhapsLost = problem{Unknown, "A recovery went on without a majority. Anything that only the lost disks knew of is gone.",
		"Compare these with what your producers were told: a transaction may be left in only some of its partitions. " + thenAccept}
	recoveredApart = problem{Unknown, "These nodes were recovered apart from the rest. They are two clusters with one id, and each lacks what the other has acknowledged since.",
		"Stop the clients, and choose the one to keep. Save what you need of the other, stop all its nodes and empty their data directories."}
	noMajority = problem{Unknown, "No majority of the replicas could be examined.",
		"Bring these nodes back with their disks. If those are gone for good, see 'quorlog node recover --help', or delete the topic."}
	noSoundCopy = problem{Unknown, "No replica that answered has a sound copy of some data.", "Bring back the nodes that are away, with their disks."}
	notCompared = problem{Unknown, "The content could not be compared, since replicas were away, behind or compacting.", "Run the check again."}
	silentNodes = problem{Degraded, "Some nodes did not answer.", "Start them or mend the network. If one is gone for good, run 'quorlog node remove'."}
	fullDisks   = problem{Degraded, "Some disks are nearly full, and take no more records.", "Free some space, delete a topic or shorten a retention."}
	noLeader    = problem{Degraded, "A majority has the data, but there is no leader.", "Check the network between the nodes, and see 'quorlog explain'."}
	notInSync   = problem{Degraded, "Some replicas are away, behind or being rebuilt.", "Start any node that is down, and wait until it is in sync before you stop another."}
	damagedCopy = problem{Degraded, "Some replicas are damaged, and are repaired from the others.", "Check those disks, and run the check again."}
)
