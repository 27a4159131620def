package engine

// ReplayDirectory returns a directory that belongs to no engine, and the machine
// that fills it from a stopped node's snapshot and log.
func ReplayDirectory(foundingRecord []byte, extension Extension) (cluster uint64, _ *Directory, _ Machine, _ error) {
	f, err := parseFounding(foundingRecord)
	if err != nil {
		return 0, nil, nil, err
	}
	d := newDirectoryMachine(&Engine{options: Options{Version: LatestVersion, Extension: extension}})
	d.listFounders(f)
	return f.Cluster, &d.Directory, d, nil
}
