package main

import (
	"bytes"
	"path/filepath"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
)

const debDescription = `replicated log that speaks Kafka's protocol
Quorlog is a Kafka-compatible broker in one program. Every partition is a Raft
group, and every write is synced to disk on a majority before it is
acknowledged.`

// deb leaves /var/lib/quorlog to systemd, which creates it. So dpkg never takes it for its own to remove.
func (b *build) deb() (artifact, error) {
	own := func(name string) string { return filepath.Join(b.root, "release", "deb", name) }
	info := &nfpm.Info{
		Name: "quorlog", Version: b.version, Arch: b.arch, Section: "database", Priority: "optional",
		Maintainer: "Quorlog maintainers", Description: debDescription, MTime: b.time, DisableGlobbing: true,
	}
	info.Depends = []string{"systemd | systemd-standalone-sysusers | systemd-sysusers"}
	info.Scripts = nfpm.Scripts{PostInstall: own("postinst"), PreRemove: own("prerm"), PostRemove: own("postrm")}
	info.Contents = files.Contents{
		{Source: b.program, Destination: "/usr/bin/quorlog", FileInfo: &files.ContentFileInfo{Mode: 0o755}},
		{Source: own("quorlog.toml"), Destination: "/etc/quorlog/quorlog.toml", Type: files.TypeConfigNoReplace},
		{Source: own("quorlog.service"), Destination: "/usr/lib/systemd/system/quorlog.service"},
		{Source: own("sysusers.conf"), Destination: "/usr/lib/sysusers.d/quorlog.conf"},
	}
	for _, d := range b.manual {
		info.Contents = append(info.Contents, &files.Content{Source: d.path, Destination: "/usr/share/doc/quorlog/" + d.name})
	}
	for _, c := range info.Contents {
		if c.FileInfo == nil { // or the clone's umask would decide
			c.FileInfo = &files.ContentFileInfo{Mode: 0o644}
		}
	}
	info = nfpm.WithDefaults(info)
	var packed bytes.Buffer
	err := deb.Default.Package(info, &packed)
	return artifact{deb.Default.ConventionalFileName(info), packed.Bytes()}, err
}
