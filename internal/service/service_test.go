package service

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

var testTopic = TopicRef{Name: "topic"}

const maxGatheredBytes, maxReadAheadBytes, maxSessionBytes = 32 << 20, 16 << 20, 64 << 20

// A node is a lone service with one topic and no cache, so that reads go to its disk.
type node struct {
	*Service
	t    *testing.T
	disk *countedDisk
}

func startNode(t *testing.T, partitions int32) node {
	t.Parallel()
	return openNode(t, partitions, nil)
}

func openNode(t *testing.T, partitions int32, configs map[string]string) node {
	disk := &countedDisk{FS: vfs.NewMemory()}
	options := engine.Options{Store: store.Options{FS: disk, Node: 1}, Limits: engine.Limits{CacheBytes: 1}}
	s, err := Start(host.Config{Engine: options}, Broker{ID: 1}, 0)
	must(t, err)
	t.Cleanup(func() { must(t, s.Host().Close()) })
	must(t, s.Ready(t.Context(), 1))
	if created := s.CreateTopics(t.Context(), []NewTopic{{Name: testTopic.Name, Partitions: partitions, Replicas: 1, Configs: configs}}, false); created[0].Err != nil {
		t.Fatal(created[0].Err)
	}
	return node{s, t, disk}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill writes one record of this size to each of the first partitions.
func (n node) fill(partitions int32, bytes int) {
	done := make(chan struct{})
	request := &Produce{Timeout: maxAdminTimeout, Done: func() { close(done) }}
	for i := range partitions {
		request.Writes = append(request.Writes, Write{PartitionRef: PartitionRef{testTopic, i}, Batch: batchtest.New(-1, -1, -1, time.Now().UnixMilli(), make([]byte, bytes))})
	}
	n.Produce(request)
	<-done
	for _, write := range request.Writes {
		if write.Err != nil {
			n.t.Fatal(write.Err)
		}
	}
}

type countedDisk struct {
	vfs.FS
	reads, readBytes atomic.Int64
	// syncNanos is how long a sync takes.
	syncNanos atomic.Int64
	// onRead, if set, is given the number of each read.
	onRead atomic.Pointer[func(int64)]
}

type countedDir struct {
	vfs.Dir
	disk *countedDisk
}

type countedFile struct {
	vfs.File
	disk *countedDisk
}

func (d *countedDisk) Lock() (vfs.Dir, error) {
	dir, err := d.FS.Lock()
	return countedDir{dir, d}, err
}

func (d countedDir) Create(name string) (vfs.File, error) {
	file, err := d.Dir.Create(name)
	return countedFile{file, d.disk}, err
}

func (d countedDir) Open(name string) (vfs.File, error) {
	file, err := d.Dir.Open(name)
	return countedFile{file, d.disk}, err
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	if number, onRead := f.disk.reads.Add(1), f.disk.onRead.Load(); onRead != nil {
		(*onRead)(number)
	}
	f.disk.readBytes.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func (f countedFile) Sync() error {
	time.Sleep(time.Duration(f.disk.syncNanos.Load()))
	return f.File.Sync()
}
