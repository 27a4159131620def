package batch_test

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

func TestMarkersAreKafkasAndOnlySoundOnesAreStored(t *testing.T) {
	control := func(kind kmsg.ControlRecordKeyType) batch.Batch {
		record := kmsg.Record{Key: (&kmsg.ControlRecordKey{Type: kind}).AppendTo(nil), Value: new(kmsg.EndTxnMarker).AppendTo(nil)}
		return batchtest.Encode(kmsg.RecordBatch{
			PartitionLeaderEpoch: -1, Magic: 2, Attributes: 0x30, FirstTimestamp: 1000, MaxTimestamp: 1000,
			ProducerID: 7, ProducerEpoch: 3, FirstSequence: -1, NumRecords: 1, Records: batchtest.EncodeRecords(record),
		})
	}
	for commit, kind := range map[bool]kmsg.ControlRecordKeyType{false: kmsg.ControlRecordKeyTypeAbort, true: kmsg.ControlRecordKeyTypeCommit} {
		marker := batch.NewMarker(7, 3, commit, 1000)
		_, err := batch.InspectStored(marker)
		if verdict, sound := marker.Verdict(); !bytes.Equal(marker, control(kind)) || verdict != commit || !sound || err != nil {
			t.Errorf("the marker is %x, want %x: %v", marker, control(kind), err)
		}
	}
	if _, err := batch.InspectStored(control(2)); err == nil {
		t.Error("a control batch that is no marker may be stored")
	}
}
