package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

const tripTimeout = 5 * time.Minute

// roundTrip is one client writing one file to a topic of its own and reading it back.
type roundTrip struct {
	name   string
	client client
	path   string
	// codec is empty for the client's default.
	codec string
}

func roundTripChecks(ctx context.Context, p *programs, name string) ([]check, error) {
	large, small := filepath.Join(p.workspace.Dir, "large.txt"), filepath.Join(p.workspace.Dir, "small.txt")
	if _, err := os.Stat(large); err != nil {
		if err := writeInputs(ctx, *filePath, large, small); err != nil {
			return nil, err
		}
	}
	c, codecs, err := newClient(ctx, name, p)
	checks := []check{{name: name, run: roundTrip{name: name, client: c, path: large}.run}}
	for _, codec := range codecs {
		trip := roundTrip{name: name + "-" + codec, client: c, path: small, codec: codec}
		checks = append(checks, check{name: trip.name, run: trip.run})
	}
	return checks, err
}

func (t roundTrip) run(ctx context.Context, brokers *cluster.Cluster) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tripTimeout)
	defer cancel()
	text, err := os.ReadFile(t.path)
	if err != nil {
		return "", err
	}
	if err := brokers.CreateTopic(ctx, t.name, 1, nil); err != nil {
		return "", err
	}

	began := time.Now()
	if err := t.client.write(ctx, brokers.Brokers, t.name, t.codec, bytes.NewReader(text)); err != nil {
		return "", fmt.Errorf("write, after %v: %w", time.Since(began), err)
	}
	written := time.Now()
	var got bytes.Buffer
	if err := t.client.read(ctx, brokers.Brokers, t.name, &got); err != nil {
		return "", fmt.Errorf("read, after %v: %w", time.Since(written), err)
	}
	seen := fmt.Sprintf("%d bytes in %d lines: written in %.1f s, read in %.1f s",
		len(text), countLines(text), written.Sub(began).Seconds(), time.Since(written).Seconds())
	if err := sameLines(text, got.Bytes()); err != nil || t.codec == "" {
		return seen, err
	}

	var stored storedBatches
	if err := consume(ctx, brokers.Brokers, t.name, io.Discard, kgo.WithHooks(&stored)); err != nil {
		return "", fmt.Errorf("inspect the batches: %w", err)
	}
	return fmt.Sprintf("%s, stored in %d bytes", seen, stored.storedBytes), stored.compressedWith(t.codec)
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// sameLines says where got first differs from want.
func sameLines(want, got []byte) error {
	if bytes.Equal(want, got) {
		return nil
	}
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	start := bytes.LastIndexByte(want[:same], '\n') + 1
	wantLine, _, _ := bytes.Cut(want[start:], []byte("\n"))
	gotLine, _, _ := bytes.Cut(got[start:], []byte("\n"))
	return fmt.Errorf("wrote %d lines and read %d; line %d was %.80q and came back as %.80q",
		countLines(want), countLines(got), countLines(want[:start])+1, wantLine, gotLine)
}

// storedBatches adds up the batches that a consumer fetches, as the broker sent them.
type storedBatches struct {
	mu          sync.Mutex
	storedBytes int
	plainBytes  int
	// plainByCodec splits plainBytes by the codec that each batch names.
	plainByCodec map[string]int
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (s *storedBatches) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plainByCodec == nil {
		s.plainByCodec = map[string]int{}
	}
	s.storedBytes += batch.CompressedBytes
	s.plainBytes += batch.UncompressedBytes
	s.plainByCodec[codecs[batch.CompressionType]] += batch.UncompressedBytes
}

// compressedWith allows a tenth of the bytes to be plain, since kcat sends a batch so when compressing would not shrink it.
func (s *storedBatches) compressedWith(codec string) error {
	if s.plainByCodec[codec]*10 < s.plainBytes*9 || s.storedBytes >= s.plainBytes {
		return fmt.Errorf("not compressed with %s: %d bytes of records are stored in %d, by codec %v", codec, s.plainBytes, s.storedBytes, s.plainByCodec)
	}
	return nil
}
